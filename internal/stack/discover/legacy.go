package discover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// applyLegacyRules selects as the flags of Terragrunt 0.67 do.
func (s *search) applyLegacyRules(ctx context.Context, all []*Component) ([]*Component, error) {
	rules, err := s.Aliases.LegacyRules(s.Dir)
	if err != nil {
		return nil, err
	}
	if s.Aliases.IncludeExternal {
		all = distinct(slices.Concat(all, s.dependencies(ctx, all, 0)))
		slices.SortFunc(all, func(a, b *Component) int { return strings.Compare(a.Dir, b.Dir) })
	}
	selected := all
	if len(rules.Include) > 0 || s.Aliases.StrictInclude {
		selected = keep(all, func(c *Component) bool { return s.matchAny(rules.Include, c.Dir) })
		if !s.Aliases.StrictInclude {
			selected = s.withLegacyDependencies(ctx, all, selected)
		}
	}
	if len(rules.Including) > 0 {
		selected = s.keepEvaluated(ctx, keep(selected, isUnit), func(c *Component) (bool, error) {
			includes, err := c.Unit.Includes(ctx)
			files := slices.Collect(maps.Values(includes))
			return slices.ContainsFunc(files, func(file string) bool { return s.matchAny(rules.Including, file) }), err
		})
	}
	wanted := func(c *Component) bool { return !s.matchAny(rules.Exclude, c.Dir) }
	selected = keep(selected, wanted)
	if s.Confirm == nil || s.Aliases.IncludeExternal || s.Aliases.StrictInclude {
		return selected, nil
	}
	external := keep(s.dependencies(ctx, selected, 0), func(c *Component) bool { return c.External && wanted(c) })
	return s.offer(ctx, selected, subtract(external, selected))
}

func (s *search) matchAny(globs []Glob, path string) bool {
	return slices.ContainsFunc(globs, func(glob Glob) bool { return s.matchPath(glob, path) })
}

// withLegacyDependencies makes one pass over all units in the order of their paths, as 0.67 does. So a dependency
// brings its own only if its path sorts later. Following them all would destroy units that 0.67 leaves alone.
func (s *search) withLegacyDependencies(ctx context.Context, all, included []*Component) []*Component {
	s.link(ctx, included, 0)
	chosen := byHome(included)
	for _, c := range all {
		if chosen[c.home] != nil {
			maps.Copy(chosen, byHome(c.Dependencies))
		}
	}
	return keep(all, func(c *Component) bool { return chosen[c.home] != nil })
}

func (s *search) offer(ctx context.Context, selected, external []*Component) ([]*Component, error) {
	for _, c := range external {
		yes, err := s.Confirm(ctx, fmt.Sprintf("The dependency %s is outside the working directory. Run it too?", c.Dir))
		if err != nil {
			return nil, err
		}
		if yes {
			selected = append(selected, c)
		}
	}
	return selected, nil
}
