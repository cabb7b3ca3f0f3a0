package cli

import (
	"context"
	"slices"

	"furrow/config"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/filter"
)

// filterFlags choose among the units under the start directory.
type filterFlags struct {
	queries                           []string
	affected, allowDestroy            bool
	filtersFile, excludesFile         string
	noFiltersFile                     bool
	includeDirs, excludeDirs, reading []string
	includeExternal, excludeExternal  bool
	strictInclude                     bool

	noStackValidate bool // only the stack commands take it
}

func (f *filterFlags) options() []option {
	return under(filterGroup, []option{
		{name: "filter", value: list(&f.queries, "QUERY"),
			usage: "Select the units that match. Implies --all"},
		{name: "filter-affected", value: boolean(&f.affected),
			usage: "Select the units that differ from the default branch. Implies --all"},
		{name: "filter-allow-destroy", value: boolean(&f.allowDestroy),
			usage: "Destroy the units that a git filter finds removed"},
		{name: "filters-file", value: text(&f.filtersFile, "FILE"),
			usage: "Read filters from this file, in place of .terragrunt-filters"},
		{name: "no-filters-file", value: boolean(&f.noFiltersFile),
			usage: "Do not read .terragrunt-filters"},

		{name: "queue-include-dir", old: "include-dir", value: list(&f.includeDirs, "GLOB"), hidden: true,
			usage: "The same as --filter '{GLOB}'. The 0.67 interface adds dependencies"},
		{name: "queue-exclude-dir", old: "exclude-dir", value: list(&f.excludeDirs, "GLOB"), hidden: true,
			usage: "The same as --filter '!{GLOB}'"},
		{name: "queue-excludes-file", old: "excludes-file", value: text(&f.excludesFile, "FILE"), hidden: true,
			usage: "Read paths to leave out from this file, in place of .terragrunt-excludes"},
		{name: "queue-include-units-reading", old: "queue-include-units-reading", value: list(&f.reading, "FILE"), hidden: true,
			usage: "The same as --filter reading=FILE"},
		{name: "units-that-include", old: "modules-that-include", value: list(&f.reading, "FILE"), hidden: true,
			controls: []string{"units-that-include", "deprecated-flags"}, usage: "The same as --filter reading=FILE"},
		{name: "queue-include-external", old: "include-external-dependencies", value: boolean(&f.includeExternal), hidden: true,
			usage: "Also select dependencies outside the start directory"},
		{name: "queue-exclude-external", old: "ignore-external-dependencies", value: boolean(&f.excludeExternal), hidden: true,
			controls: []string{"queue-exclude-external", "deprecated-flags"},
			usage:    "Do not ask about dependencies outside the start directory, as the 0.67 interface otherwise does"},
		{name: "queue-strict-include", old: "strict-include", value: boolean(&f.strictInclude), hidden: true,
			controls: []string{"queue-strict-include", "deprecated-flags"},
			usage:    "Do not add the dependencies of included directories, as the 0.67 interface otherwise does"},
	}...)
}

func (inv *invocation) filterAliases() filter.Aliases {
	f := &inv.filters
	return filter.Aliases{
		IncludeDirs: f.includeDirs, ExcludeDirs: f.excludeDirs, Reading: f.reading,
		IncludeExternal: f.includeExternal, StrictInclude: f.strictInclude, Affected: f.affected,
		FiltersFile: f.filtersFile, NoFiltersFile: f.noFiltersFile, ExcludesFile: f.excludesFile,
		Legacy: inv.legacy,
	}
}

// filterSet is the queries of the flags and of the filter files.
func (inv *invocation) filterSet() (filter.Set, error) {
	return filter.Load(inv.dir, inv.filters.queries, inv.filterAliases())
}

func (inv *invocation) walker() discovery.Walker {
	return discovery.Walker{ConfigName: inv.configName(), Symlinks: slices.Contains(inv.experiments(), "symlinks")}
}

// query asks for what the flags select under the start directory.
func (inv *invocation) query(s *services, purpose discovery.Purpose) discovery.Query {
	walker := inv.walker()
	return discovery.Query{
		Dir: inv.dir, ConfigName: walker.ConfigName, Symlinks: walker.Symlinks, Purpose: purpose,
		Filters: inv.filters.queries, Aliases: inv.filterAliases(), AllowDestroy: inv.filters.allowDestroy,
		Env: inv.env, Log: inv.log, Generator: inv.generator(s),
	}
}

// discover answers a query. Its worktrees last until the invocation ends.
func (inv *invocation) discover(ctx context.Context, s *services, q discovery.Query) (*discovery.Selection, error) {
	selection, err := discovery.Select(ctx, s.finder, q)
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
func (inv *invocation) selectUnits(ctx context.Context, s *services) (*discovery.Selection, error) {
	if !inv.queue.noStackGenerate {
		if _, err := inv.generateStacks(ctx, s); err != nil {
			return nil, err
		}
	}
	q := inv.query(s, discovery.Running)
	if inv.queue.noStackGenerate {
		q.Generator = nil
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
	return discovery.Root(ctx, inv.dir, inv.env)
}

// selectedUnits lists the units that --all, --graph and the filters select, dependencies first.
func (inv *invocation) selectedUnits(ctx context.Context, s *services) ([]*config.Unit, error) {
	selection, err := inv.selectUnits(ctx, s)
	if err != nil {
		return nil, err
	}
	var units []*config.Unit
	for _, c := range selection.Graph.Order(func(c *discovery.Component) bool { return c.Selected && !c.Removed }) {
		units = append(units, c.Unit)
	}
	return units, nil
}

// selectedFiles lists the unit and stack files that the filters select. It evaluates only what the filters need.
func (inv *invocation) selectedFiles(ctx context.Context, s *services) ([]string, error) {
	selection, err := inv.discover(ctx, s, inv.query(s, discovery.Naming))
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
	return discovery.Dependents(ctx, s.finder, discovery.RootOf(ctx, unit, inv.env), unit.Dir)
}
