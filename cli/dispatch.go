package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v3"

	"furrow/internal/stack"
	"furrow/internal/sys/telemetry/export"
	"furrow/internal/tf/engine"
)

// completionFlag is what the scripts of urfave/cli append to a line when they ask what may follow it.
const completionFlag = "--generate-shell-completion"

// dispatch has urfave/cli run the command that args name.
func (inv *invocation) dispatch(ctx context.Context, root *command, args []string) error {
	path, others := locate(root, args)
	line := &commandLine{path: path, options: path.options()}
	completing := len(args) > 0 && args[len(args)-1] == completionFlag
	switch {
	case completing:
		line.rest = others[:len(others)-1]
		others = others[max(len(others)-2, 0):]
	case len(path) == 1 && len(args) > 0 && args[0] == "completion": // the library's own command
	default:
		var err error
		if others, err = line.split(others); err != nil {
			return err
		}
		if !inv.listsAllFlags {
			line.abridgeHelp()
		}
	}
	app := inv.libraryCommand(root, line)
	if filepath.Base(inv.argv[0]) == "terragrunt" {
		app.Name = "terragrunt"
	}
	app.Writer, app.ErrWriter, app.HideHelpCommand, app.EnableShellCompletion = inv.console.Stdout, inv.console.Stderr, true, true
	app.ConfigureShellCompletionCommand = func(c *urfave.Command) { c.Hidden, c.Category = false, aboutGroup }
	app.ExitErrHandler = func(context.Context, *urfave.Command, error) {} // Main decides the exit code
	app.OnUsageError = func(_ context.Context, _ *urfave.Command, err error, _ bool) error { return err }
	return app.Run(ctx, slices.Concat(path.names(), others))
}

// libraryCommand describes a command to urfave/cli. Only the command that runs gets its flags, which keeps the start quick.
func (inv *invocation) libraryCommand(c *command, line *commandLine) *urfave.Command {
	described := &urfave.Command{
		Name: c.name, Aliases: c.aliases, Usage: c.usage, ArgsUsage: c.args, Description: c.details, Category: c.group, Hidden: c.hidden,
	}
	for _, sub := range c.subcommands {
		described.Commands = append(described.Commands, inv.libraryCommand(sub, line))
	}
	if c == line.path.last() {
		described.ShellComplete, described.Description = line.complete, line.description()
		described.Action = func(ctx context.Context, self *urfave.Command) error { return inv.act(ctx, self, line) }
		for _, o := range line.options {
			described.Flags = append(described.Flags, o.libraryFlags(line, inv.env)...)
		}
	}
	return described
}

// act runs a command whose flags and variables urfave/cli has read.
func (inv *invocation) act(ctx context.Context, self *urfave.Command, line *commandLine) error {
	inv.line, inv.legacy = *line, line.legacy()
	selected, wantsVersion := line.path.last(), line.has("version")
	switch {
	case wantsVersion:
	case len(line.path) == 1:
		return urfave.ShowRootCommandHelp(self)
	case selected.action == nil:
		return urfave.ShowSubcommandHelp(self)
	case selected.args == "" && !selected.ignoresArgs && len(line.rest) > 0:
		return fmt.Errorf("%s takes no arguments, but got %q; see %[1]s --help", line.path, line.rest[0])
	}
	for _, u := range line.uses() {
		if !wantsVersion || u.option.name == "compat" { // the version is shown whatever else is wrong
			if err := u.apply(); err != nil {
				return err
			}
		}
	}
	if inv.global.compat.IsPinned() {
		inv.legacy = inv.global.compat.Preferred().IsLegacy()
	}
	if wantsVersion {
		inv.printVersion()
		return nil
	}
	inv.global.noColor = inv.global.noColor || slices.Contains(line.rest, "-no-color")
	if err := inv.enter(); err != nil {
		return err
	}
	if err := inv.global.enforceControls(line); err != nil {
		return err
	}
	inv.explainInert()
	return inv.profiled(func() error {
		inv.followConstraints(ctx)
		return inv.traced(ctx, line)
	})
}

// traced runs a command's action, as the root span of a trace if the environment asks for one.
func (inv *invocation) traced(ctx context.Context, line *commandLine) error {
	ctx, end, err := export.Start(ctx, export.Run{
		Command: line.path[1:].String(), Version: ownVersion(), Env: inv.env, Console: inv.console.Stdout, Log: inv.log,
	})
	if err != nil {
		return err
	}
	err = line.path.last().action(ctx, line.rest)
	if errors.Is(err, exitChanges) || errors.Is(err, stack.ErrDeclined) {
		end(nil)
	} else {
		end(err)
	}
	return err
}

