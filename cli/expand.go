package cli

import (
	"context"
	"slices"
)

func expandCommand(inv *invocation) *command {
	var stdout, check bool
	options := slices.Concat([]option{
		{name: "stdout", env: noEnv, value: boolean(&stdout), usage: "Print the result instead of writing it"},
		{name: "check", env: noEnv, value: boolean(&check), usage: "Write nothing; exit 1 with a diff if the files are out of date"},
	}, inv.unitOptions())
	if inv.env["TG_CTX_HOOK_NAME"] != "" {
		// A hook inherits variables that were meant for the wrapper, and that name paths from another directory.
		options = append(options, only(inv.global.options(), "working-dir")...)
		for i := range options {
			if options[i].name == "working-dir" || options[i].name == "config" {
				options[i].env = noEnv
			}
		}
	}
	return &command{
		name: "expand", args: "[DIR] [-var NAME=VALUE] [-var-file FILE]",
		usage:   "Render the *.furrow.hcl templates of a module or a unit",
		options: options, forwards: true,
		action: func(ctx context.Context, args []string) error { return errNotWired },
	}
}
