package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"furrow/config"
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
	selected, err := s.choose(ctx)
	if err == nil {
		err = s.checkChoice(ctx)
	}
	if err == nil {
		selected, err = s.withoutPassedOver(ctx, selected)
	}
	if err == nil && s.Purpose == Running {
		selected = s.setAsideUndeclared(ctx, keep(selected, func(c *Component) bool { return isUnit(c) || c.err != nil }))
	}
	if err != nil {
		return nil, err
	}
	return s.assemble(ctx, selected)
}

// choose applies --graph, the flags of Terragrunt 0.67 and the filters to all that is under the start directory.
func (s *search) choose(ctx context.Context) ([]*Component, error) {
	selected, err := s.scan(ctx, s.checkout, s.Dir)
	if err == nil && s.DependentsOf != "" {
		selected, err = s.graphOf(ctx, selected)
	}
	if err == nil && s.Aliases.Legacy {
		selected, err = s.applyLegacyRules(ctx, selected)
	}
	if err != nil {
		return nil, err
	}
	selected, err = s.applyFilters(ctx, selected)
	// A stack outside the boundaries has not been generated, so its units may be out of date.
	return keep(selected, func(c *Component) bool {
		return s.Purpose != Running || !c.generated || s.filters.Encloses(s.Aliases.Boundary, c.home)
	}), err
}

// graphOf returns the unit that DependentsOf names, and its dependents.
func (s *search) graphOf(ctx context.Context, all []*Component) ([]*Component, error) {
	target := s.locate(filepath.Clean(s.DependentsOf))
	if !isUnit(target) {
		return nil, cmp.Or(target.err, fmt.Errorf("%s is not a unit; --graph starts in a unit's directory", target.Dir))
	}
	dependents := s.dependents(ctx, all, []*Component{target}, Term{})
	return distinct(append(intersect(dependents, all), target)), nil
}

// withoutPassedOver drops what the filters select but no run can take: a directory that cannot be read, and a unit that
// has only the JSON form. Terragrunt 1.0 misses such a unit, and with furrow in its place an apply or destroy must not
// reach further than before. So a command that changes things is refused, and any other goes on with a warning.
func (s *search) withoutPassedOver(ctx context.Context, selected []*Component) ([]*Component, error) {
	var errs []error
	kept := keep(selected, func(c *Component) bool {
		switch {
		case c.Kind == unreadable && s.Purpose == Running:
			errs = append(errs, fmt.Errorf("looking for units: %w; make the directory readable, or leave it out with %s", c.err, s.excluding(c)))
		case c.Kind == unreadable:
			s.warn(ctx, c, c.err)
		case !c.onlyJSON || s.Aliases.Legacy || s.ConfigName == config.UnitFileJSON:
			return true
		case isUnit(c) && c.Unit.Release(ctx).AtLeast("1.2"):
			return true
		case s.changes():
			errs = append(errs, fmt.Errorf("%s has only %s, which Terragrunt 1.0 passes over; to run the unit, put an empty %s beside that file, or leave it out with %s",
				c.Name, config.UnitFileJSON, config.UnitFile, s.excluding(c)))
		default:
			s.Log.Warn(fmt.Sprintf("%s is left out, as by Terragrunt 1.0, because it has only %s. To include it, put an empty %s beside that.",
				c.Name, config.UnitFileJSON, config.UnitFile))
		}
		return false
	})
	return kept, errors.Join(errs...)
}

// assemble completes a selection with what it depends on, checks it and orders it.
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
	if err := s.checkOrder(ctx, components); err != nil {
		return nil, err
	}
	if s.Purpose == Running {
		components = keep(components, isUnit)
	}
	order, err := s.order(components)
	if err != nil {
		return nil, err
	}
	return &Selection{Components: components, Graph: order, search: s}, nil
}

// checkOrder refuses a run if it is not known what one of its units depends on.
func (s *search) checkOrder(ctx context.Context, components []*Component) error {
	var errs []error
	for _, c := range components {
		runs := s.Purpose == Running && c.Selected && (!c.Removed || s.AllowDestroy)
		switch {
		case c.err != nil && runs:
			errs = append(errs, fmt.Errorf("%s: %w", c.Name, c.err))
		case c.dangling != nil && runs && s.changes():
			errs = append(errs, fmt.Errorf("%s cannot be put in order, so nothing was changed: %w", c.Name, c.dangling))
		case c.err != nil:
			s.warn(ctx, c, c.err)
		}
	}
	return errors.Join(errs...)
}
