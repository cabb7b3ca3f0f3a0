package cli

import (
	"context"
	"slices"

	"furrow/internal/stack"
)

func driftCommand(inv *invocation) *command {
	var orphans bool
	return &command{
		name: "drift", usage: "Find what was changed outside the code, and code that is not applied",
		details: `  furrow drift
  furrow drift --filter 'prod/**' --orphans --plan-summary drift.md

It plans the units under the start directory, and neither locks nor writes their states.
The exit code is 0 if an apply would change nothing, 2 if it would or a state is orphaned, and 1 for a failure.`,
		options: withEnvPrefix("TG_DRIFT_", option{
			name: "orphans", value: boolean(&orphans),
			usage: "Also list the states with resources, in the units' buckets, containers or folders, that no unit uses",
		}),
		shared: func() []option {
			return slices.Concat(
				inv.config.options(), inv.source.options(),
				only(inv.run.options(), "tf-path", "no-auto-init", "no-auto-retry", "tf-forward-stdout", "version-manager-file-name",
					"no-dependency-fetch-output-from-state", "no-hooks"),
				only(inv.queue.options(), "all", "graph", "graph-root", "parallelism", "fail-fast", "no-stack-generate", "plan-summary",
					"report-file", "report-format", "report-schema-file", "full-output", "summary-disable", "summary-per-unit"),
				slices.DeleteFunc(inv.filters.options(), func(o option) bool { return o.name == "filter-allow-destroy" }),
				inv.credentials.options(), inv.providers.options(),
			)
		},
		action: func(ctx context.Context, _ []string) error {
			inv.queue.all = inv.queue.all || !inv.queue.graph
			if err := inv.checkSelection(); err != nil {
				return err
			}
			inv.needs(inv.queue.reportFile != "", "without --report-file", "report-format")
			return inv.exit(stack.Drift{Settings: inv.settings(), Console: inv.console, Orphans: orphans, NoColor: inv.noColor()}.Run(ctx))
		},
	}
}
