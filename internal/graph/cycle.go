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
