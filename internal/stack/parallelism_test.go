package stack

import "testing"

func TestParallelismFitsTheMachine(t *testing.T) {
	for _, c := range []struct {
		cpus, megabytes int
		relayed         bool
		want            int
	}{{2, 24000, false, 8}, {4, 4096, false, 5}, {4, 4096, true, 10}, {2, 4096, true, 8}, {1, 512, true, 2}} {
		if got := parallelismFor(c.cpus, int64(c.megabytes)<<20, func() bool { return c.relayed }); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
