package cli

// queueFlags say how many units are run.
type queueFlags struct {
	all, graph      bool
	graphRoot       string
	parallelism     int // 0: what suits the machine
	noStackGenerate bool

	failFast, ignoreErrors, ignoreOrder bool

	outDir, jsonOutDir     string
	upstream               string // empty: planned
	failOnDeferred, review bool
	planSummary            string
	allow                  []string

	reportFile, reportFormat, reportSchemaFile string
	summaryDisable, summaryPerUnit, fullOutput bool
}

func (f *queueFlags) options() []option {
	return missedIfIdle(under(manyGroup, []option{
		{name: "all", aliases: []string{"a"}, value: boolean(&f.all),
			usage: "Take every unit under the start directory, in dependency order"},
		{name: "graph", value: boolean(&f.graph),
			usage: "Take this unit and all that depend on it"},
		{name: "graph-root", old: "graph-root", value: text(&f.graphRoot, "DIR"),
			usage: "Where --graph looks for dependents. The default is the root of the git repository"},
		{name: "parallelism", old: "parallelism", value: positive(&f.parallelism, "N"),
			usage: "Run at most this many units at once. The default suits the machine"},
		{name: "fail-fast", value: boolean(&f.failFast),
			usage: "Start nothing more after a failure"},
		{name: "queue-ignore-errors", old: "ignore-dependency-errors", value: boolean(&f.ignoreErrors),
			usage: "Run a unit even if one that it waits for failed"},
		{name: "queue-ignore-dag-order", old: "ignore-dependency-order", value: boolean(&f.ignoreOrder),
			usage: "Do not wait for dependencies"},
		{name: "no-stack-generate", value: boolean(&f.noStackGenerate),
			usage: "Do not generate the units of stack files first"},
		{name: "out-dir", old: "out-dir", value: text(&f.outDir, "DIR"),
			usage: "Save plans here, or apply the ones that are saved here"},
		{name: "json-out-dir", old: "json-out-dir", value: text(&f.jsonOutDir, "DIR"),
			usage: "Save plans here as JSON"},
		{name: "upstream", value: choice(&f.upstream, "planned", "state"),
			usage: "Which outputs of its dependencies a unit is planned with. The default is planned"},
		{name: "fail-on-deferred", value: boolean(&f.failOnDeferred),
			usage: "Fail if some work cannot be planned until its dependencies are applied"},
		{name: "review", value: boolean(&f.review),
			usage: "With apply or destroy: plan the unit or the whole stack, ask once, and apply only what was shown"},
		{name: "allow", env: noEnv, value: list(&f.allow, "RULE"),
			usage: "Let this run break the rule of that name in furrow.hcl"},
		{name: "plan-summary", value: text(&f.planSummary, "FILE"),
			usage: "Write the summary of a plan to a .json or .md file"},
		{name: "report-file", value: text(&f.reportFile, "FILE"),
			usage: "Write how each unit ended to this file"},
		{name: "report-format", value: choice(&f.reportFormat, "csv", "json"),
			usage: "The report's format. The default goes by its extension, else csv"},
		{name: "report-schema-file", value: text(&f.reportSchemaFile, "FILE"),
			usage: "Write the report's JSON Schema to this file"},
		{name: "full-output", value: boolean(&f.fullOutput),
			usage: "On a terminal, also show init, refreshing and the units without changes"},
		{name: "summary-disable", value: boolean(&f.summaryDisable),
			usage: "Print no summary at the end"},
		{name: "summary-per-unit", value: boolean(&f.summaryPerUnit),
			usage: "List each unit and its time in the summary"},
	}...), "all", "parallelism", "fail-fast", "queue-ignore-errors", "queue-ignore-dag-order", "no-stack-generate", "full-output", "summary-disable", "summary-per-unit")
}

// filterFlags choose among the units under the start directory.
type filterFlags struct {
	queries                           []string
	affected, allowDestroy            bool
	filtersFile, excludesFile         string
	boundary                          string
	noFiltersFile                     bool
	includeDirs, excludeDirs, reading []string
	includeExternal, excludeExternal  bool
	strictInclude                     bool

	noStackValidate bool // only the stack commands take it
}

func (f *filterFlags) options() []option {
	return missedIfIdle(under(filterGroup, []option{
		{name: "filter", value: list(&f.queries, "QUERY"),
			usage: "Select the units that match. Implies --all"},
		{name: "filter-affected", value: boolean(&f.affected),
			usage: "Select the units that differ from the default branch. Implies --all"},
		{name: "filter-allow-destroy", value: boolean(&f.allowDestroy),
			usage: "Destroy the units that a git filter finds removed"},
		{name: "discovery-boundary", value: text(&f.boundary, "DIR"),
			usage: "Keep the dependents and dependencies that filters add, and the stacks that are generated, within this directory"},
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
	}...), "discovery-boundary", "no-filters-file", "queue-exclude-external", "queue-strict-include")
}
