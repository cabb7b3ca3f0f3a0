package cli

import (
	"cmp"
	"context"
	"slices"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
)

// listingFlags are those that find and list share.
type listingFlags struct {
	format                 string
	show                   report.ListingOptions
	noHidden, withExternal bool
}

func (f *listingFlags) options() []option {
	return []option{
		{name: "dag", value: boolean(&f.show.DAG), usage: "Put dependencies first"},
		{name: "dependencies", value: boolean(&f.show.Dependencies), usage: "Show what each unit depends on"},
		{name: "no-hidden", value: boolean(&f.noHidden), usage: "Leave out hidden directories"},
		{name: "queue-construct-as", aliases: []string{"as"}, value: text(&f.show.As, "COMMAND"),
			usage: "Order and exclude units as a run of this command would"},
		{name: "external", value: boolean(&f.withExternal), hidden: true,
			usage: "Also show dependencies outside the start directory"},
		{name: "hidden", hidden: true, controls: []string{"deprecated-hidden-flag", "deprecated-flags"},
			inert: "hidden directories are searched unless --no-hidden is given"},
	}
}

// listing finds what the flags of a command select.
func (inv *invocation) listing(ctx context.Context, command string, f listingFlags) (report.Listing, error) {
	r := inv.open(command)
	q := r.Query(f.show.Purpose())
	q.NoHidden, q.Explain = f.noHidden, f.show.Why
	q.Aliases.IncludeExternal = q.Aliases.IncludeExternal || f.withExternal
	selection, err := r.Discover(ctx, q)
	if err != nil {
		return report.Listing{}, err
	}
	return report.NewListing(ctx, selection, f.show)
}

func findCommand(inv *invocation) *command {
	var f listingFlags
	return &command{
		name: "find", aliases: []string{"fd"},
		usage: "Print the paths of units and stacks, for programs",
		options: slices.Concat([]option{
			{name: "format", value: choice(&f.format, "text", "json"), usage: "The output's format"},
			{name: "json", aliases: []string{"j"}, value: shorthand(&f.format, "json"), usage: "The same as --format json"},
			{name: "exclude", value: boolean(&f.show.Exclude), usage: "In JSON, show exclude blocks"},
			{name: "include", value: boolean(&f.show.Include), usage: "In JSON, show included files"},
			{name: "reading", value: boolean(&f.show.Reading), usage: "In JSON, show the files that each unit reads"},
			{name: "why", value: boolean(&f.show.Why), usage: "Say which filter, changed file or dependency selected each"},
		}, f.options()),
		shared: inv.readOnlyOptions, ignoresArgs: true,
		action: func(ctx context.Context, _ []string) error {
			inv.needs(f.format == "json", "without --json", "dependencies", "exclude", "include", "reading")
			found, err := inv.listing(ctx, "find", f)
			if err != nil {
				return err
			}
			if f.format == "json" {
				return inv.print(found.JSON())
			}
			if f.show.Why {
				return inv.print(found.Reasons())
			}
			return inv.print(found.Paths())
		},
	}
}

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

// printUnits describes the units that a run would take.
func (inv *invocation) printUnits(ctx context.Context, format func(*discover.Selection) []byte) error {
	r := inv.open("dag")
	selection, err := r.Discover(ctx, r.Query(discover.Running))
	if err != nil {
		return err
	}
	return inv.print(format(selection))
}
