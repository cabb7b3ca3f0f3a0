package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/config"
	"furrow/internal/stack"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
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

// otherEngineCommands are the rest of OpenTofu's and Terraform's, which Terragrunt 0.67 took without run too.
var otherEngineCommands = []string{
	"console", "env", "fmt", "get", "graph", "login", "logout", "metadata", "modules", "providers", "query", "stacks",
	"taint", "untaint", "version", "workspace",
}

func engineCommands() []string {
	names := slices.Clone(otherEngineCommands)
	for _, s := range shortcuts {
		names = append(names, s.name)
	}
	return names
}

func isEngineCommand(word string) bool { return slices.Contains(engineCommands(), word) }

func shortcutCommands(inv *invocation) []*command {
	var commands []*command
	for _, s := range shortcuts {
		commands = append(commands, inv.forwarder(s.name, s.usage, s.name))
	}
	for _, name := range otherEngineCommands {
		if name == "graph" || name == "version" { // furrow has commands of these names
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
		details: fmt.Sprintf("Flags that are not listed here go to the engine. To see those, run %s %s -help.",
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
	inv.needs(inv.queue.reportFile != "", "without --report-file", "report-format")
	if inv.many() {
		return inv.runAll(ctx, args)
	}
	return inv.runOne(ctx, args)
}

// runBare runs an engine command that needs no unit, such as version. A unit's choice of engine still counts.
func (inv *invocation) runBare(ctx context.Context, args engine.Args) error {
	name := inv.enginePath()
	if u, err := inv.unit(inv.services(args)); err == nil && name == "" {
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

// runOne runs an engine command in the unit of the start directory.
func (inv *invocation) runOne(ctx context.Context, args engine.Args) error {
	inv.explainManyOnly()
	if inv.temporal.server.Address != "" && !inv.line.has("temporal") && (stack.Request{Args: args}).Changes() {
		inv.log.Warn("TG_TEMPORAL has no effect on a single unit, so this runs here and not on a worker: add --all or --filter.")
	}
	s := inv.services(args)
	u, err := inv.unit(s)
	if err != nil {
		return err
	}
	if err := inv.confirmDestroy(ctx, s, u, args); err != nil {
		return err
	}
	out := inv.console.Unit(u.Dir)
	defer out.Close()
	started := time.Now()
	result, err := s.runner.Run(ctx, unit.Job{Unit: u, Args: args, Out: out})
	err = errors.Join(err, inv.writeReport(stack.EntryOfOne(u, args, stack.End{
		Outcome: stack.OutcomeOf(result), Err: err, Started: started, Ended: time.Now(),
	})))
	switch deferred := len(result.Deferred) > 0; {
	case err != nil:
		if inv.passesForChanges(err, args) {
			err = errors.New(err.Error()) // without its exit code
		}
		return fmt.Errorf("%s failed in %s: %w", args.Command(), u.Dir, err)
	case deferred && inv.queue.failOnDeferred:
		return errors.New("some work is deferred until apply, and --fail-on-deferred was given")
	case result.Changes || deferred && inv.detailedExitCode(args):
		return exitChanges
	}
	return nil
}

// confirmDestroy asks before a unit that others depend on is destroyed.
func (inv *invocation) confirmDestroy(ctx context.Context, s *services, u *config.Unit, args engine.Args) error {
	if wanted := inv.run.checkDependents || inv.legacy && !inv.run.noCheckDependents; !wanted || args.Command() != "destroy" {
		return nil
	}
	dependents, err := inv.dependents(ctx, s, u)
	if err != nil || len(dependents) == 0 {
		return err
	}
	fmt.Fprintf(inv.console.Stderr, "These units depend on %s:\n  %s\n", u.Dir, strings.Join(dependents, "\n  "))
	return agreed(inv.console.Confirm(ctx, "Destroy it all the same?"))
}
