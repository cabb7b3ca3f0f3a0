package cli

import (
	"context"

	"furrow/config"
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
}

func (f *filterFlags) options() []option {
	return under("Filters", []option{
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

// selectedUnits lists the units that --all, --graph and the filters select, dependencies first.
func (inv *invocation) selectedUnits(ctx context.Context, s *services) ([]*config.Unit, error) {
	return nil, errNotWired
}

// dependents lists the directories of the units in the repository that depend on unit, directly or not.
func (inv *invocation) dependents(ctx context.Context, s *services, unit *config.Unit) ([]string, error) {
	return nil, errNotWired
}
