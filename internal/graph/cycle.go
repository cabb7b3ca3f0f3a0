package graph

import (
	"slices"
	"strings"
)

// CycleError reports nodes that depend on each other.
type CycleError struct {
	// Path names the nodes of one cycle, each depending on the next. It ends with its first name.
	Path []string
}

func (e *CycleError) Error() string {
	return "dependency cycle: " + strings.Join(e.Path, " -> ")
}

// cycle finds a cycle among the nodes that could not be sorted. Each of them depends on another, so a walk
// through them must come back to a node that it has seen.
func (g *DAG[N]) cycle(sorted []int, name func(N) string) *CycleError {
	free := make([]bool, len(g.nodes))
	for _, i := range sorted {
		free[i] = true
	}
	var walk []int
	position := map[int]int{}
	at := slices.Index(free, false)
	for {
		if start, seen := position[at]; seen {
			walk = walk[start:]
			break
		}
		position[at] = len(walk)
		walk = append(walk, at)
		edges := g.dependencies[at]
		at = edges[slices.IndexFunc(edges, func(j int) bool { return !free[j] })]
	}
	first := slices.Index(walk, slices.Min(walk))
	err := &CycleError{}
	for _, i := range slices.Concat(walk[first:], walk[:first+1]) {
		err.Path = append(err.Path, name(g.nodes[i]))
	}
	return err
}

// BreakCycles returns the given edges without those that close a cycle, and one cycle for each edge that it left out.
func BreakCycles[N comparable](nodes []N, dependencies func(N) []N, name func(N) string) (func(N) []N, []*CycleError) {
	type step struct {
		node N
		left []N // the edges that are still to be followed
	}
	var path []step
	var cycles []*CycleError
	kept, position := make(map[N][]N, len(nodes)), map[N]int{}
	enter := func(node N) {
		if _, seen := kept[node]; !seen {
			kept[node], position[node] = nil, len(path)
			path = append(path, step{node, dependencies(node)})
		}
	}
	for _, start := range nodes {
		for enter(start); len(path) > 0; {
			top := &path[len(path)-1]
			if len(top.left) == 0 {
				delete(position, top.node)
				path = path[:len(path)-1]
				continue
			}
			next := top.left[0]
			top.left = top.left[1:]
			if first, closes := position[next]; closes {
				cycle := &CycleError{}
				for _, s := range append(slices.Clip(path[first:]), step{node: next}) {
					cycle.Path = append(cycle.Path, name(s.node))
				}
				cycles = append(cycles, cycle)
			} else {
				kept[top.node] = append(kept[top.node], next)
				enter(next)
			}
		}
	}
	return func(node N) []N { return kept[node] }, cycles
}
