package discover

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/tf/module"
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
	for i, term := range query {
		narrowed, err := s.narrow(ctx, term, found, in)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 && !slices.ContainsFunc(narrowed, func(c *Component) bool { return s.Purpose != Running || c.Kind != Stack }) {
			s.suggest(ctx, query, i, found, in)
		}
		found = narrowed
	}
	s.noteReasons(query, found)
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
	if term.Kind == ByGit {
		candidates = term.Dependents.within(candidates)
	}
	matched, err := s.match(ctx, term, candidates)
	if err == nil {
		matched, err = s.widen(ctx, term, matched, in)
	}
	if term.Negated {
		return subtract(found, matched), err
	}
	return matched, err
}

// widen adds to the targets of a term what it reaches along dependencies.
func (s *search) widen(ctx context.Context, term Term, targets []*Component, in scope) ([]*Component, error) {
	var found []*Component
	if !term.WithoutTarget {
		found = slices.Clone(targets)
	}
	if term.Dependencies.On {
		found = append(found, term.Dependencies.within(s.current(s.dependencies(ctx, targets, term.Dependencies.Depth), in.tree))...)
		for _, c := range s.link(ctx, targets, term.Dependencies.Depth) {
			if err := c.orderErr(); err != nil && term.Dependencies.encloses(c.home) && s.undecided(ctx, c, err, term) {
				found = append(found, term.Dependencies.within(in.all)...) // it may depend on any of them
			}
		}
	}
	if term.Dependents.On && len(targets) > 0 {
		everything, err := s.everything(ctx, in.tree)
		if err != nil {
			return nil, err
		}
		walk := term.Dependents
		found = append(found, walk.within(s.dependents(ctx, walk.within(everything), targets, term))...)
	}
	s.noteWalk(term, targets, found)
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

// match returns the candidates that are targets of a term.
func (s *search) match(ctx context.Context, term Term, candidates []*Component) ([]*Component, error) {
	if term.Kind == ByGit {
		compared, err := s.compare(ctx, term.Target)
		if err != nil {
			return nil, err
		}
		affected, homes := slices.Clone(compared.affected), byHome(candidates)
		for _, f := range compared.failures {
			if c := homes[f.home]; c != nil && s.undecided(ctx, c, f.err, term) {
				affected = append(affected, c)
			}
		}
		affected = intersect(candidates, affected)
		s.noteMatch(term, affected, func(c *Component) Reason { return Reason{Changed: compared.causes[c.home], Removed: c.Removed} })
		return affected, nil
	}
	test := func(c *Component) (bool, error) { return s.matches(ctx, term.Target, c) }
	matched := s.keepMatching(ctx, term, candidates, test)
	if term.Kind == ByReading {
		s.noteMatch(term, matched, func(c *Component) Reason {
			file, _ := s.matchingRead(ctx, term.Glob, c) // the match has met the same error
			return Reason{Reads: s.pathName(file)}
		})
	}
	return matched, nil
}

// matchingRead returns a file that a component reads and a pattern matches, or "".
func (s *search) matchingRead(ctx context.Context, glob Glob, c *Component) (string, error) {
	read, err := s.reading(ctx, c)
	for _, file := range append(read, moduleFiles(ctx, c)...) {
		if s.matchPath(glob, s.repo.home(file)) {
			return file, err
		}
	}
	return "", err
}

// matches applies any target but a git range to one component.
func (s *search) matches(ctx context.Context, target Target, c *Component) (bool, error) {
	switch {
	case target.Kind == ByPath:
		return s.matchComponent(target.Glob, c)
	case c.Kind == unreadable && target.Kind != ByExternal:
		return false, c.err
	case target.Kind == BySource && isUnit(c):
		source, err := c.Unit.Source(ctx)
		return source != "" && target.Glob.Match(source), err
	case target.Kind == ByReading:
		file, err := s.matchingRead(ctx, target.Glob, c)
		return file != "", err
	}
	matches, _ := target.MatchesPlace(s.Dir, Place{Path: c.home, Stack: c.Kind == Stack})
	return matches, nil
}

// matchComponent applies a path pattern. A directory that cannot be read matches if all that it may hold does, and is an
// error if only some of that might.
func (s *search) matchComponent(glob Glob, c *Component) (bool, error) {
	switch {
	case c.Kind != unreadable:
		return s.matchPath(glob, c.home), nil
	case s.matchPath(glob, filepath.Join(c.home, "any")) && s.matchPath(glob, filepath.Join(c.home, "other", "unit")):
		return true, nil
	case glob.mayMatchBelow(s.Dir, c.home) || glob.mayMatchBelow(s.base, c.home):
		return false, c.err
	}
	return false, nil
}

// keepMatching returns the components that pass a test, which may evaluate them and so runs for several at a time.
func (s *search) keepMatching(ctx context.Context, term Term, components []*Component, test func(*Component) (bool, error)) []*Component {
	passes, errs := make([]bool, len(components)), make([]error, len(components))
	Each(ctx, components, func(i int, c *Component) { passes[i], errs[i] = test(c) })
	var kept []*Component
	for i, c := range components {
		if passes[i] || errs[i] != nil && s.undecided(ctx, c, errs[i], term) {
			kept = append(kept, c)
		}
	}
	return kept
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

// moduleFiles lists the code of a unit's local module, which the unit reads as well.
func moduleFiles(ctx context.Context, c *Component) (found []string) {
	if !isUnit(c) {
		return nil
	}
	dir, _ := localModule(ctx, c.Unit) // Reads reports a source that cannot be evaluated
	if dir == "" {
		return nil
	}
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && IsToolDir(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && (module.IsConfig(entry.Name(), true) || filepath.Ext(path) == ".hcl"):
			found = append(found, path)
		}
		return nil
	})
	return found
}

// matchPath reads a relative pattern from the start directory and, where names start at the repository's root, from there.
func (s *search) matchPath(glob Glob, path string) bool {
	path = s.unresolve(path)
	return glob.MatchPath(s.Dir, path) || s.base != s.Dir && glob.MatchPath(s.base, path)
}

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
		selected = s.keepMatching(ctx, Term{}, all, s.inAnyOf(rules.Include))
		if !s.Aliases.StrictInclude {
			selected = s.withLegacyDependencies(ctx, all, selected)
		}
	}
	if len(rules.Including) > 0 {
		selected = s.keepMatching(ctx, Term{}, selected, func(c *Component) (bool, error) {
			if c.Unit == nil {
				return false, c.err
			}
			includes, err := c.Unit.Includes(ctx)
			files := slices.Collect(maps.Values(includes))
			return slices.ContainsFunc(files, func(file string) bool { return s.matchAny(rules.Including, file) }), err
		})
	}
	spared := func(components []*Component) []*Component {
		return subtract(components, s.keepMatching(ctx, Term{Negated: true}, components, s.inAnyOf(rules.Exclude)))
	}
	selected = spared(selected)
	if s.Confirm == nil || s.assume != notMatching || s.Aliases.IncludeExternal || s.Aliases.StrictInclude {
		return selected, nil
	}
	external := keep(s.dependencies(ctx, selected, 0), func(c *Component) bool { return c.External })
	return s.offer(ctx, selected, subtract(spared(external), selected))
}

// inAnyOf returns a test of whether a component's directory matches one of the patterns.
func (s *search) inAnyOf(globs []Glob) func(*Component) (bool, error) {
	return func(c *Component) (_ bool, undecided error) {
		for _, glob := range globs {
			matches, err := s.matchComponent(glob, c)
			if matches {
				return true, nil
			}
			undecided = cmp.Or(undecided, err)
		}
		return false, undecided
	}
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
