package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"furrow/config"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
)

// Unit returns the unit of a single run.
func (r *Repository) Unit() (*config.Unit, error) {
	u, err := r.Loader.Unit(r.Settings.Config.Path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: start in a unit's folder, or use run --all for the units below this one", err)
	}
	return u, err
}

// Query asks for what the settings select under the start directory.
func (r *Repository) Query(purpose discover.Purpose) discover.Query {
	s, walker := &r.Settings, r.Settings.walker()
	return discover.Query{
		Dir: s.Unit.StartDir, ConfigName: walker.ConfigName, Symlinks: walker.Symlinks, Purpose: purpose, Args: r.args,
		Filters: s.Select.Filters, Aliases: s.Select.Aliases, AllowDestroy: s.Select.AllowDestroy,
		Env: s.Env, Log: r.console.Log, Generator: r.Generator(),
	}
}

// Discover answers a query. The worktrees of a git filter last until the repository is closed.
func (r *Repository) Discover(ctx context.Context, q discover.Query) (*discover.Selection, error) {
	selection, err := discover.Select(ctx, r.finder, q)
	if err == nil {
		r.selections = append(r.selections, selection)
	}
	return selection, err
}

// selectUnits generates stacks, and then selects the units that a run of many takes. destroys says that the run
// destroys them even if its command line does not.
func (r *Repository) selectUnits(ctx context.Context, destroys bool) (*discover.Selection, error) {
	s, q := &r.Settings, r.Query(discover.Running)
	if destroys {
		q.Args = q.Args.With("-destroy")
	}
	if s.Select.NoGenerate {
		q.Generator = nil
	} else if _, err := r.GenerateStacks(ctx); err != nil {
		return nil, err
	}
	if s.Select.Graph {
		if q.DependentsOf, q.Dir = s.unitDir(), s.Select.GraphRoot; q.Dir == "" {
			q.Dir = discover.Root(ctx, s.Unit.StartDir, s.Env)
		}
	} else if r.console.Interactive() && !s.Select.NoExternal {
		q.Confirm = r.console.Confirm
	}
	selection, err := r.Discover(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, c := range selection.Selected() { // what runs is evaluated again, with its credentials
		if r.finder == r.Loader {
			break
		}
		if c.Unit, err = r.Loader.Unit(c.Unit.Path); err != nil {
			return nil, err
		}
	}
	if err := r.checkRenames(ctx, selection); err != nil {
		return nil, err
	}
	if err := r.checkWorktrees(ctx, selection); err != nil {
		return nil, err
	}
	return selection, r.spareSharedStates(ctx, selection)
}

// EachUnit visits the unit of a single run, or each selected one in turn, dependencies first. One failure does not
// hide the others, unless the policy is to fail fast.
func (r *Repository) EachUnit(ctx context.Context, visit func(*config.Unit) error) error {
	if !r.Settings.Select.Many {
		u, err := r.Unit()
		if err != nil {
			return err
		}
		return visit(u)
	}
	selection, err := r.selectUnits(ctx, false)
	if err != nil {
		return err
	}
	var errs []error
	for _, c := range selection.Graph.Order(func(c *discover.Component) bool { return c.Selected && !c.Removed }) {
		if ctx.Err() != nil {
			return errors.Join(append(errs, context.Cause(ctx))...)
		}
		if err := visit(c.Unit); err != nil {
			if errs = append(errs, err); r.Settings.Run.Policy.FailFast {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// SelectedFiles lists the unit and stack files that the filters select. It evaluates only what the filters need.
func (r *Repository) SelectedFiles(ctx context.Context) (files []string, _ error) {
	selection, err := r.Discover(ctx, r.Query(discover.Naming))
	if err != nil {
		return nil, err
	}
	for _, c := range selection.Selected() {
		if !c.Removed {
			files = append(files, c.File())
		}
	}
	return files, nil
}

// Dependents lists the directories of the units in the whole repository that depend on u, directly or not.
func (r *Repository) Dependents(ctx context.Context, u *config.Unit) ([]string, error) {
	return discover.Dependents(ctx, r.finder, r.RootOf(ctx, u), u.Dir, false)
}

// possibleDependents is Dependents with the units whose dependencies are not known. It looks in the user's checkout, also
// for a unit that a commit has removed from there.
func (r *Repository) possibleDependents(ctx context.Context, c *discover.Component) ([]string, error) {
	return discover.Dependents(ctx, r.finder, r.rootInCheckout(ctx, c), c.Home(), true)
}

// RootOf returns the folder under which all units lie that may depend on u, or share a bucket with it. That is the start
// directory if it lies higher, unless a command for one unit was only started outside the unit's git repository.
func (r *Repository) RootOf(ctx context.Context, u *config.Unit) string {
	root := discover.RootOf(ctx, u, r.Settings.Env)
	if start := r.Settings.Unit.StartDir; files.Within(start, root) && (r.Settings.Select.Many || !files.Exists(filepath.Join(root, ".git"))) {
		return start
	}
	return root
}

// rootInCheckout is RootOf for a unit that may lie in a worktree.
func (r *Repository) rootInCheckout(ctx context.Context, c *discover.Component) string {
	if c.Worktree() != "" {
		return discover.Root(ctx, r.Settings.Unit.StartDir, r.Settings.Env)
	}
	return r.RootOf(ctx, c.Unit)
}

// Generator writes the units of stack files, whatever the filters.
func (r *Repository) Generator() discover.Generator {
	s := &r.Settings
	return discover.Generator{
		Loader: r.Loader, Fetcher: r.Fetcher, Env: s.Env, Log: r.console.Log, Walker: s.walker(), Boundary: s.Select.Aliases.Boundary,
		SourceMap: s.Unit.Source.Overrides.Map, NoValidate: s.Select.NoValidate, Parallelism: s.Run.Parallelism,
	}
}

// GenerateStacks generates the selected stacks under the start directory, and returns their number.
func (r *Repository) GenerateStacks(ctx context.Context) (_ int, err error) {
	g, dir := r.Generator(), r.Settings.Unit.StartDir
	if g.Filters, err = r.Settings.Filters(); err != nil {
		return 0, err
	}
	if r.Settings.Unit.Source.Update {
		if err := discover.CleanStacks(ctx, dir, r.console.Log); err != nil {
			return 0, err
		}
	}
	return g.Stacks(ctx, dir)
}
