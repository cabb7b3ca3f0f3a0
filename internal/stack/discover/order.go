package discover

import (
	"cmp"
	"context"
	"fmt"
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
	edges, own := make([][]string, len(units)), make([][]string, len(units))
	Each(ctx, units, func(i int, c *Component) { edges[i], own[i], c.err = c.Unit.Edges(ctx) })
	for i, c := range units {
		c.linked = true
		for _, dir := range edges[i] {
			members := s.members(ctx, s.locate(dir))
			if c.Dependencies = append(c.Dependencies, members...); slices.Contains(own[i], dir) {
				c.Declared = append(c.Declared, members...)
			}
		}
		// Only config can tell, since a config_path may name a file that discovery does not look for.
		if isMissing := func(d *Component) bool { return d.Kind == Missing }; c.err == nil && (s.changes() || slices.ContainsFunc(c.Dependencies, isMissing)) {
			c.dangling = c.Unit.CheckEdges(ctx)
		}
		c.Dependencies, c.Declared = distinct(c.Dependencies), distinct(c.Declared)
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
	return []*Component{target}
}

// dependencies returns what the given components depend on, to a depth that is unlimited if 0.
func (s *search) dependencies(ctx context.Context, of []*Component, depth int) []*Component {
	s.link(ctx, of, depth)
	reached := graph.Reach(of, depth, func(c *Component) []*Component { return c.Dependencies })
	return keep(reached, func(c *Component) bool { return c.Kind != Missing })
}

// dependents returns the units that depend on the targets of a term. It looks among the candidates, and among whatever
// those depend on.
func (s *search) dependents(ctx context.Context, candidates, targets []*Component, term Term) []*Component {
	users := map[string][]*Component{}
	for _, c := range s.link(ctx, candidates, 0) {
		if err := c.orderErr(); err != nil && len(targets) > 0 && term.Dependents.encloses(c.home) && s.undecided(ctx, c, err, term) {
			users[targets[0].home] = append(users[targets[0].home], c)
		}
		for _, dependency := range c.Dependencies {
			users[dependency.home] = append(users[dependency.home], c)
		}
	}
	for _, gone := range keep(targets, func(c *Component) bool { return c.Removed }) {
		users[gone.home] = append(users[gone.home], keep(candidates, func(c *Component) bool { return slices.Contains(gone.formerUsers, c.home) })...)
	}
	return slices.Clip(graph.Reach(targets, term.Dependents.Depth, func(c *Component) []*Component { return users[c.home] }))
}

// orderErr says why it is not certain what a component depends on. A dependency that leads nowhere may mean any unit,
// such as one that was renamed.
func (c *Component) orderErr() error { return cmp.Or(c.err, c.dangling) }

// order builds the graph of a selection. A listing goes on without the edges that close a cycle.
func (s *search) order(components []*Component) (*graph.DAG[*Component], error) {
	edges, name := s.waitsFor(components), func(c *Component) string { return c.Name }
	if s.Purpose != Running {
		var cycles []*graph.CycleError
		edges, cycles = graph.BreakCycles(components, edges, name)
		for _, cycle := range cycles {
			s.Log.Warn(fmt.Sprintf("These units cannot be run, and are not in order here: %v", cycle))
		}
	}
	order, err := graph.New(components, edges, name)
	if err != nil {
		return nil, fmt.Errorf("%w; remove one of these dependencies", err)
	}
	return order, nil
}

// waitsFor returns the edges of Selection.Graph. It first points each dependency at the copy that is selected,
// where the trees of git filters hold several.
func (s *search) waitsFor(components []*Component) func(*Component) []*Component {
	if s.Purpose == Naming {
		return func(*Component) []*Component { return nil }
	}
	selected := byHome(keep(components, func(c *Component) bool { return c.Selected }))
	for _, c := range components {
		if s.Purpose == Running {
			c.Dependencies, c.Declared = keep(c.Dependencies, isUnit), keep(c.Declared, isUnit)
		}
		for i, dependency := range c.Dependencies {
			if twin := selected[dependency.home]; twin != nil && !twin.Removed {
				c.Dependencies[i] = twin
			}
		}
	}
	return func(c *Component) []*Component {
		if !c.Removed {
			return keep(c.Dependencies, func(dependency *Component) bool { return !dependency.Removed })
		}
		var users []*Component
		for _, home := range c.formerUsers {
			if user := selected[home]; user != nil {
				users = append(users, user)
			}
		}
		return users
	}
}
