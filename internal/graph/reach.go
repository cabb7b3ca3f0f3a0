package graph

import "slices"

// Reach returns the nodes that lie between 1 and depth edges away from any of the starts, nearest first.
// A depth of 0 means no limit. A start is returned only if an edge leads to it. Cycles are allowed.
func Reach[N comparable](starts []N, depth int, next func(N) []N) []N {
	var reached []N
	seen := map[N]bool{}
	for step, frontier := 0, starts; len(frontier) > 0 && (depth == 0 || step < depth); step++ {
		known := len(reached)
		for _, node := range frontier {
			for _, neighbour := range next(node) {
				if !seen[neighbour] {
					seen[neighbour] = true
					reached = append(reached, neighbour)
				}
			}
		}
		frontier = reached[known:]
	}
	return reached
}

// Nearest returns the wanted nodes to which a path leads from start through no other wanted node, nearest first.
func Nearest[N comparable](start N, next func(N) []N, wanted func(N) bool) []N {
	reached := Reach([]N{start}, 0, func(node N) []N {
		if node != start && wanted(node) {
			return nil
		}
		return next(node)
	})
	return slices.DeleteFunc(reached, func(node N) bool { return !wanted(node) })
}
