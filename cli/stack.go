package cli

import (
	"context"
	"slices"
)

func stackCommand(inv *invocation) *command {
	var noValidate bool
	var format string
	shared := append([]option{
		{name: "no-stack-validate", value: boolean(&noValidate), hidden: true,
			usage: "Do not insist that what is generated is a unit or a stack"},
	}, inv.runOptions()...)
	return &command{
		name: "stack", usage: "Work with the units that terragrunt.stack.hcl describes",
		subcommands: []*command{{
			name: "generate", usage: "Write the units of stack files", options: shared,
			action: func(ctx context.Context, _ []string) error { return errNotWired },
		}, {
			name: "run", args: engineArgsUsage, usage: "Generate, then run an engine command in every unit",
			options: shared, forwards: true,
			action: func(ctx context.Context, args []string) error {
				inv.queue.all = true
				return inv.runEngine(ctx, args)
			},
		}, {
			name: "output", args: "[ADDRESS]", usage: "Print the outputs of a stack's units",
			options: slices.Concat([]option{
				{name: "format", value: choice(&format, "hcl", "json", "raw"), usage: "The output's format"},
				{name: "json", env: noEnv, value: shorthand(&format, "json"), usage: "The same as --format json"},
				{name: "raw", env: noEnv, value: shorthand(&format, "raw"), usage: "The same as --format raw"},
			}, shared),
			action: func(ctx context.Context, args []string) error { return errNotWired },
		}, {
			name: "clean", usage: "Delete generated units",
			action: func(ctx context.Context, _ []string) error { return errNotWired },
		}},
	}
}
