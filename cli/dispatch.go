package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"furrow/internal/sys/telemetry/export"
)

// dispatch runs the command that args name.
func (inv *invocation) dispatch(ctx context.Context, root *command, args []string) error {
	line, err := scan(root, args)
	if err != nil {
		return err
	}
	selected := line.path.last()
	switch {
	case line.has("version"):
		return inv.showVersion(line)
	case selected.action == nil && len(line.rest) > 0:
		return unknownCommand(line.path, line.rest[0])
	case line.has("help") || selected.action == nil:
		return inv.showHelp(line.path)
	case selected.args == "" && !selected.ignoresArgs && len(line.rest) > 0:
		return fmt.Errorf("%s takes no arguments, but got %q; see %[1]s --help", line.path, line.rest[0])
	}
	// Variables come first, so that a flag also beats the variable of another that sets the same thing.
	if line.variables, err = readEnv(inv.env, line); err != nil {
		return err
	}
	return inv.app(line).RunContext(ctx, line.canonical())
}

// app is the path to the selected command, as urfave/cli runs it.
func (inv *invocation) app(line *commandLine) *urfave.App {
	selected := line.path.last()
	current := &urfave.Command{
		Name: selected.name, HideHelp: true,
		Before: func(*urfave.Context) error { return inv.begin(line) },
		Action: func(c *urfave.Context) error { return inv.traced(c.Context, line.path, c.Args().Slice()) },
		OnUsageError: func(_ *urfave.Context, err error, _ bool) error {
			return errors.New(strings.Replace(err.Error(), " for flag -", " for --", 1))
		},
	}
	for _, o := range line.options {
		current.Flags = append(current.Flags, o)
	}
	for _, parent := range slices.Backward(line.path[1 : len(line.path)-1]) {
		current = &urfave.Command{Name: parent.name, HideHelp: true, Subcommands: []*urfave.Command{current}}
	}
	return &urfave.App{
		Name: programName, HideHelp: true, Commands: []*urfave.Command{current},
		Writer: inv.console.Stdout, ErrWriter: inv.console.Stderr,
		ExitErrHandler: func(*urfave.Context, error) {}, // Main decides the exit code
	}
}

// canonical is the line with current names only, in the order that urfave/cli expects.
func (l *commandLine) canonical() []string {
	args := l.path.names()
	for _, u := range l.flags {
		args = append(args, "--"+u.option.name+"="+u.text)
	}
	return append(append(args, "--"), l.rest...)
}

// begin acts on the global flags, and says what will not work as the user expects.
func (inv *invocation) begin(line *commandLine) error {
	inv.line, inv.legacy = *line, line.legacy()
	if inv.global.compat != "" {
		inv.legacy = isLegacyVersion(inv.global.compat)
	}
	inv.global.noColor = inv.global.noColor || slices.Contains(line.rest, "-no-color")
	if err := inv.enter(); err != nil {
		return err
	}
	if err := inv.global.enforceControls(line); err != nil {
		return err
	}
	inv.explainInert()
	return nil
}

// traced runs a command's action, as the root span of a trace if the environment asks for one.
func (inv *invocation) traced(ctx context.Context, path commandPath, args []string) error {
	ctx, end, err := export.Start(ctx, export.Run{
		Command: path[1:].String(), Version: ownVersion(), Env: inv.env, Console: inv.console.Stdout, Log: inv.log,
	})
	if err != nil {
		return err
	}
	err = path.last().action(ctx, args)
	if errors.Is(err, exitChanges) || errors.Is(err, exitDeclined) {
		end(nil)
	} else {
		end(err)
	}
	return err
}
