//go:build unix

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// pausedStack is up <- down <- last. Its engine pauses in down's plan, once the plan file has been written.
func pausedStack(t *testing.T) (s *sandbox, run *exec.Cmd, stdout *bytes.Buffer) {
	s = newSandbox(t, "tofu")
	s.write("up/terragrunt.hcl", "")
	s.write("up/main.tf", "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }")
	for unit, dependency := range map[string]string{"down": "up", "last": "down"} {
		s.write(unit+"/terragrunt.hcl", `dependency "d" { config_path = "../`+dependency+"\" }\ninputs = dependency.d.outputs")
		s.write(unit+"/main.tf", "variable \"id\" {}\noutput \"id\" { value = var.id }")
	}
	s.write("tmp/.keep", "")
	s.write("tofu", `#!/bin/sh
tofu "$@" || exit
case "$1 $PWD" in "plan "*/down/*) touch "$PAUSED"; exec sleep 60;; esac`)
	s.env = s.env.With(map[string]string{"TMPDIR": s.path("tmp"), "TG_TF_PATH": s.path("tofu"), "PAUSED": s.path("paused")})

	run, stdout = s.command(".", "furrow", "run", "--all", "--out-dir", "plans", "plan"), &bytes.Buffer{}
	run.Stdout = stdout
	s.check(run.Start())
	t.Cleanup(func() { _ = run.Process.Kill() })
	awaitStack(t, "the plan of down", func() bool { _, err := os.Stat(s.path("paused")); return err == nil })
	if plans, _ := filepath.Glob(s.path("tmp/furrow-plan-*/*/tfplan")); len(plans) != 1 {
		t.Fatalf("want the plan of down in the vault, found %q", plans)
	}
	return s, run, stdout
}

func awaitStack(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

func TestStackKilledLeavesNothingToApply(t *testing.T) {
	t.Parallel()
	s, run, _ := pausedStack(t)
	s.check(run.Process.Kill())
	_ = run.Wait()
	awaitStack(t, "the vault to go", func() bool {
		left, _ := filepath.Glob(s.path("tmp/furrow-plan-*"))
		return len(left) == 0
	})
	if got := s.try(".", "furrow", "run", "--all", "--non-interactive", "--out-dir", "plans", "apply"); got.code != 1 ||
		!strings.Contains(got.stderr, "down has no plan") {
		t.Errorf("applying half a set gave %+v", got)
	}
	if s.read("down/main.tf") == "" {
		t.Error("removing the scratch copy touched the original")
	}
}

func TestStackInterruptedStartsNothingAndSumsUp(t *testing.T) {
	t.Parallel()
	s, run, stdout := pausedStack(t)
	s.check(run.Process.Signal(syscall.SIGTERM))
	_ = run.Wait()
	if code := run.ProcessState.ExitCode(); code != 128+int(syscall.SIGTERM) {
		t.Errorf("exit code %d", code)
	}
	if want := "Succeeded    1\n   Failed       1\n   Early Exits  1"; !strings.Contains(stdout.String(), want) {
		t.Errorf("no summary with %q in:\n%s", want, stdout)
	}
	for _, pattern := range []string{"last/.terragrunt-cache", "tmp/furrow-plan-*"} {
		if found, _ := filepath.Glob(s.path(pattern)); len(found) > 0 {
			t.Errorf("found %q", found)
		}
	}
}
