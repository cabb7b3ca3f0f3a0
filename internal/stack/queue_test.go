package stack

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/graph"
)

func dag(t interface{ Fatal(...any) }, edges [][]int) *graph.DAG[int] {
	nodes := make([]int, len(edges))
	for i := range nodes {
		nodes[i] = i
	}
	g, err := graph.New(nodes, func(n int) []int { return edges[n] }, strconv.Itoa)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func all(int) bool { return true }

// A node is ready exactly when the policy lets it be, and each one that runs ends once: finished or skipped.
func TestQueueFollowsItsPolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 10).Draw(t, "nodes")
		edges := make([][]int, count)
		for n := 1; n < count; n++ {
			edges[n] = rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 3).Draw(t, "edges")
		}
		flags := rapid.SliceOfN(rapid.SampledFrom([]bool{false, false, true}), count, count)
		left, fails := flags.Draw(t, "left out"), flags.Draw(t, "fails")
		policy := rapid.Make[Policy]().Draw(t, "policy")
		g := dag(t, edges)
		q := NewQueue(g, func(n int) bool { return !left[n] }, policy)

		begun, ends, failed := map[int]bool{}, map[int]int{}, map[int]bool{}
		mayStart := func(n int) bool {
			holdsUp := func(d int) bool { return !left[d] && (!begun[d] || ends[d] == 0 || failed[d] && !policy.IgnoreErrors) }
			blocked := !policy.IgnoreOrder && slices.ContainsFunc(graph.Reach([]int{n}, 0, g.Dependencies), holdsUp)
			return !left[n] && !begun[n] && !blocked && (!policy.FailFast || len(failed) == 0)
		}
		for running := []int{}; ; {
			if len(running) == 0 || rapid.Bool().Draw(t, "start") {
				n, ok := q.Next()
				if ok != slices.ContainsFunc(g.Nodes(), mayStart) || ok && !mayStart(n) {
					t.Fatalf("Next gave %d, %v", n, ok)
				}
				if ok {
					begun[n], running = true, append(running, n)
				} else if len(running) == 0 {
					break
				}
				continue
			}
			i := rapid.IntRange(0, len(running)-1).Draw(t, "finish")
			n := running[i]
			running = slices.Delete(running, i, i+1)
			if ends[n]++; fails[n] {
				failed[n] = true
			}
			for _, skip := range q.Finish(n, !fails[n]) {
				if ends[skip.Node]++; !failed[skip.Cause] {
					t.Fatalf("%d is skipped for %d, which did not fail", skip.Node, skip.Cause)
				}
			}
		}
		for n := range count {
			if left[n] && ends[n] != 0 || !left[n] && ends[n] != 1 {
				t.Fatalf("%d ended %d times", n, ends[n])
			}
		}
	})
}

func TestLongestChainStartsFirst(t *testing.T) {
	q := NewQueue(dag(t, [][]int{{}, {}, {}, {2}, {3}, {1}}), all, Policy{})
	var order []int
	for n, ok := q.Next(); ok; n, ok = q.Next() {
		order = append(order, n)
	}
	if want := []int{2, 1, 0}; !slices.Equal(order, want) {
		t.Errorf("started %v, want %v", order, want)
	}
	if got, want := q.Abandon(), []int{3, 4, 5}; !slices.Equal(got, want) {
		t.Errorf("abandoned %v, want %v", got, want)
	}
	q.Finish(2, true)
	if n, ok := q.Next(); ok {
		t.Errorf("%d started after the run was abandoned", n)
	}
}

func BenchmarkLadderOf10000(b *testing.B) {
	edges := make([][]int, 10000)
	for n := 2; n < len(edges); n++ {
		edges[n] = []int{n/2*2 - 2, n/2*2 - 1}
	}
	g := dag(b, edges)
	for b.Loop() {
		q := NewQueue(g, all, Policy{})
		for n, ok := q.Next(); ok; n, ok = q.Next() {
			q.Finish(n, true)
		}
	}
}
