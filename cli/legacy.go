package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/tf/engine"
)

// oldPrefix begins the flags of Terragrunt 0.67.
const oldPrefix = "terragrunt-"

// legacyCommands are those that only Terragrunt 0.67 has.
func legacyCommands(inv *invocation) []*command {
	commands := slices.Concat(
		[]*command{inv.manyUnitsCommand("run-all", "Use run --all", &inv.queue.all), graphCommand(inv)},
		legacyUnitCommands(inv),
		[]*command{moduleGroupsCommand(inv)},
		legacyAllCommands(inv),
	)
	for _, c := range commands {
		commandPath{c}.walk(func(path commandPath) {
			c := path.last()
			c.legacy, c.controls = true, append(c.controls, "deprecated-commands", "cli-redesign")
			c.ignoresArgs = c.args == ""
			own := c.shared
			c.shared = func() []option { // 0.67 takes the flags of run everywhere
				if own == nil {
					return inv.ignoredRunOptions()
				}
				return append(own(), inv.ignoredRunOptions()...)
			}
		})
	}
	return commands
}

// legacyUnitCommands can also follow run-all and graph.
func legacyUnitCommands(inv *invocation) []*command {
	return []*command{
		renderJSONCommand(inv),
		{
			name: "terragrunt-info", usage: "Use info print", shared: inv.inspectOptions,
			action: func(ctx context.Context, _ []string) error { return inv.printInfo(ctx, "terragrunt-info") },
		},
		validateInputsCommand(inv),
		renamed(formatCommand(inv), "hclfmt", "Use hcl fmt"),
		renamed(validateCommand(inv), "hclvalidate", "Use hcl validate"),
		providerPatchCommand(),
		{
			name: "graph-dependencies", usage: "Use dag graph", shared: inv.readOnlyOptions,
			action: func(ctx context.Context, _ []string) error { return inv.printUnits(ctx, report.LegacyDot) },
		},
	}
}

func renamed(c *command, name, usage string) *command {
	c.name, c.aliases, c.usage = name, nil, usage
	return c
}

func providerPatchCommand() *command {
	const reason = "aws-provider-patch is not supported: it worked around a fault in the import of old Terraform " +
		"releases, and Terragrunt has deprecated it. Run import without it"
	return &command{
		name: "aws-provider-patch", usage: "Not supported", hidden: true,
		options: []option{{name: "override-attr", old: "override-attr", value: discarded("KEY=VALUE"), hidden: true,
			inert: "the command is not supported"}},
		action: func(context.Context, []string) error { return errors.New(reason) },
	}
}

func graphCommand(inv *invocation) *command {
	c := inv.manyUnitsCommand("graph", "Use run --graph", &inv.queue.graph)
	c.details = "With no command after it, this is the engine's own graph."
	runGraph := c.action
	c.action = func(ctx context.Context, args []string) error {
		if engine.ParseArgs(args).Command() == "" {
			return inv.runEngine(ctx, append([]string{"graph"}, args...))
		}
		return runGraph(ctx, args)
	}
	return c
}

// manyUnitsCommand is a word that stands before another command, and turns on the flag that selects its units.
func (inv *invocation) manyUnitsCommand(name, usage string, selector *bool) *command {
	c := &command{
		name: name, args: engineArgsUsage, usage: usage, shared: inv.runOptions, forwards: true,
		subcommands: legacyUnitCommands(inv),
		action: func(ctx context.Context, args []string) error {
			if word := engine.ParseArgs(args).Command(); word != "" && !engine.IsCommand(word) && !inv.run.anyCommand {
				return fmt.Errorf("the engine has no command %q.%s To run it all the same, pass --%sdisable-command-validation",
					word, didYouMean("", word, engine.Commands()), oldPrefix)
			}
			return inv.runEngine(ctx, args)
		},
	}
	commandPath{c}.walk(func(path commandPath) { path.last().action = selecting(selector, path.last().action) })
	return c
}

// selecting is an action with a flag turned on.
func selecting(selector *bool, act action) action {
	return func(ctx context.Context, args []string) error {
		*selector = true
		return act(ctx, args)
	}
}

// legacyAllCommands are plan-all and its like.
func legacyAllCommands(inv *invocation) []*command {
	var commands []*command
	for _, all := range []struct{ name, engineCommand string }{
		{"plan-all", "plan"}, {"apply-all", "apply"}, {"destroy-all", "destroy"}, {"output-all", "output"},
		{"validate-all", "validate"}, {"spin-up", "apply"}, {"tear-down", "destroy"},
	} {
		c := inv.forwarder(all.name, "Use run --all "+all.engineCommand, all.engineCommand)
		c.hidden, c.controls, c.action = true, []string{c.name, "legacy-all"}, selecting(&inv.queue.all, c.action)
		commands = append(commands, c)
	}
	return commands
}

func moduleGroupsCommand(inv *invocation) *command {
	return &command{
		name: "output-module-groups", args: "[apply|destroy]", usage: "Use find --dag --json",
		shared: inv.readOnlyOptions,
		action: func(ctx context.Context, args []string) error {
			if len(args) > 1 || len(args) == 1 && args[0] != "apply" && args[0] != "destroy" {
				return fmt.Errorf("output-module-groups takes apply or destroy, not %q", args[len(args)-1])
			}
			return inv.printUnits(ctx, func(s *discover.Selection) []byte { return report.Groups(s, slices.Contains(args, "destroy")) })
		},
	}
}
