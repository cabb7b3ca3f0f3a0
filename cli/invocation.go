package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"

	"furrow/internal/stack"
)

// streams are the process's own, before the console shares them out.
type streams struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// invocation is one run of furrow: its surroundings, and the flags that several commands share. A command keeps its
// own flags in a struct of its own. Nothing outside this package sees either.
type invocation struct {
	argv    []string // as typed, with the program's name
	env     proc.Env
	streams streams

	// These are final by the time that a command's action runs.
	sharedFlags
	line       commandLine
	console    *console.Console
	log        *slog.Logger
	processDir string
	dir        string // the start directory; absolute
	legacy     bool   // behave as Terragrunt 0.67 does

	listsAllFlags bool // set by the help command, which shows more than --help

	opened []*stack.Repository
}

func newInvocation(argv []string, env proc.Env, streams streams) *invocation {
	inv := &invocation{argv: argv, env: env, streams: streams}
	defaults, _ := inv.consoleOptions() // only a flag can be wrong, and none is set yet
	inv.openConsole(defaults)           // for mistakes in the flags that describe the real one
	return inv
}

// consoleOptions is the console that the flags and the environment ask for.
func (inv *invocation) consoleOptions() (options console.Options, err error) {
	f := &inv.global
	options = console.Options{
		Dir: inv.dir, Disable: f.logDisable, AbsPaths: f.logAbsPaths, ForwardStdout: inv.run.forwardStdout,
		FullOutput:     inv.queue.fullOutput || inv.env["TF_LOG"] != "",
		NoColor:        inv.noColor(),
		ForceColor:     !slices.Contains([]string{"", "0", "false"}, inv.env["FORCE_COLOR"]),
		Dumb:           inv.env["TERM"] == "dumb",
		NonInteractive: f.nonInteractive || isFalse(inv.env["TF_INPUT"]),
	}
	if options.Level, err = console.ParseLevel(cmp.Or(f.logLevel, "info")); err != nil {
		return options, err
	}
	if f.logCustomFormat != "" && f.logFormat == "" {
		options.Format, err = console.ParseFormat(f.logCustomFormat)
	} else {
		options.Format, err = console.Preset(cmp.Or(f.logFormat, "pretty"))
	}
	return options, err
}

func (inv *invocation) noColor() bool { return inv.global.noColor || inv.env["NO_COLOR"] != "" }

func (inv *invocation) openConsole(options console.Options) {
	inv.console = console.New(options, inv.streams.stdin, inv.streams.stdout, inv.streams.stderr)
	inv.log = inv.console.Log
}

// enter finds the start directory, and opens the console that names paths from there.
func (inv *invocation) enter() (err error) {
	if inv.processDir, err = os.Getwd(); err != nil {
		return fmt.Errorf("cannot tell the current directory: %w", err)
	}
	inv.dir = files.From(inv.processDir, inv.global.workingDir)
	options, err := inv.consoleOptions()
	if err != nil {
		return err
	}
	inv.openConsole(options)
	if !files.IsDir(inv.dir) {
		return fmt.Errorf("the working directory %s does not exist or is not a directory: check --working-dir", inv.dir)
	}
	return nil
}

// print writes a command's result.
func (inv *invocation) print(text []byte) error {
	_, err := inv.console.Stdout.Write(text)
	return err
}

// close returns an error if something could not be written to stdout.
func (inv *invocation) close() error {
	for _, r := range inv.opened {
		r.Close()
	}
	return inv.console.Close()
}
