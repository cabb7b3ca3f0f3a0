//go:build unix

package proc

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(t *testing.T, script string) Command {
	return Command{Path: "sh", Args: []string{"-c", script}, Dir: t.TempDir(), Env: ParseEnv(os.Environ())}
}

func TestFailureKeepsCodeAndStreamsButNotArguments(t *testing.T) {
	out, err := Output(t.Context(), shell(t, "echo out; echo err >&2; exit 7 # hunter2"))
	exit, ok := errors.AsType[*ExitError](err)
	if !ok || ExitCode(err) != 7 || exit.Stdout != "out\n" || exit.Stderr != "err\n" || string(out) != "out\n" {
		t.Fatalf("got %q, %#v", out, err)
	}
	if err.Error() != "sh: exit status 7\nerr" {
		t.Errorf("message is %q", err)
	}
}

func TestProgramIsFoundByTheCommandsOwnPath(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "only here"), []byte("#!/bin/sh\necho found\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	out, err := Output(t.Context(), Command{Path: "only here", Env: Env{"PATH": dir}})
	if err != nil || string(out) != "found\n" {
		t.Fatalf("got %q, %v", out, err)
	}
	if err := Run(t.Context(), Command{Path: "sh", Env: Env{"PATH": dir}}); err == nil {
		t.Error("sh was found outside the given PATH")
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestChildFinishesWhenItsOutputCannotBeWritten(t *testing.T) {
	for _, cause := range []error{syscall.EPIPE, syscall.ENOSPC} {
		c := shell(t, "head -c 1000000 /dev/zero && touch finished")
		c.Stdout = failingWriter{cause}
		err := Run(t.Context(), c)
		if _, statErr := os.Stat(filepath.Join(c.Dir, "finished")); statErr != nil {
			t.Errorf("%v: the child did not finish", cause)
		}
		if wantErr := errors.Is(cause, syscall.ENOSPC); errors.Is(err, cause) != wantErr {
			t.Errorf("%v: got %v", cause, err)
		}
	}
}

func TestOnlyTheEndOfAStreamIsKept(t *testing.T) {
	err := Run(t.Context(), shell(t, "head -c 20000000 /dev/zero; echo last; exit 1"))
	exit, _ := errors.AsType[*ExitError](err)
	if len(exit.Stdout) > 3*tailSize || !strings.HasSuffix(exit.Stdout, "last\n") {
		t.Errorf("kept %d bytes", len(exit.Stdout))
	}
}

func TestBackgroundProcessDoesNotHoldTheRun(t *testing.T) {
	c := shell(t, "sleep 600 & echo $!")
	c.Durable = true
	out, err := Output(t.Context(), c)
	pid, convErr := strconv.Atoi(string(bytes.TrimSpace(out)))
	if err != nil || convErr != nil {
		t.Fatal(err, convErr)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("the background process had ended: %v", err)
	}
}

type cancelOnWrite context.CancelFunc

func (c cancelOnWrite) Write(p []byte) (int, error) { c(); return len(p), nil }

func TestCancellingWaitsForADurableChild(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := shell(t, `trap 'sleep 0.2; touch saved; exit 3' INT; echo ready; while :; do sleep 0.05; done`)
	c.Durable, c.Stdout = true, cancelOnWrite(cancel)
	err := Run(ctx, c)
	if !errors.Is(err, context.Canceled) || ExitCode(err) != 3 {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "saved")); err != nil {
		t.Error("Run returned before the child had saved its work")
	}
}

func TestABackgroundChildNeitherBlocksNorDies(t *testing.T) {
	c := shell(t, "echo own; (while [ ! -e stop ]; do echo chatter; sleep 0.05; done; echo last && touch survived) &")
	out, err := Output(t.Context(), c)
	if err != nil || !strings.HasPrefix(string(out), "own\n") {
		t.Fatalf("got %.20q, %v", out, err)
	}
	if err := os.WriteFile(filepath.Join(c.Dir, "stop"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for range 600 {
		if _, err := os.Stat(filepath.Join(c.Dir, "survived")); err == nil {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Error("the child died when it wrote")
}
