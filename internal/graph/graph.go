// Package graph orders the nodes of a directed acyclic graph. Every operation takes time linear in the
// number of nodes and edges, and none recurses, so a chain of any length is safe.
package graph

import "slices"

// DAG is an immutable graph without cycles. An edge leads from a node to one of its dependencies.
//
// Wherever the edges leave a choice, nodes come in the order in which New met them.
type DAG[N comparable] struct {
	nodes        []N
	index        map[N]int
	dependencies [][]int
	dependents   [][]int
}

// New builds the graph of nodes and of everything that they depend on, listed or not. Repeated nodes and edges
// count once. A cycle is a *CycleError, whose nodes are spelled by name.
func New[N comparable](nodes []N, dependencies func(N) []N, name func(N) string) (*DAG[N], error) {
	g := &DAG[N]{index: make(map[N]int, len(nodes))}
	for _, node := range nodes {
		g.add(node)
	}
	for from := 0; from < len(g.nodes); from++ {
		for _, dependency := range dependencies(g.nodes[from]) {
			to := g.add(dependency)
			if seen := g.dependents[to]; len(seen) > 0 && seen[len(seen)-1] == from {
				continue
			}
			g.dependencies[from] = append(g.dependencies[from], to)
			g.dependents[to] = append(g.dependents[to], from)
		}
	}
	if sorted := sortTopologically(g.dependencies, g.dependents); len(sorted) < len(g.nodes) {
		return nil, g.cycle(sorted, name)
	}
	return g, nil
}

func (g *DAG[N]) add(node N) int {
	i, ok := g.index[node]
	if !ok {
		i = len(g.nodes)
		g.index[node] = i
		g.nodes = append(g.nodes, node)
		g.dependencies = append(g.dependencies, nil)
		g.dependents = append(g.dependents, nil)
	}
	return i
}

// Nodes returns every node, in the order in which New met them.
func (g *DAG[N]) Nodes() []N { return slices.Clone(g.nodes) }

// Dependencies returns the nodes that node depends on directly.
func (g *DAG[N]) Dependencies(node N) []N { return g.neighbours(node, g.dependencies) }

// Dependents returns the nodes that depend directly on node.
func (g *DAG[N]) Dependents(node N) []N { return g.neighbours(node, g.dependents) }

func (g *DAG[N]) neighbours(node N, edges [][]int) []N {
	i, ok := g.index[node]
	if !ok {
		return nil
	}
	found := make([]N, len(edges[i]))
	for n, j := range edges[i] {
		found[n] = g.nodes[j]
	}
	return found
}

// Reverse returns the graph with every edge turned round, which is the order of a destroy.
func (g *DAG[N]) Reverse() *DAG[N] {
	return &DAG[N]{nodes: g.nodes, index: g.index, dependencies: g.dependents, dependents: g.dependencies}
}

// Groups puts each node for which keep is true in the first group that follows those of all its dependencies.
// The other nodes are left out, but the order still holds through them. A nil keep keeps all.
func (g *DAG[N]) Groups(keep func(N) bool) [][]N {
	kept := g.mask(keep)
	var groups [][]N
	for i, depth := range longestPaths(g.dependencies, g.dependents, kept) {
		if !kept[i] {
			continue
		}
		for len(groups) < depth {
			groups = append(groups, nil)
		}
		groups[depth-1] = append(groups[depth-1], g.nodes[i])
	}
	return groups
}

// Order returns the nodes of Groups, one group after another: dependencies first.
func (g *DAG[N]) Order(keep func(N) bool) []N { return slices.Concat(g.Groups(keep)...) }

// Remaining returns, for every node, the length of the longest chain of dependents that starts at it, itself
// included. Only nodes for which keep is true add to a length. A nil keep counts all.
func (g *DAG[N]) Remaining(keep func(N) bool) map[N]int {
	lengths := make(map[N]int, len(g.nodes))
	for i, length := range longestPaths(g.dependents, g.dependencies, g.mask(keep)) {
		lengths[g.nodes[i]] = length
	}
	return lengths
}

func (g *DAG[N]) mask(keep func(N) bool) []bool {
	kept := make([]bool, len(g.nodes))
	for i, node := range g.nodes {
		kept[i] = keep == nil || keep(node)
	}
	return kept
}

// longestPaths returns the greatest number of counted nodes on a path that leaves each node along out.
func longestPaths(out, in [][]int, counted []bool) []int {
	lengths := make([]int, len(out))
	for _, i := range sortTopologically(out, in) {
		for _, j := range out[i] {
			lengths[i] = max(lengths[i], lengths[j])
		}
		if counted[i] {
			lengths[i]++
		}
	}
	return lengths
}

// sortTopologically lists each node after those that it points to. Nodes that lead to a cycle are left out.
func sortTopologically(out, in [][]int) []int {
	waiting := make([]int, len(out))
	sorted := make([]int, 0, len(out))
	for i := range out {
		if waiting[i] = len(out[i]); waiting[i] == 0 {
			sorted = append(sorted, i)
		}
	}
	for next := 0; next < len(sorted); next++ {
		for _, j := range in[sorted[next]] {
			if waiting[j]--; waiting[j] == 0 {
				sorted = append(sorted, j)
			}
		}
	}
	return sorted
}
