package discover

import (
	"context"
	"slices"

	"furrow/internal/graph"
)

// link reads the dependencies of components, and theirs in turn, to a depth that is unlimited if 0.
// It returns every component that it looked at.
func (s *search) link(ctx context.Context, components []*Component, depth int) []*Component {
	var visited []*Component
	seen := make(map[*Component]bool, len(components))
	for step, next := 0, components; len(next) > 0 && (depth == 0 || step < depth); step++ {
		wave := keep(next, func(c *Component) bool {
			first := !seen[c]
			seen[c] = true
			return first
		})
		s.readEdges(ctx, keep(wave, func(c *Component) bool { return !c.linked && c.Unit != nil }))
		visited, next = append(visited, wave...), nil
		for _, c := range wave {
			next = append(next, c.Dependencies...)
		}
	}
	return visited
}

func (s *search) readEdges(ctx context.Context, units []*Component) {
	edges := make([][]string, len(units))
	Each(ctx, units, func(i int, c *Component) { edges[i], c.err = c.Unit.Edges(ctx) })
	for i, c := range units {
		c.linked = true
		for _, dir := range edges[i] {
			c.Dependencies = append(c.Dependencies, s.members(ctx, s.locate(dir))...)
		}
		c.Dependencies = distinct(c.Dependencies)
	}
}

// members returns what a dependency on target waits for: a unit, or every unit that a stack has generated.
func (s *search) members(ctx context.Context, target *Component) []*Component {
	if target.Kind == Stack {
		all, err := s.scan(ctx, target.tree, target.Dir)
		if err != nil {
			target.err = err
		}
		if units := keep(all, isUnit); len(units) > 0 {
			return units
		}
	}
	if target.Kind != Unit && target.err == nil && s.Purpose == Running {
		return nil
	}
	return []*Component{target}
}

func (s *search) dependencies(ctx context.Context, of []*Component, depth int) []*Component {
	s.link(ctx, of, depth)
	reached := graph.Reach(of, depth, func(c *Component) []*Component { return c.Dependencies })
	return keep(reached, func(c *Component) bool { return c.Kind != Missing })
}

// dependents looks among the candidates, and among whatever those depend on.
func (s *search) dependents(ctx context.Context, candidates, of []*Component, depth int) []*Component {
	users := map[string][]*Component{}
	for _, c := range s.link(ctx, candidates, 0) {
		if c.err != nil {
			s.warn(ctx, c, c.err)
		}
		for _, dependency := range c.Dependencies {
			users[dependency.home] = append(users[dependency.home], c)
		}
	}
	return slices.Clip(graph.Reach(of, depth, func(c *Component) []*Component { return users[c.home] }))
}
