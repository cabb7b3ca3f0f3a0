package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/sys/files"
)

func (s *search) run(ctx context.Context) (_ *Selection, err error) {
	if s.filters, err = LoadFilters(s.Dir, s.Filters, s.Aliases); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.filters, func(q Filter) bool { return slices.ContainsFunc(q, isRange) }) {
		repo, err := s.repository(ctx)
		if err != nil {
			return nil, err
		}
		s.base = repo.root
	}
	selected, err := s.scan(ctx, s.checkout, s.Dir)
	if err != nil {
		return nil, err
	}
	if s.DependentsOf != "" {
		if selected, err = s.graphOf(ctx, selected); err != nil {
			return nil, err
		}
	}
	if s.Aliases.Legacy {
		if selected, err = s.applyLegacyRules(ctx, selected); err != nil {
			return nil, err
		}
	}
	if selected, err = s.applyFilters(ctx, selected); err != nil {
		return nil, err
	}
	if s.Purpose == Running {
		selected = keep(selected, func(c *Component) bool { return isUnit(c) || c.err != nil })
	}
	return s.assemble(ctx, keep(selected, s.admitsSyntax))
}

// admitsSyntax leaves out a unit that has only the JSON form, as Terragrunt 1.0 does: with furrow in its place, an
// apply or destroy must not reach further than before.
func (s *search) admitsSyntax(c *Component) bool {
	if !c.onlyJSON || s.Aliases.Legacy || s.ConfigName == config.UnitFileJSON {
		return true
	}
	s.Log.Warn(fmt.Sprintf("%s is left out, as by Terragrunt 1.0, because it has only %s. To include it, put an empty %s beside that.",
		c.Name, config.UnitFileJSON, config.UnitFile))
	return false
}

// graphOf returns the unit that DependentsOf names, and its dependents.
func (s *search) graphOf(ctx context.Context, all []*Component) ([]*Component, error) {
	target := s.locate(filepath.Clean(s.DependentsOf))
	if !isUnit(target) {
		return nil, cmp.Or(target.err, fmt.Errorf("%s is not a unit; --graph starts in a unit's directory", target.Dir))
	}
	dependents := s.dependents(ctx, all, []*Component{target}, 0)
	return distinct(append(intersect(dependents, all), target)), nil
}

// assemble completes a selection with what it depends on, and orders it.
func (s *search) assemble(ctx context.Context, selected []*Component) (*Selection, error) {
	for _, c := range selected {
		c.Selected = true
	}
	components := selected
	if s.Purpose != Naming {
		components = s.link(ctx, selected, 0)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if s.base != s.Dir {
		for _, c := range s.components {
			c.Name = files.Relative(s.base, c.home)
		}
	}
	slices.SortStableFunc(components, func(a, b *Component) int { return cmp.Compare(a.Name, b.Name) })
	if err := s.check(ctx, components); err != nil {
		return nil, err
	}
	order, err := graph.New(components, s.waitsFor(components), func(c *Component) string { return c.Name })
	if err != nil {
		return nil, fmt.Errorf("%w; remove one of these dependencies", err)
	}
	return &Selection{Components: components, Graph: order, search: s}, nil
}

// check refuses a run whose order is not known, or that would lose state.
func (s *search) check(ctx context.Context, components []*Component) error {
	var errs []error
	for _, c := range components {
		switch {
		case c.err == nil:
		case s.Purpose == Running && c.Selected && (!c.Removed || s.AllowDestroy):
			errs = append(errs, fmt.Errorf("%s: %w", c.Name, c.err))
		default:
			s.warn(ctx, c, c.err)
		}
	}
	if len(errs) > 0 || s.Purpose != Running {
		return errors.Join(errs...)
	}
	return s.checkState(ctx, components)
}

// waitsFor returns the edges of Selection.Graph. It first points each dependency at the copy that is selected,
// where the trees of git filters hold several.
func (s *search) waitsFor(components []*Component) func(*Component) []*Component {
	if s.Purpose == Naming {
		return func(*Component) []*Component { return nil }
	}
	selected := byHome(keep(components, func(c *Component) bool { return c.Selected }))
	for _, c := range components {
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
