package cli

import (
	"context"
	"slices"
)

// listingFlags are those that find and list share.
type listingFlags struct {
	format, as             string
	dag, dependencies      bool
	noHidden, withExternal bool
}

func (f *listingFlags) options() []option {
	return []option{
		{name: "dag", value: boolean(&f.dag), usage: "Put dependencies first"},
		{name: "dependencies", value: boolean(&f.dependencies), usage: "Show what each unit depends on"},
		{name: "no-hidden", value: boolean(&f.noHidden), usage: "Leave out hidden directories"},
		{name: "queue-construct-as", aliases: []string{"as"}, value: text(&f.as, "COMMAND"),
			usage: "Order and exclude units as a run of this command would"},
		{name: "external", value: boolean(&f.withExternal), hidden: true,
			usage: "Also show dependencies outside the start directory"},
		{name: "hidden", hidden: true, controls: []string{"deprecated-hidden-flag", "deprecated-flags"},
			inert: "hidden directories are searched unless --no-hidden is given"},
	}
}

func findCommand(inv *invocation) *command {
	var f listingFlags
	var exclude, include, reading bool
	return &command{
		name: "find", aliases: []string{"fd"},
		usage: "Print the paths of units and stacks, for programs",
		options: slices.Concat([]option{
			{name: "format", value: choice(&f.format, "text", "json"), usage: "The output's format"},
			{name: "json", aliases: []string{"j"}, value: shorthand(&f.format, "json"), usage: "The same as --format json"},
			{name: "exclude", value: boolean(&exclude), usage: "In JSON, show exclude blocks"},
			{name: "include", value: boolean(&include), usage: "In JSON, show included files"},
			{name: "reading", value: boolean(&reading), usage: "In JSON, show the files that each unit reads"},
		}, f.options(), inv.readOnlyOptions()),
		action: func(ctx context.Context, _ []string) error { return errNotWired },
	}
}
