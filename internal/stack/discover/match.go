package discover

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// applyFilters unites what the queries select from all, and then subtracts the exclusions.
func (s *search) applyFilters(ctx context.Context, all []*Component) (selected []*Component, err error) {
	var exclusions []Term
	onlyExcludes := true
	for _, query := range s.filters {
		if query.IsExclusion() {
			exclusions = append(exclusions, query...)
			continue
		}
		found, err := s.evaluate(ctx, query, all)
		if err != nil {
			return nil, err
		}
		selected, onlyExcludes = append(selected, found...), false
	}
	if onlyExcludes {
		selected = all
	}
	selected = distinct(selected)
	for _, term := range exclusions {
		if !term.Negated { // it is type=stack
			continue
		}
		if selected, err = s.narrow(ctx, term, selected, scope{s.checkout, all}); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

// A scope is the tree that a query is evaluated in, and the components that it starts from.
type scope struct {
	tree *tree
	all  []*Component
}

// evaluate returns what one query selects.
func (s *search) evaluate(ctx context.Context, query Filter, all []*Component) ([]*Component, error) {
	in := scope{s.checkout, all}
	var compared *change
	// A query with a git range is about the whole repository, as it is at the range's end.
	if i := slices.IndexFunc(query, isRange); i >= 0 {
		var err error
		if compared, err = s.compare(ctx, query[i].Target); err != nil {
			return nil, err
		}
		in = scope{compared.tree, compared.all}
	}
	found := in.all
	for _, term := range query {
		var err error
		if found, err = s.narrow(ctx, term, found, in); err != nil {
			return nil, err
		}
	}
	for _, c := range found {
		if compared != nil && c.Ref == "" {
			c.Ref = compared.ref
		}
	}
	return found, nil
}

func isRange(t Term) bool { return t.Kind == ByGit && !t.Negated }

// narrow applies one term to the result of those before it.
func (s *search) narrow(ctx context.Context, term Term, found []*Component, in scope) ([]*Component, error) {
	candidates := found
	if term.Negated && (term.Dependents.On || term.Dependencies.On) {
		// "!...db" spares the dependents of db even if db is not selected itself.
		candidates = distinct(slices.Concat(found, in.all))
	}
	matched, err := s.match(ctx, term.Target, candidates)
	if err == nil {
		matched, err = s.widen(ctx, term, matched, in.tree)
	}
	if term.Negated {
		return subtract(found, matched), err
	}
	return matched, err
}

// widen adds to the targets of a term what it reaches along dependencies.
func (s *search) widen(ctx context.Context, term Term, targets []*Component, t *tree) ([]*Component, error) {
	var found []*Component
	if !term.WithoutTarget {
		found = slices.Clone(targets)
	}
	if term.Dependencies.On {
		found = append(found, s.current(s.dependencies(ctx, targets, term.Dependencies.Depth), t)...)
	}
	if term.Dependents.On && len(targets) > 0 {
		everything, err := s.everything(ctx, t)
		if err != nil {
			return nil, err
		}
		found = append(found, s.dependents(ctx, everything, targets, term.Dependents.Depth)...)
	}
	return distinct(found), nil
}

// current replaces the dependencies of removed units by their counterparts in t, so that no old version is applied.
func (s *search) current(components []*Component, t *tree) []*Component {
	var found []*Component
	for _, c := range components {
		if c.tree != t && c.tree != s.checkout && !c.Removed {
			c = s.locate(s.repo.in(t, c.home))
		}
		if c.Kind != Missing {
			found = append(found, c)
		}
	}
	return found
}

func (s *search) match(ctx context.Context, target Target, candidates []*Component) ([]*Component, error) {
	switch target.Kind {
	case ByGit:
		compared, err := s.compare(ctx, target)
		if err != nil {
			return nil, err
		}
		return intersect(candidates, compared.affected), nil
	case BySource:
		return s.keepEvaluated(ctx, keep(candidates, isUnit), func(c *Component) (bool, error) {
			source, err := c.Unit.Source(ctx)
			return source != "" && target.Glob.Match(source), err
		}), nil
	case ByReading:
		return s.keepEvaluated(ctx, candidates, func(c *Component) (bool, error) {
			files, err := s.reading(ctx, c)
			return slices.ContainsFunc(files, func(file string) bool { return s.matchPath(target.Glob, s.repo.home(file)) }), err
		}), nil
	case ByPath:
		return keep(candidates, func(c *Component) bool { return s.matchPath(target.Glob, c.home) }), nil
	}
	return keep(candidates, func(c *Component) bool {
		matches, _ := target.MatchesPlace(s.Dir, Place{Path: c.home, Stack: c.Kind == Stack})
		return matches
	}), nil
}

func (s *search) reading(ctx context.Context, c *Component) ([]string, error) {
	if c.Kind == Stack && s.Purpose != Running {
		stack, err := s.loader.Stack(ctx, c.File())
		if err != nil {
			return nil, err
		}
		return stack.Reads, nil
	}
	if !isUnit(c) {
		return nil, nil
	}
	includes, includeErr := c.Unit.Includes(ctx)
	files, err := c.Unit.Reads(ctx)
	files = slices.AppendSeq(files, maps.Values(includes))
	slices.Sort(files)
	return slices.Compact(files), cmp.Or(includeErr, err)
}

// matchPath reads a relative pattern from the start directory and, where names start at the repository's root, from there.
func (s *search) matchPath(glob Glob, path string) bool {
	path = s.unresolve(path)
	return glob.MatchPath(s.Dir, path) || s.base != s.Dir && glob.MatchPath(s.base, path)
}
