package cli

import (
	"cmp"
	"context"

	"furrow/internal/stack/report"
)

// defaultWidth is assumed where stdout is not a terminal.
const defaultWidth = 80

func listCommand(inv *invocation) *command {
	var f listingFlags
	return &command{
		name: "list", aliases: []string{"ls"},
		usage: "Show units and stacks, for people",
		options: withEnvPrefix("TG_LIST_", append([]option{
			{name: "format", value: choice(&f.format, "text", "tree", "long", "dot"), usage: "The output's format"},
			{name: "long", aliases: []string{"l"}, value: shorthand(&f.format, "long"), usage: "The same as --format long"},
			{name: "tree", aliases: []string{"T"}, value: shorthand(&f.format, "tree"), usage: "The same as --format tree"},
		}, f.options()...)...),
		shared: inv.readOnlyOptions, ignoresArgs: true,
		action: func(ctx context.Context, _ []string) error {
			inv.needs(f.format == "long" || f.format == "dot", "without --long or --format dot", "dependencies")
			found, err := inv.listing(ctx, "list", f)
			if err != nil {
				return err
			}
			style := report.ListingStyle{Width: cmp.Or(inv.console.Width(), defaultWidth), Color: inv.console.Color()}
			switch f.format {
			case "tree":
				return inv.print(found.Tree(style))
			case "long":
				return inv.print(found.Long(style))
			case "dot":
				return inv.print(found.Dot())
			}
			return inv.print(found.Columns(style))
		},
	}
}
