// Package discovery finds units and stacks, applies filters to them and puts them in order.
//
// It evaluates no more than the question needs: a unit that a path or a name rules out is never read,
// unless a selected unit depends on it.
package discover

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// Kind tells units from stacks.
type Kind string

// The kinds of component.
const (
	Unit  Kind = "unit"
	Stack Kind = "stack"
	// Missing is a dependency that has no configuration. Only listings have these, and never select them.
	Missing Kind = "missing"
)

// A Component is a directory with a unit's or a stack's configuration.
type Component struct {
	Kind Kind
	Dir  string // absolute; symbolic links are not resolved
	// Name is the path from the start directory, with slashes. Under a git filter it is the path from the
	// repository's root, whichever checkout the component is in.
	Name string
	Unit *config.Unit // nil unless Kind is Unit

	Dependencies []*Component // direct, selected or not

	Selected bool
	External bool   // outside the start directory
	Removed  bool   // a git filter found it deleted, and Dir is in a worktree of the older commit
	Ref      string // the git reference at which a git filter selected it

	tree   *tree
	home   string // Dir, or the place in the user's checkout that corresponds to it
	linked bool   // Dependencies is set
	err    error  // why Dependencies could not be read

	onlyJSON bool // see Folder

	formerUsers []string // of a removed unit: the homes of those that depended on it
}

// File returns the path of the component's configuration.
func (c *Component) File() string {
	if c.Unit != nil {
		return c.Unit.Path
	}
	return filepath.Join(c.Dir, config.StackFile)
}

// Names lists the names of components.
func Names(components []*Component) []string {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = c.Name
	}
	return names
}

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

	Filters []string
	Aliases Aliases
	// DependentsOf is the directory of a unit. It narrows the selection to that unit and its dependents, for --graph.
	DependentsOf string

	NoHidden     bool // skip hidden directories, except generated stacks
	Symlinks     bool // follow links to directories
	AllowDestroy bool // removed units will be run, so their state must be within reach

	Env proc.Env
	Log *slog.Logger // may be nil
	// StackGenerator lets git filters compare generated units. When nil they do not.
	Generator StackGenerator
	// Confirm is asked about each external dependency under Aliases.Legacy. When nil they are left out.
	Confirm func(ctx context.Context, question string) (bool, error)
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

// Select answers a query. A dependency cycle is a *graph.CycleError.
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

// PathName spells the path of a file as the names of components are spelled.
func (s *Selection) PathName(path string) string {
	return files.Relative(s.search.base, s.search.repo.home(path))
}

// Reading returns the files that a component includes or reads, sorted. After an error it returns those that it found.
func (s *Selection) Reading(ctx context.Context, c *Component) ([]string, error) {
	return s.search.reading(ctx, c)
}

// Warn reports that a component cannot be evaluated, unless that has been said.
func (s *Selection) Warn(ctx context.Context, c *Component, err error) { s.search.warn(ctx, c, err) }

// Close removes the worktrees of git filters. One in which state was written is kept, and named in the error.
func (s *Selection) Close() error { return s.search.repo.close() }

// Dependents returns the directories of the units under root that depend, directly or not, on the one in unitDir.
// Units that cannot be evaluated are passed over.
func Dependents(ctx context.Context, loader *config.Loader, root, unitDir string) ([]string, error) {
	s := newSearch(loader, Query{Dir: root, Purpose: Listing})
	all, err := s.scan(ctx, s.checkout, s.Dir)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, c := range s.dependents(ctx, all, []*Component{s.locate(unitDir)}, 0) {
		dirs = append(dirs, c.Dir)
	}
	slices.Sort(dirs)
	return dirs, context.Cause(ctx)
}