// complete adds the values of flags, and the engine's commands, to what urfave/cli suggests.
func (l *commandLine) complete(ctx context.Context, self *urfave.Command) {
	var last string
	if len(l.rest) > 0 {
		last = l.rest[len(l.rest)-1]
	}
	name, hasText := flagName(last)
	var words []string
	switch o := findOption(l.options, name); {
	case o != nil && !o.isSwitch() && !hasText:
		words = o.value.choices
	case slices.Contains(l.rest, "--") && name != "":
	case (name == "" || o != nil) && l.path.last().args == engineArgsUsage && !slices.ContainsFunc(l.rest, engine.IsCommand):
		words = engine.Commands()
		fallthrough
	default:
		urfave.DefaultCompleteWithFlags(ctx, self)
	}
	for _, word := range words {
		fmt.Fprintln(self.Root().Writer, word)
	}
}

// commandLine is a command, with what was given to it.
type commandLine struct {
	path             commandPath
	options          []*option // all that the command takes
	flags, variables []use
	rest             []string // the arguments that are not furrow's flags
	helpNote         string   // says where the flags are that --help leaves out
}

// uses lists the variables that no flag overrides, and then the flags. That is the order in which they take effect, so a
// flag also beats the variable of another flag that sets the same thing.
func (l *commandLine) uses() []use {
	return append(slices.DeleteFunc(slices.Clone(l.variables), func(u use) bool { return l.has(u.option.name) }), l.flags...)
}

func (l *commandLine) has(name string) bool {
	return slices.ContainsFunc(l.flags, func(u use) bool { return u.option.name == name })
}

// legacy reports whether the line could only have been written for Terragrunt 0.67.
func (l *commandLine) legacy() bool {
	return slices.ContainsFunc(l.path, func(c *command) bool { return c.legacy }) || slices.ContainsFunc(l.flags, use.oldFlag)
}

// flagName returns the name in "--name" or "--name=text". It is empty if arg is not a flag.
func flagName(arg string) (name string, hasText bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", false
	}
	name, _, hasText = strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	return name, hasText
}

// locate finds the command, which its own flags may precede, and returns the other arguments in their order.
func locate(root *command, args []string) (path commandPath, others []string) {
	for path = (commandPath{root}); len(args) > 0 && args[0] != "--" && len(path.last().subcommands) > 0; args = args[1:] {
		name, hasText := flagName(args[0])
		switch sub := path.last().subcommand(args[0]); {
		case sub != nil:
			path = append(path, sub)
		case name == "":
			return path, append(others, args...)
		case !hasText && len(args) > 1 && path.takesValue(name):
			others, args = append(others, args[:2]...), args[1:]
		default:
			others = append(others, args[0])
		}
	}
	return path, append(others, args...)
}

// takesValue reports whether a flag that precedes its command needs a value. The first command below p that has it decides.
func (p commandPath) takesValue(name string) bool {
	var found *option
	p.walk(func(below commandPath) {
		if found == nil {
			found = findOption(below.options(), name)
		}
	})
	return found != nil && !found.isSwitch()
}

// split returns furrow's own flags, and keeps the other arguments in rest. Terragrunt takes its flags between the
// engine's, whereas urfave/cli knows no foreign flags.
func (l *commandLine) split(args []string) (own []string, _ error) {
	c := l.path.last()
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		name, hasText := flagName(args[0])
		switch o := findOption(l.options, name); {
		case name == "", o != nil && c.forwards && meantForEngine(args[0], name),
			o == nil && (c.forwards || c.legacy) && !strings.HasPrefix(name, oldPrefix) && experimentOf(name) == "",
			o == nil && c.action == nil && len(l.rest) > 0: // the unknown command is the mistake to report
			l.rest = append(l.rest, args[0])
		case o == nil:
			return nil, l.unknownFlag(args[0], name)
		case hasText || o.isSwitch():
			own = append(own, args[0])
		case len(args) < 2 || args[1] == "--":
			return nil, fmt.Errorf("%s needs a value: write %[1]s %s", args[0], o.value.arg)
		default:
			own, args = append(own, args[:2]...), args[1:]
		}
	}
	if l.rest = append(l.rest, args[min(1, len(args)):]...); c.action == nil && len(l.rest) > 0 {
		return nil, unknownCommand(l.path, l.rest[0])
	}
	return own, nil
}

// meantForEngine reports whether a flag that both furrow and the engine have is written in the engine's way.
func meantForEngine(arg, name string) bool {
	return !strings.HasPrefix(arg, "--") && slices.Contains([]string{"parallelism", "filter", "config", "help"}, name)
}

func findOption(options []*option, name string) *option {
	for _, o := range options {
		if o.answersTo(name) {
			return o
		}
	}
	return nil
}
