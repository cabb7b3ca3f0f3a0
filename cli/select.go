package cli

import (
	"context"
	"errors"
	"slices"

	"furrow/config"
	"furrow/internal/stack/discover"
)

func (inv *invocation) filterAliases() discover.Aliases {
	f := &inv.filters
	return discover.Aliases{
		IncludeDirs: f.includeDirs, ExcludeDirs: f.excludeDirs, Reading: f.reading,
		IncludeExternal: f.includeExternal, StrictInclude: f.strictInclude, Affected: f.affected,
		FiltersFile: f.filtersFile, NoFiltersFile: f.noFiltersFile, ExcludesFile: f.excludesFile,
		Legacy: inv.legacy,
	}
}

// filterSet is the queries of the flags and of the filter files.
func (inv *invocation) filterSet() (discover.Filters, error) {
	return discover.LoadFilters(inv.dir, inv.filters.queries, inv.filterAliases())
}

func (inv *invocation) walker() discover.Walker {
	return discover.Walker{ConfigName: inv.configName(), Symlinks: slices.Contains(inv.global.activeExperiments(), "symlinks")}
}

// query asks for what the flags select under the start directory.
func (inv *invocation) query(s *services, purpose discover.Purpose) discover.Query {
	walker := inv.walker()
	return discover.Query{
		Dir: inv.dir, ConfigName: walker.ConfigName, Symlinks: walker.Symlinks, Purpose: purpose,
		Filters: inv.filters.queries, Aliases: inv.filterAliases(), AllowDestroy: inv.filters.allowDestroy,
		Env: inv.env, Log: inv.log, Generator: inv.generator(s),
	}
}

// discover answers a query. Its worktrees last until the invocation ends.
func (inv *invocation) discover(ctx context.Context, s *services, q discover.Query) (*discover.Selection, error) {
	selection, err := discover.Select(ctx, s.finder, q)
	if err != nil {
		return nil, err
	}
	inv.onExit(func() {
		if err := selection.Close(); err != nil {
			inv.log.Error(err.Error())
		}
	})
	return selection, nil
}

// selectUnits generates stacks, and then selects the units that --all, --graph and the filters ask to run.
func (inv *invocation) selectUnits(ctx context.Context, s *services) (*discover.Selection, error) {
	q := inv.query(s, discover.Running)
	if inv.queue.noStackGenerate {
		q.Generator = nil
	} else if _, err := inv.generateStacks(ctx, s); err != nil {
		return nil, err
	}
	if inv.queue.graph {
		q.DependentsOf, q.Dir = inv.unitDir(), inv.graphRoot(ctx)
	}
	if inv.console.Interactive() && !inv.filters.excludeExternal && !inv.queue.graph {
		q.Confirm = inv.console.Confirm
	}
	selection, err := inv.discover(ctx, s, q)
	if err != nil || s.finder == s.loader {
		return selection, err
	}
	for _, c := range selection.Selected() { // what runs is evaluated again, with its credentials
		if c.Unit, err = s.loader.Unit(c.Unit.Path); err != nil {
			return nil, err
		}
	}
	return selection, nil
}

func (inv *invocation) graphRoot(ctx context.Context) string {
	if inv.queue.graphRoot != "" {
		return inv.path(inv.queue.graphRoot)
	}
	return discover.Root(ctx, inv.dir, inv.env)
}

// checkSelection looks at the flags of a command for many units.
func (inv *invocation) checkSelection() error {
	if inv.queue.all && inv.queue.graph {
		return errors.New("--all and --graph select different units: give one of them")
	}
	inv.needs(inv.queue.graph, "without --graph", "graph-root")
	return nil
}

// eachUnit visits the unit of a single run, or each selected one in turn, dependencies first. One failure does not
// hide the others, unless --fail-fast is given.
func (inv *invocation) eachUnit(ctx context.Context, s *services, visit func(*config.Unit) error) error {
	units, err := inv.units(ctx, s)
	if err != nil {
		return err
	}
	var errs []error
	for _, u := range units {
		if ctx.Err() != nil {
			return errors.Join(append(errs, context.Cause(ctx))...)
		}
		if err := visit(u); err != nil {
			if errs = append(errs, err); inv.queue.failFast {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func (inv *invocation) units(ctx context.Context, s *services) ([]*config.Unit, error) {
	if !inv.many() {
		inv.explainManyOnly()
		u, err := inv.unit(s)
		return []*config.Unit{u}, err
	}
	if err := inv.checkSelection(); err != nil {
		return nil, err
	}
	selection, err := inv.selectUnits(ctx, s)
	if err != nil {
		return nil, err
	}
	var units []*config.Unit
	for _, c := range selection.Graph.Order(func(c *discover.Component) bool { return c.Selected && !c.Removed }) {
		units = append(units, c.Unit)
	}
	return units, nil
}

// selectedFiles lists the unit and stack files that the filters select. It evaluates only what the filters need.
func (inv *invocation) selectedFiles(ctx context.Context, s *services) ([]string, error) {
	selection, err := inv.discover(ctx, s, inv.query(s, discover.Naming))
	if err != nil {
		return nil, err
	}
	var files []string
	for _, c := range selection.Selected() {
		if !c.Removed {
			files = append(files, c.File())
		}
	}
	return files, nil
}

// dependents lists the directories of the units in the repository that depend on unit, directly or not.
func (inv *invocation) dependents(ctx context.Context, s *services, unit *config.Unit) ([]string, error) {
	return discover.Dependents(ctx, s.finder, discover.RootOf(ctx, unit, inv.env), unit.Dir)
}
