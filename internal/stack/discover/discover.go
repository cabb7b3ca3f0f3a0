// Package discover finds units and stacks, applies filters to them and puts them in order. It also generates the units
// that stack files declare.
//
// It evaluates no more than the question needs: a unit that a path or a name rules out is never read,
// unless a selected unit depends on it.
package discover

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// Purpose says what a selection is for, and so how much has to be evaluated.
type Purpose int

const (
	// Running selects units only, and fails if the dependencies of one cannot be read.
	Running Purpose = iota
	// Listing selects stacks too, and only warns of a unit that cannot be evaluated.
	Listing
	// Naming is Listing without order: Dependencies may be left unread.
	Naming
)

// A StackGenerator generates the stack whose file is in dir, with the stacks nested in it.
type StackGenerator interface {
	Stack(ctx context.Context, dir string) error
}

// A Query says which components a command is about.
type Query struct {
	Dir        string // the start directory; absolute
	ConfigName string // the base name of --config, which is preferred to the default names
	Purpose    Purpose
	// Args is the command of a run. One that changes infrastructure or state is refused unless it is certain which units
	// it concerns, and in which order.
	Args engine.Args

	Filters []string
	Aliases Aliases
	// DependentsOf is the directory of a unit. It narrows the selection to that unit and its dependents, for --graph.
	DependentsOf string

	NoHidden     bool // skip hidden directories, except generated stacks
	Symlinks     bool // follow links to directories
	AllowDestroy bool // removed units will be run
	Explain      bool // Selection.Why will be asked

	Env proc.Env
	Log *slog.Logger // may be nil
	// Generator lets git filters compare generated units. When nil they do not.
	Generator StackGenerator
	// Confirm is asked about each external dependency under Aliases.Legacy. When nil they are left out.
	Confirm func(ctx context.Context, question string) (bool, error)
}

// changes reports whether the query is for a command that changes infrastructure or state.
func (q Query) changes() bool {
	return q.Purpose == Running && (q.Args.Is(engine.Applies) || q.Args.Is(engine.EditsState) || q.Args.Command() == "backend")
}

// A Selection is the answer to a query. Close it once its units have run.
type Selection struct {
	// Components are the selected ones and all that they depend on, sorted by name.
	Components []*Component
	// Graph holds Components in the order of an apply. Its edges are their Dependencies, except that a removed
	// unit, being destroyed, waits for the units that used to depend on it.
	Graph *graph.DAG[*Component]

	search *search
}

// Select answers a query. For a run, a dependency cycle is a *graph.CycleError.
func Select(ctx context.Context, loader *config.Loader, q Query) (*Selection, error) {
	s := newSearch(loader, q)
	selection, err := s.run(ctx)
	if err == nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.repo.close())
	}
	return selection, nil
}

// Selected returns the selected components, sorted by name.
func (s *Selection) Selected() []*Component {
	return slices.DeleteFunc(slices.Clone(s.Components), func(c *Component) bool { return !c.Selected })
}

// Removed returns the units that the query has met and that are no longer in the configuration, selected or not.
func (s *Selection) Removed() []*Component {
	return distinct(slices.Concat(keep(s.Components, func(c *Component) bool { return c.Removed }), s.search.setAside))
}

// Remaining returns the units of the whole repository that stay: those at the end of each git range, and those in the
// checkout that no range is about to remove. Generated units that no stack declares are not among them.
func (s *Selection) Remaining(ctx context.Context) (all []*Component, _ error) {
	own, err := s.search.everything(ctx, s.search.checkout)
	for _, change := range s.search.ranges {
		all = append(all, change.all...)
		own = subtract(own, keep(change.all, func(c *Component) bool { return !c.Removed || !change.isPast }))
	}
	all = append(all, own...)
	s.search.markUndeclared(ctx, all)
	slices.SortStableFunc(all, func(a, b *Component) int { return cmp.Compare(a.Name, b.Name) })
	return keep(all, func(c *Component) bool { return isUnit(c) && !c.Removed && !c.undeclared }), err
}

// PathName spells the path of a file as the names of components are spelled.
func (s *Selection) PathName(path string) string { return s.search.pathName(path) }

func (s *search) pathName(path string) string { return files.Relative(s.base, s.repo.home(path)) }

// Reading returns the files that a component includes or reads, sorted. Since Terragrunt 1.1 those of a unit's local
// module are among them. After an error it returns those that it found.
func (s *Selection) Reading(ctx context.Context, c *Component) ([]string, error) {
	found, err := s.search.reading(ctx, c)
	if isUnit(c) && c.Unit.Release(ctx).AtLeast("1.1") {
		found = slices.Compact(slices.Sorted(slices.Values(slices.Concat(found, moduleFiles(ctx, c)))))
	}
	return found, err
}

// Warn reports that a component cannot be evaluated, unless that has been said.
func (s *Selection) Warn(ctx context.Context, c *Component, err error) { s.search.warn(ctx, c, err) }

// Close removes the worktrees of git filters. One in which state was written is kept, and named in the error.
func (s *Selection) Close() error { return s.search.repo.close() }

// Dependents returns the directories of the units under root that depend on the unit in unitDir, directly or not.
// It includes the units whose dependencies cannot be read or lead nowhere, if uncertain is set, since they may too.
func Dependents(ctx context.Context, loader *config.Loader, root, unitDir string, uncertain bool) ([]string, error) {
	s := newSearch(loader, Query{Dir: root, Purpose: Listing})
	all, err := s.scan(ctx, s.checkout, s.Dir)
	if err != nil {
		return nil, err
	}
	target := s.locate(unitDir)
	if uncertain {
		s.assume = matching
	}
	var dirs []string
	for _, c := range s.dependents(ctx, all, []*Component{target}, Term{}) {
		if c != target {
			dirs = append(dirs, c.Dir)
		}
	}
	slices.Sort(dirs)
	return dirs, context.Cause(ctx)
}
