package cli

import (
	"context"
	"slices"
)

func listCommand(inv *invocation) *command {
	var f listingFlags
	return &command{
		name: "list", aliases: []string{"ls"},
		usage: "Show units and stacks, for people",
		options: slices.Concat(withEnvPrefix("TG_LIST_", append([]option{
			{name: "format", value: choice(&f.format, "text", "tree", "long", "dot"), usage: "The output's format"},
			{name: "long", aliases: []string{"l"}, value: shorthand(&f.format, "long"), usage: "The same as --format long"},
			{name: "tree", aliases: []string{"T"}, value: shorthand(&f.format, "tree"), usage: "The same as --format tree"},
		}, f.options()...)...), inv.readOnlyOptions()),
		action: func(ctx context.Context, _ []string) error { return errNotWired },
	}
}
