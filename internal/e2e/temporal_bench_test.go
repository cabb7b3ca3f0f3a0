//go:build unix

package e2e

import (
	"fmt"
	"testing"
	"time"

	"furrow/internal/dev/cloudtest"
)

// BenchmarkTemporalLargeGraph applies 10,000 units, in 100 chains, with an engine that does nothing. Their events are
// more than the 51,200 that one history may have. The server has its default limits.
func BenchmarkTemporalLargeGraph(b *testing.B) {
	const chains, length = 100, 100
	c := newCluster(b, cloudtest.Temporal(b))
	c.fakeEngine(":")
	for i := range chains * length {
		config := ""
		if i >= chains {
			config = fmt.Sprintf(`dependencies { paths = ["../u%d"] }`, i-chains)
		}
		c.unit(fmt.Sprint("u", i), config, "")
	}
	c.push()
	c.addWorkers(2, 8)
	for b.Loop() {
		got := c.try("repo", "furrow", c.remotely("--non-interactive", "apply")...)
		c.expect(got, 0, fmt.Sprintf(`Succeeded +%d\n`, chains*length))
	}
	b.ReportMetric(float64(b.N*chains*length)/b.Elapsed().Seconds(), "units/s")
}

// BenchmarkTemporalFourWorkers compares one worker with four on 32 independent units, whose engine waits 3 seconds.
// The times are those of the whole command.
func BenchmarkTemporalFourWorkers(b *testing.B) {
	server := cloudtest.Temporal(b)
	apply := func(workers int) time.Duration {
		c := newCluster(b, server)
		c.fakeEngine("sleep 3")
		for i := range 32 {
			c.unit(fmt.Sprint("u", i), "", "")
		}
		c.push()
		c.addWorkers(workers, 1)
		started := time.Now()
		c.expect(c.try("repo", "furrow", c.remotely("--non-interactive", "apply")...), 0, `Succeeded +32\n`)
		return time.Since(started)
	}
	var one, four time.Duration
	for b.Loop() {
		one, four = one+apply(1), four+apply(4)
	}
	b.ReportMetric(one.Seconds()/float64(b.N), "s/one")
	b.ReportMetric(four.Seconds()/float64(b.N), "s/four")
	b.ReportMetric(one.Seconds()/four.Seconds(), "speedup")
}
