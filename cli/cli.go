// Package cli is furrow's command line: flags, help, terminal output and exit codes.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"syscall"

	"furrow/internal/sys/proc"

	"furrow/internal/stack"
)

// Main runs furrow and returns its exit code. args begins with the program's name, as os.Args does, and environ holds
// NAME=value entries. Ending ctx stops the run as Ctrl-C does: Main still waits for engines to save their state.
func Main(ctx context.Context, args, environ []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		args = []string{programName}
	}
	inv := newInvocation(args, proc.ParseEnv(environ), streams{stdin, stdout, stderr})
	err := inv.dispatch(ctx, rootCommand(inv), args[1:])
	code := inv.report(ctx, err)
	if err := inv.close(); err != nil {
		fmt.Fprintf(stderr, "%s: output was lost: %v\n", programName, err)
		if code == 0 || code == int(exitChanges) {
			return 1
		}
	}
	return code
}

// exitStatus ends a command with a code, when all that there is to say has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// exitChanges ends a successful plan with -detailed-exitcode that found changes.
const exitChanges exitStatus = 2

// exit shows the failures of a run, each time with a command that repeats them, and returns what ends the process.
func (inv *invocation) exit(c stack.Conclusion, err error) error {
	if text := c.Failures; text != "" {
		for _, again := range c.Reruns {
			text += "\n" + again.Title + ":\n  " + cmp.Or(rerun{inv.argv, inv.settings()}.command(c.Schedule, again.Units),
				"They are too many for a command line. --report-file lists them, and --filters-file takes one path a line.")
		}
		inv.log.Error(text)
	}
	switch {
	case c.FailureCode != 0:
		if err != nil {
			inv.log.Error(err.Error())
		}
		return exitStatus(c.FailureCode)
	case err == nil && c.Changes:
		return exitChanges
	}
	return err
}

// report shows how a command ended and decides the exit code: that of the program that failed, if there is one.
func (inv *invocation) report(ctx context.Context, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil || errors.Is(err, stack.ErrDeclined) {
		return 0
	}
	if !inv.log.Enabled(ctx, slog.LevelError) {
		if _, shown := errors.AsType[*proc.ExitError](err); !shown { // never fail without a word
			fmt.Fprintln(inv.console.Stderr, inv.console.Mask(err.Error()))
		}
	}
	inv.log.Error(err.Error())
	if _, ok := errors.AsType[*proc.ExitError](err); !ok && errors.Is(err, context.Canceled) {
		if interrupt, ok := errors.AsType[*proc.Interrupt](context.Cause(ctx)); ok {
			return signalStatus(interrupt.Signal)
		}
	}
	return proc.ExitCode(err)
}

// signalStatus is the code by which a shell reports a signal.
func signalStatus(signal os.Signal) int {
	if number, ok := signal.(syscall.Signal); ok {
		return 128 + int(number)
	}
	return 1
}
