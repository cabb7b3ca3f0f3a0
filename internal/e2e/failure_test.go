//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// await polls until a condition holds.
func (s *sandbox) await(what string, holds func() bool) {
	s.t.Helper()
	eventually(s.t, holds, func() string { return what + "\n" + s.read("output") })
}

func (s *sandbox) has(name string) bool {
	matches, _ := filepath.Glob(s.path(name))
	return len(matches) > 0
}

// start runs furrow in a session of its own, as CI does, with its output in the file "output".
func (s *sandbox) start(dir string, args ...string) *exec.Cmd {
	s.t.Helper()
	output, err := os.OpenFile(s.path("output"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	s.check(err)
	defer output.Close()
	cmd := s.command(dir, "furrow", args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setsid: true}
	s.check(cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return cmd
}

// stallScript waits, while the file "stall-NAME" exists, after leaving "stalled".
const stallScript = `#!/bin/sh
here=$(dirname "$0")
while [ -e "$here/stall-$1" ]; do touch "$here/stalled"; sleep 0.05; done
`

// twoUnits is a stack in which "first" creates one resource, stalls in the next, and "second" depends on it.
func twoUnits(t *testing.T, engine string) *sandbox {
	s := newSandbox(t, engine)
	s.write("stall", stallScript)
	s.write("output", "")
	s.write("module/main.tf", fmt.Sprintf(`
		locals { furrow = local.furrow_rendered }
		resource "terraform_data" "early" {}
		resource "terraform_data" "late" {
			depends_on = [terraform_data.early]
			provisioner "local-exec" { command = "%s apply" }
		}`, s.path("stall")))
	s.write("module/step.furrow.hcl", fmt.Sprintf(`
		preprocess "step" {
			execute = ["sh", "-c", "%s render; echo {}"]
			output  = "step.tf.json"
		}`, s.path("stall")))
	s.write("live/first/terragrunt.hcl", fmt.Sprintf(`
		terraform { source = "git::file://%s" }
		remote_state {
			backend  = "local"
			generate = { path = "backend.tf", if_exists = "overwrite" }
			config   = { path = "%s" }
		}`, s.path("module"), s.path("first.tfstate")))
	s.write("live/second/terragrunt.hcl", `dependencies { paths = ["../first"] }`)
	s.write("live/second/main.tf", `resource "terraform_data" "this" {}`)
	s.run("module", "sh", "-c", "git init -q && git add -A && git commit -qm module")

	// The real git and engine, held up at a chosen command.
	for program, stall := range map[string]string{"git": `clone|fetch) %s download`, engine: `init) %s init`} {
		real, err := exec.LookPath(program)
		s.check(err)
		s.write("bin/"+program, fmt.Sprintf("#!/bin/sh\nfor a; do case $a in "+stall+";; esac; done\nexec %s \"$@\"\n", s.path("stall"), real))
	}
	s.env["PATH"] = s.path("bin") + ":" + s.env["PATH"]
	return s
}

var applyAll = []string{"run", "--all", "--non-interactive", "--", "apply"}

// recovers checks that the next run finishes the work without creating again what was created.
func (s *sandbox) recovers(phase string) {
	s.t.Helper()
	s.await("the state lock to be released", func() bool { return !s.has(".first.tfstate.lock.info") })
	if phase == "apply" && !strings.Contains(s.read("first.tfstate"), `"early"`) {
		s.t.Fatalf("the created resource is not in state\n%s", s.read("output"))
	}
	s.check(os.Remove(s.path("stall-" + phase)))
	next := s.run("live", "furrow", applyAll...).stdout
	if strings.Count(next, "Apply complete!") != 2 || strings.Contains(next, "early: Creating") == (phase == "apply") {
		s.t.Errorf("the next run did not pick up where this one stopped:\n%s", next)
	}
}

func TestSignalsLoseNothing(t *testing.T) {
	for _, c := range []struct {
		engine, phase string
		signal        syscall.Signal
	}{
		{"tofu", "download", syscall.SIGINT}, {"tofu", "download", syscall.SIGTERM}, {"tofu", "download", syscall.SIGKILL},
		{"tofu", "render", syscall.SIGINT}, {"tofu", "render", syscall.SIGTERM}, {"tofu", "render", syscall.SIGKILL},
		{"tofu", "init", syscall.SIGINT}, {"tofu", "init", syscall.SIGTERM}, {"tofu", "init", syscall.SIGKILL},
		{"tofu", "apply", syscall.SIGINT}, {"tofu", "apply", syscall.SIGTERM}, {"tofu", "apply", syscall.SIGKILL},
		{"terraform", "apply", syscall.SIGTERM}, {"terraform", "apply", syscall.SIGKILL},
	} {
		t.Run(fmt.Sprintf("%s/%s/%s", c.engine, c.phase, c.signal), func(t *testing.T) {
			t.Parallel()
			s := twoUnits(t, c.engine)
			s.write("stall-"+c.phase, "")
			furrow := s.start("live", applyAll...)
			s.await("the "+c.phase, func() bool { return s.has("stalled") })
			s.check(syscall.Kill(-furrow.Process.Pid, c.signal))
			if furrow.Wait() == nil {
				t.Error("the exit code is 0")
			}
			output := s.read("output")
			if c.signal != syscall.SIGKILL && (!strings.Contains(output, "Run Summary") || s.has(".first.tfstate.lock.info")) {
				t.Errorf("no summary, or a lock was left:\n%s", output)
			}
			if strings.Contains(output, "Two interrupts") || s.has("live/second/.terragrunt-cache") {
				t.Errorf("the engine was interrupted twice, or more work was started:\n%s", output)
			}
			s.recovers(c.phase)
		})
	}
}

func TestCtrlCOnATerminalReachesTheEngineOnce(t *testing.T) {
	t.Parallel()
	s := twoUnits(t, "tofu")
	s.write("stall-apply", "")
	furrow := s.command("live", "furrow", applyAll...)
	terminal, err := pty.Start(furrow)
	s.check(err)
	defer terminal.Close()
	screen := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(terminal) // it ends with an error when the terminal closes
		screen <- text
	}()
	s.await("the apply", func() bool { return s.has("stalled") })
	_, err = terminal.WriteString("\x03")
	s.check(err)
	failed, text := furrow.Wait() != nil, string(<-screen)
	if !failed || !strings.Contains(text, "Interrupt received") || strings.Contains(text, "Two interrupts") || !strings.Contains(text, "Run Summary") {
		t.Errorf("failed: %v\n%s", failed, text)
	}
	s.recovers("apply")
}

func TestTwoRunsShareACheckout(t *testing.T) {
	t.Parallel()
	s := twoUnits(t, "tofu")
	s.write("stall-apply", "")
	one := s.start("live", applyAll...)
	s.await("the apply", func() bool { return s.has("stalled") })
	other := s.start("live", applyAll...)
	s.await("the other run to wait", func() bool { return strings.Contains(s.read("output"), "Waiting for another run") })
	s.check(os.Remove(s.path("stall-apply")))
	if one.Wait() != nil || other.Wait() != nil || strings.Count(s.read("output"), "Creation complete") != 4 {
		t.Errorf("want two successes, three resources and the anchor:\n%s", s.read("output"))
	}
}

func TestApplyOutlivesTheReaderOfItsOutput(t *testing.T) {
	t.Parallel()
	s := twoUnits(t, "tofu")
	furrow := s.command("live", "furrow", applyAll...)
	stdout, err := furrow.StdoutPipe()
	s.check(err)
	s.check(furrow.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	s.check(err)
	s.check(stdout.Close())
	s.check(furrow.Wait())
	s.run("live", "furrow", "run", "--all", "--", "plan", "-detailed-exitcode")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s := twoUnits(t, "tofu")
	s.run("live", "furrow", applyAll...)
	state := s.read("first.tfstate")

	// A file size limit of zero fails every write to a file, as a full disk does.
	s.write("live/first/more.furrow.hcl", `output "more" { value = 1 }`)
	full := s.try("live/first", "sh", "-c", `trap '' XFSZ; ulimit -f 0; exec furrow apply -auto-approve`)
	if full.code == 0 || !strings.Contains(strings.ToLower(full.stderr), "file too large") || s.read("first.tfstate") != state {
		t.Errorf("got %+v", full)
	}
	if next := s.run("live/first", "furrow", "apply", "-auto-approve").stdout; !strings.Contains(next, "0 added, 0 changed, 0 destroyed") {
		t.Errorf("the next run: %s", next)
	}
}

func TestMemoryStaysFlatUnderHugeOutput(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	s.write("unit/main.tf", "")
	s.write("unit/terragrunt.hcl", "")
	s.write("loud", "#!/bin/sh\n[ $1 = apply ] || exit 0\nyes $(printf %0200d 0) | head -c $SIZE\nhead -c $SIZE /dev/zero | tr '\\0' x\n")
	peak := func(size int) int64 {
		s.env["SIZE"], s.env["TG_TF_PATH"] = fmt.Sprint(size), s.path("loud")
		furrow := s.command(".", "furrow", applyAll...)
		stdout, err := furrow.StdoutPipe()
		s.check(err)
		s.check(furrow.Start())
		if passed, _ := io.Copy(io.Discard, stdout); furrow.Wait() != nil || passed < int64(2*size) {
			t.Fatalf("%d of %d bytes were passed on", passed, 2*size)
		}
		rss := int64(furrow.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // 32 bits on some systems
		if runtime.GOOS == "darwin" {
			return rss
		}
		return rss << 10
	}
	if quiet, loud := peak(1000), peak(100<<20); loud > quiet+40<<20 {
		t.Errorf("peak memory grew from %d MB to %d MB", quiet>>20, loud>>20)
	}
}
