package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"furrow/internal/sys/proc"
)

// sandbox is a directory and an environment in which a test runs programs.
type sandbox struct {
	t   testing.TB
	dir string
	env proc.Env
}

func newSandbox(t testing.TB, engine string) *sandbox {
	return &sandbox{t: t, dir: t.TempDir(), env: environment(engine, t.TempDir())}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// write creates an executable file, with the directories above it.
func (s *sandbox) write(name, content string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.check(os.WriteFile(s.path(name), []byte(content), 0o755))
}

func (s *sandbox) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(content)
}

func (s *sandbox) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *sandbox) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.path(dir), s.env.List()
	return cmd
}

type outcome struct {
	code           int
	stdout, stderr string
}

// try runs a program in a directory of the sandbox.
func (s *sandbox) try(dir, program string, args ...string) outcome {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(dir, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run is try for a program that must succeed.
func (s *sandbox) run(dir, program string, args ...string) outcome {
	s.t.Helper()
	got := s.try(dir, program, args...)
	if got.code != 0 {
		s.t.Fatalf("%s %q: exit code %d\n%s\n%s", program, args, got.code, got.stdout, got.stderr)
	}
	return got
}
