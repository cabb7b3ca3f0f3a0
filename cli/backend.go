package cli

import (
	"context"
	"slices"
)

func backendCommand(inv *invocation) *command {
	var force, wholeBucket bool
	shared := slices.Concat(inv.unitOptions(), inv.backend.options())
	many := slices.Concat(only(inv.queue.options(), "all", "fail-fast"), inv.filters.options())
	forced := []option{{name: "force", value: boolean(&force), usage: "Go on even if the bucket keeps no old versions"}}
	return &command{
		name: "backend", usage: "Create, move and delete remote state",
		subcommands: []*command{{
			name: "bootstrap", usage: "Create the state bucket and lock table",
			options: slices.Concat(many, shared),
			action:  func(ctx context.Context, _ []string) error { return errNotWired },
		}, {
			name: "delete", usage: "Delete a unit's state",
			options: slices.Concat(forced, []option{
				{name: "bucket", value: boolean(&wholeBucket), hidden: true, usage: "Delete the whole bucket"},
			}, many, shared),
			action: func(ctx context.Context, _ []string) error { return errNotWired },
		}, {
			name: "migrate", args: "FROM TO", usage: "Move the state of one unit to another",
			options: slices.Concat(forced, shared),
			action:  func(ctx context.Context, args []string) error { return errNotWired },
		}},
	}
}
