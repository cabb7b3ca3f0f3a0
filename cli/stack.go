package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/stack/discover"
)

func stackCommand(inv *invocation) *command {
	var format string
	noValidate := []option{{name: "no-stack-validate", value: boolean(&inv.filters.noStackValidate), hidden: true,
		usage: "Do not insist that what is generated is a unit or a stack"}}
	shared := func() []option {
		return slices.Concat(only(inv.queue.options(), "parallelism"), inv.unitOptions(), inv.filters.options(), inv.ignoredRunOptions())
	}
	return &command{
		name: "stack", usage: "Work with the units that terragrunt.stack.hcl describes",
		subcommands: []*command{{
			name: "generate", usage: "Write the units of stack files", options: noValidate, shared: shared, ignoresArgs: true,
			action: func(ctx context.Context, _ []string) error {
				count, err := inv.open("stack").GenerateStacks(ctx)
				if err == nil && count == 0 {
					inv.log.Warn("Nothing was generated: no stack file is selected under " + inv.dir)
				}
				return err
			},
		}, {
			name: "run", args: engineArgsUsage, usage: "Generate, then run an engine command in every unit",
			options: noValidate, shared: inv.runOptions, forwards: true,
			action: func(ctx context.Context, args []string) error {
				inv.queue.all = true
				return inv.runEngine(ctx, args)
			},
		}, {
			name: "output", args: "[ADDRESS]", usage: "Print the outputs of a stack's units",
			shared: shared,
			options: append([]option{
				{name: "format", value: choice(&format, "hcl", "json", "raw"), usage: "The output's format"},
				{name: "json", env: noEnv, value: shorthand(&format, "json"), usage: "The same as --format json"},
				{name: "raw", env: noEnv, value: shorthand(&format, "raw"), usage: "The same as --format raw"},
			}, ignored("this command generates nothing", slices.Clone(noValidate)...)...),
			action: func(ctx context.Context, args []string) error { return inv.printStackOutputs(ctx, args, format) },
		}, {
			name: "clean", usage: "Delete generated units, but not their state",
			action: func(ctx context.Context, _ []string) error { return discover.CleanStacks(ctx, inv.dir, inv.log) },
		}},
	}
}

func (inv *invocation) printStackOutputs(ctx context.Context, args []string, format string) (err error) {
	if len(args) > 1 {
		return fmt.Errorf("stack output takes one address, but got %q", args)
	}
	address := strings.Join(args, "")
	inv.queue.all = true // so that --source stands for the root of each unit's source
	r := inv.open("output")
	g := r.Generator()
	if g.Filters, err = inv.settings().Filters(); err != nil {
		return err
	}
	outputs, found, err := g.Outputs(ctx, inv.dir, discover.ParseOutputAddress(address), r.Runner)
	if err != nil {
		return err
	}
	if !found {
		inv.log.Warn(fmt.Sprintf("The stack has no output %s; an address is STACK.UNIT.OUTPUT, by the names of the blocks", address))
		return nil
	}
	var text []byte
	switch format {
	case "json":
		text, err = discover.OutputsJSON(outputs)
	case "raw":
		text, err = discover.OutputsRaw(outputs)
	default:
		text, err = discover.OutputsHCL(outputs)
	}
	if err != nil {
		return err
	}
	return inv.print(text)
}
