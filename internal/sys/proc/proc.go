// Package proc starts other programs, and stops them in a way that lets them save their work.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"furrow/internal/sys/telemetry"
)

// Command is a program to run. No shell is involved.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  Env

	Stdin          io.Reader
	Stdout, Stderr io.Writer // nil discards

	// Terminal hands Stdout and Stderr to the program directly where they are files, so that it can tell a terminal.
	Terminal bool
	// Durable marks a program that holds state. It is interrupted, never killed, and if furrow itself is killed it is
	// still interrupted once and can still write its output.
	Durable bool
}

// ExitError is a program's failure. It leaves the arguments out, since they may hold secrets.
type ExitError struct {
	Program string
	Code    int
	// Stdout and Stderr hold the end of each stream.
	Stdout, Stderr string

	unseen bool // nobody was shown Stderr
}

func (e *ExitError) Error() string {
	msg := fmt.Sprintf("%s: exit status %d", filepath.Base(e.Program), e.Code)
	if text := strings.TrimSpace(e.Stderr); e.unseen && text != "" {
		msg += "\n" + text
	}
	return msg
}

// ExitCode is 0 for nil, the code of the first failed program in err, and otherwise 1.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	return 1
}

// Stderr is the end of what the first failed program in err wrote to standard error, or "" if none failed.
func Stderr(err error) string {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Stderr
	}
	return ""
}

// Output runs the command and returns what it wrote to standard output, which c.Stdout gets as well.
func Output(ctx context.Context, c Command) ([]byte, error) {
	var out bytes.Buffer
	if c.Stdout == nil {
		c.Stdout = &out
	} else {
		c.Stdout = io.MultiWriter(&out, c.Stdout)
	}
	err := Run(ctx, c)
	return out.Bytes(), err
}

// Run runs the command to its end. When ctx ends, the program is asked to stop, and Run still waits for it.
func Run(ctx context.Context, c Command) error {
	ctx, end := telemetry.Span(ctx, "run "+filepath.Base(c.Path), "dir", c.Dir)
	c.Env = telemetry.Propagate(ctx, c.Env)
	err := run(ctx, c)
	end(err)
	return err
}

func run(ctx context.Context, c Command) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	path, err := LookPath(c.Path, c.Dir, c.Env)
	if err != nil {
		return fmt.Errorf("cannot start %w", err)
	}
	stdout, err := newStream(c.Stdout, c.Terminal)
	if err != nil {
		return err
	}
	defer stdout.close()
	stderr, err := newStream(c.Stderr, c.Terminal)
	if err != nil {
		return err
	}
	defer stderr.close()

	cmd := &exec.Cmd{
		Path: path, Args: append([]string{c.Path}, c.Args...), Dir: c.Dir, Env: c.environment(),
		Stdin: c.Stdin, Stdout: stdout.child, Stderr: stderr.child,
		WaitDelay: time.Second, // bounds only the copying of Stdin
	}
	child, err := start(cmd, c.Durable, stdout.parent, stderr.parent)
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", c.Path, err)
	}
	stdout.start()
	stderr.start()
	err = supervise(ctx, child, cmd.Wait)
	ended := time.Now()
	writeErr := errors.Join(stdout.finish(ended), stderr.finish(ended))

	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		failure := &ExitError{
			Program: c.Path, Code: exitStatus(exit.ProcessState),
			Stdout: stdout.text(), Stderr: stderr.text(), unseen: c.Stderr == nil,
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), failure)
		}
		return failure
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return writeErr
}

// environment keeps PWD true, as a shell would: programs trust it to name their directory through symbolic links.
func (c Command) environment() []string {
	if !filepath.IsAbs(c.Dir) {
		return c.Env.List()
	}
	return c.Env.With(map[string]string{"PWD": c.Dir}).List()
}

// killDelay is how long a program that holds no state may take to stop.
const killDelay = 5 * time.Second

// supervise waits for the child, and passes on each request to stop exactly once.
func supervise(ctx context.Context, child *child, wait func() error) error {
	done := make(chan error, 1)
	go func() { done <- wait() }()
	defer child.release()

	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}

	var again <-chan struct{}
	var kill <-chan time.Time
	var received os.Signal
	if interrupt, ok := errors.AsType[*Interrupt](context.Cause(ctx)); ok {
		received, again = interrupt.Signal, interrupt.again
	} else if !child.durable {
		kill = time.After(killDelay)
	}
	child.interrupt(received)
	for {
		select {
		case err := <-done:
			return err
		case <-again:
			again = nil
			child.insist()
		case <-kill:
			child.insist()
		}
	}
}
