package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"furrow/internal/console"
	"furrow/internal/proc"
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
	console    *console.Console
	log        *slog.Logger
	processDir string
	dir        string // the start directory; absolute
	given      []use  // the flags that were typed
	legacy     bool   // behave as Terragrunt 0.67 does

	global      globalFlags
	config      configFlags
	source      sourceFlags
	run         runFlags
	credentials credentialFlags
	providers   providerFlags
	backend     backendFlags
	filters     filterFlags
	queue       queueFlags
	temporal    temporalFlags

	remote *remote // nil unless workers run the units

	cleanups []func()
}

func newInvocation(argv []string, env proc.Env, streams streams) *invocation {
	inv := &invocation{argv: argv, env: env, streams: streams}
	inv.openConsole(console.Options{}) // for mistakes in the flags that describe the real one
	return inv
}

func (inv *invocation) openConsole(options console.Options) {
	options.NoColor = options.NoColor || inv.env["NO_COLOR"] != ""
	options.ForceColor = !slices.Contains([]string{"", "0", "false"}, inv.env["FORCE_COLOR"])
	options.Dumb = inv.env["TERM"] == "dumb"
	inv.console = console.New(options, inv.streams.stdin, inv.streams.stdout, inv.streams.stderr)
	inv.log = inv.console.Log
}

// begin acts on the global flags.
func (inv *invocation) begin() (err error) {
	if inv.processDir, err = os.Getwd(); err != nil {
		return fmt.Errorf("cannot tell the current directory: %w", err)
	}
	inv.dir = resolve(inv.processDir, cmp.Or(inv.global.workingDir, "."))
	if inv.global.compat != "" {
		inv.legacy = isLegacyVersion(inv.global.compat)
	}
	options, err := inv.global.consoleOptions(inv.env)
	if err != nil {
		return err
	}
	options.Dir, options.ForwardStdout = inv.dir, inv.run.forwardStdout
	inv.openConsole(options)
	if !isDir(inv.dir) {
		return fmt.Errorf("the working directory %s does not exist or is not a directory: check --working-dir", inv.dir)
	}
	return nil
}

// onExit registers work for when the command has ended. The last to be registered runs first.
func (inv *invocation) onExit(cleanup func()) { inv.cleanups = append(inv.cleanups, cleanup) }

// close returns an error if something could not be written to stdout.
func (inv *invocation) close() error {
	for _, cleanup := range slices.Backward(inv.cleanups) {
		cleanup()
	}
	return inv.console.Close()
}
