package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"furrow/internal/unit"

	"furrow/internal/stack"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"

	"furrow/internal/stack/temporal"
)

const engineArgsUsage = "[--] COMMAND [ENGINE ARGUMENTS]"

func runCommand(inv *invocation) *command {
	return &command{
		name: "run", args: engineArgsUsage, usage: "Run an OpenTofu or Terraform command in one unit or many",
		details: `  furrow run -- plan -out plan.tfplan
  furrow run --all apply
  furrow run --filter 'prod/**' -- plan -lock=false`,
		shared: inv.runOptions, action: inv.runEngine,
	}
}

// shortcuts are the engine commands that need no run.
var shortcuts = []struct{ name, usage string }{
	{"init", "Install providers and modules, and set up the backend"},
	{"validate", "Check the module"},
	{"plan", "Show what apply would change"},
	{"apply", "Create or change infrastructure"},
	{"destroy", "Remove infrastructure"},
	{"output", "Print outputs"},
	{"show", "Show the state or a saved plan"},
	{"state", "Inspect or edit the state"},
	{"import", "Adopt an existing object"},
	{"refresh", "Bring the state in line with what exists"},
	{"force-unlock", "Release a stuck lock"},
	{"test", "Run the module's tests"},
}

func shortcutCommands(inv *invocation) []*command {
	var commands []*command
	for _, s := range shortcuts {
		commands = append(commands, inv.forwarder(s.name, s.usage, s.name))
	}
	for _, name := range engine.Commands() { // Terragrunt 0.67 took the others without run too
		ownName := name == "graph" || name == "version"
		if ownName || slices.ContainsFunc(commands, func(c *command) bool { return c.name == name }) {
			continue
		}
		c := inv.forwarder(name, "Use run -- "+name, name)
		c.hidden, c.legacy, c.controls = true, true, []string{"default-commands", "cli-redesign"}
		commands = append(commands, c)
	}
	return commands
}

// forwarder is a command that runs one engine command, and passes on all flags that are not furrow's.
func (inv *invocation) forwarder(name, usage, engineCommand string) *command {
	return &command{
		name: name, args: "[ENGINE ARGUMENTS]", usage: usage, shared: inv.runOptions, forwards: true,
		details: fmt.Sprintf("Flags that are not furrow's go to the engine. To see those, run %s %s -help.",
			programName, engineCommand),
		action: func(ctx context.Context, args []string) error {
			return inv.runEngine(ctx, append([]string{engineCommand}, args...))
		},
	}
}

// runEngine runs the engine command that words spell, in one unit or many.
func (inv *invocation) runEngine(ctx context.Context, words []string) error {
	args := engine.ParseArgs(words)
	switch {
	case args.Command() == "":
		return fmt.Errorf("name the engine's command, as in %s run -- plan", programName)
	case args.Has("-help") || args.Has("-h") || args.Command() == "version" && !inv.many():
		return inv.runBare(ctx, args)
	}
	if inv.noColor() && !args.Has("-no-color") {
		args = args.With("-no-color")
	}
	if unit.RunsInModule(args) && !inv.many() && inv.inBareModule() {
		return inv.runModule(ctx, args)
	}
	run := stack.Command{Settings: inv.settings(), Console: inv.console, Args: args}
	if err := cmp.Or(inv.checkSelection(), run.Check()); err != nil {
		return err
	}
	if err := inv.checkRunFlags(run); err != nil {
		return err
	}
	if inv.many() && inv.temporal.server.Address != "" {
		client, err := temporal.Connect(ctx, run, inv.temporalOptions())
		if err != nil {
			return err
		}
		defer client.Close()
		run.Workers = client
	}
	return inv.exit(run.Run(ctx))
}

// runBare runs an engine command that needs no unit, such as version. A unit's choice of engine still counts.
func (inv *invocation) runBare(ctx context.Context, args engine.Args) error {
	name := inv.enginePath()
	if u, err := inv.openFor(args).Unit(); err == nil && name == "" {
		if settings, err := u.Settings(ctx); err == nil {
			name = settings.TerraformBinary
		}
	}
	found, err := new(engine.Finder).Locate(ctx, name, inv.dir, inv.env)
	if err != nil {
		return err
	}
	return proc.Run(ctx, proc.Command{
		Path: found.Path, Args: args.List(), Dir: inv.dir, Env: inv.env,
		Stdout: inv.console.Stdout, Stderr: inv.console.Stderr,
	})
}

// inBareModule reports whether the start directory is a module, and no unit.
func (inv *invocation) inBareModule() bool {
	if inv.config.file != "" || !unit.IsModule(inv.dir) {
		return false
	}
	_, err := inv.open("validate").Unit()
	return errors.Is(err, fs.ErrNotExist)
}

// runModule runs an engine command for the author of a module.
func (inv *invocation) runModule(ctx context.Context, args engine.Args) error {
	if err := inv.checkSelection(); err != nil {
		return err
	}
	out := inv.console.Unit(inv.dir)
	defer out.Close()
	return inv.openFor(args).Runner.RunModule(ctx, unit.BareModule{Dir: inv.dir, Args: args, Out: out})
}
