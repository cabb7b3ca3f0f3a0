package cli

import (
	"context"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
)

func dagCommand(inv *invocation) *command {
	return &command{
		name: "dag", usage: "Show the dependency graph",
		subcommands: []*command{{
			name: "graph", usage: "Print the dependency graph in Graphviz's DOT language",
			shared: inv.readOnlyOptions, ignoresArgs: true,
			action: func(ctx context.Context, _ []string) error {
				found, err := inv.listing(ctx, "dag", listingFlags{show: report.ListingOptions{Dependencies: true}})
				if err != nil {
					return err
				}
				return inv.print(found.Dot())
			},
		}},
	}
}

// printGraph serves 0.67's graph-dependencies.
func (inv *invocation) printGraph(ctx context.Context) error {
	return inv.printUnits(ctx, report.LegacyDot)
}

// printGroups serves 0.67's output-module-groups.
func (inv *invocation) printGroups(ctx context.Context, destroy bool) error {
	return inv.printUnits(ctx, func(selection *discover.Selection) []byte { return report.Groups(selection, destroy) })
}

// printUnits describes the units that a run would take.
func (inv *invocation) printUnits(ctx context.Context, format func(*discover.Selection) []byte) error {
	r := inv.open("dag")
	selection, err := r.Discover(ctx, r.Query(discover.Running))
	if err != nil {
		return err
	}
	return inv.print(format(selection))
}
