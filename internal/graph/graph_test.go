package graph_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/graph"
)

func build(nodes string, edges map[string]string) (*graph.DAG[string], error) {
	return graph.New(strings.Fields(nodes),
		func(n string) []string { return strings.Fields(edges[n]) },
		func(n string) string { return n })
}

func TestCycleNamesOnlyItsMembers(t *testing.T) {
	for want, edges := range map[string]map[string]string{
		"a -> a":           {"a": "a"},
		"a -> b -> a":      {"a": "b", "b": "a"},
		"b -> c -> d -> b": {"a": "d", "b": "e c", "c": "d", "d": "b"},
	} {
		_, err := build("a b c d e", edges)
		var cycle *graph.CycleError
		if !errors.As(err, &cycle) || err.Error() != "dependency cycle: "+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOrderHoldsThroughNodesThatAreLeftOut(t *testing.T) {
	g, err := build("a c d", map[string]string{"a": "b b", "b": "c"})
	if err != nil {
		t.Fatal(err)
	}
	notB := func(n string) bool { return n != "b" }
	for _, c := range [][2]string{
		{fmt.Sprint(g.Groups(nil)), "[[c d] [b] [a]]"},
		{fmt.Sprint(g.Groups(notB)), "[[c d] [a]]"},
		{fmt.Sprint(g.Reverse().Order(notB)), "[a d c]"},
		{fmt.Sprint(g.Remaining(nil)), "map[a:1 b:2 c:3 d:1]"},
		{fmt.Sprint(g.Remaining(notB)), "map[a:1 b:1 c:2 d:1]"},
		{fmt.Sprint(g.Nodes(), g.Dependencies("a"), g.Dependents("c"), g.Dependents("x")), "[a c d b] [b] [b] []"},
		{fmt.Sprint(graph.Reach([]string{"a"}, 0, g.Dependencies), graph.Reach([]string{"a"}, 1, g.Dependencies)), "[b c] [b]"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestAnyGraphIsOrderedOrHasTheNamedCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 12).Draw(t, "size")
		edges := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, size-1), 0, 2), size, size).Draw(t, "edges")
		kept := rapid.SliceOfN(rapid.Bool(), size, size).Draw(t, "kept")
		acyclic := rapid.Bool().Draw(t, "acyclic")
		nodes := make([]int, size)
		for n := range nodes {
			nodes[n] = n
			edges[n] = slices.DeleteFunc(edges[n], func(to int) bool { return acyclic && to <= n })
		}
		next := func(n int) []int { return edges[n] }
		g, err := graph.New(nodes, next, strconv.Itoa)
		if cycle := new(graph.CycleError); errors.As(err, &cycle) {
			for i := range cycle.Path[1:] {
				from, _ := strconv.Atoi(cycle.Path[i])
				to, _ := strconv.Atoi(cycle.Path[i+1])
				if !slices.Contains(edges[from], to) || cycle.Path[0] != cycle.Path[len(cycle.Path)-1] {
					t.Fatalf("%v is no cycle", cycle)
				}
			}
			return
		}
		order := g.Order(func(n int) bool { return kept[n] })
		for _, n := range nodes {
			if slices.Contains(order, n) != kept[n] {
				t.Fatalf("order %v is wrong about %d", order, n)
			}
			for _, before := range graph.Reach([]int{n}, 0, next) {
				if kept[n] && slices.Index(order, before) >= slices.Index(order, n) {
					t.Fatalf("order %v has %d before its dependency %d", order, n, before)
				}
			}
		}
	})
}

// BenchmarkLadder orders a ladder of diamonds, which has exponentially many paths.
func BenchmarkLadder(b *testing.B) {
	for _, size := range []int{1000, 10000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			below := func(n int) []int {
				if n < 2 {
					return nil
				}
				return []int{n - n%2 - 1, n - n%2 - 2}
			}
			for b.Loop() {
				g, err := graph.New([]int{size}, below, strconv.Itoa)
				if err != nil {
					b.Fatal(err)
				}
				g.Order(nil)
				g.Remaining(nil)
			}
		})
	}
}

func TestNearestLeadsOnlyThroughUnwantedNodes(t *testing.T) {
	edges := map[string][]string{"A": {"b", "C"}, "b": {"D", "b"}, "C": {"E"}}
	got := graph.Nearest("A", func(node string) []string { return edges[node] }, func(node string) bool { return node != "b" })
	if !slices.Equal(got, []string{"C", "D"}) {
		t.Errorf("got %q", got)
	}
}
