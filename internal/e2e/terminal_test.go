//go:build !windows

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// typist sits at a terminal on which furrow runs.
type typist struct {
	t        *testing.T
	cmd      *exec.Cmd
	terminal *os.File
	chunks   chan string
	seen     string
}

func (s *sandbox) onTerminal(t *testing.T, args ...string) *typist {
	t.Helper()
	user := &typist{t: t, cmd: s.command(".", "furrow", args...), chunks: make(chan string, 1024)}
	var err error
	user.terminal, err = pty.StartWithSize(user.cmd, &pty.Winsize{Rows: 40, Cols: 100})
	s.check(err)
	t.Cleanup(func() { _, _ = user.cmd.Process.Kill(), user.terminal.Close() })
	go func() {
		defer close(user.chunks)
		for buffer := make([]byte, 4096); ; {
			n, err := user.terminal.Read(buffer)
			if user.chunks <- string(buffer[:n]); err != nil {
				return
			}
		}
	}()
	return user
}

// await reads until the text so far matches. After its end, that is a failure.
func (u *typist) await(pattern string) {
	u.t.Helper()
	deadline := time.After(2 * time.Minute)
	for !regexp.MustCompile(pattern).MatchString(u.seen) {
		select {
		case chunk, open := <-u.chunks:
			if u.seen += chunk; open {
				continue
			}
		case <-deadline:
		}
		u.t.Fatalf("%q never appeared in:\n%q", pattern, u.seen)
	}
}

func (u *typist) answer(prompt, text string) {
	u.t.Helper()
	u.await(prompt + `(\x1b\[[0-9;]*m)*$`)
	if _, err := u.terminal.WriteString(text + "\n"); err != nil {
		u.t.Fatal(err)
	}
}

func (u *typist) finish() {
	u.t.Helper()
	for chunk := range u.chunks {
		u.seen += chunk
	}
	if err := u.cmd.Wait(); err != nil {
		u.t.Fatalf("%v after:\n%s", err, u.seen)
	}
}

func TestProgressOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	// The two units take turns, and end only when the test has seen both running.
	s.write("engine", `#!/bin/sh
case "$1" in -version) echo "OpenTofu v1.11.5"; exit ;; esac
echo "first of $TF_VAR_name"
until [ -e "$HOME/go" ]; do sleep 0.05; done
echo "second of $TF_VAR_name"
`)
	for name, more := range map[string]string{"a": "", "b": "", "c": `dependencies { paths = ["../a", "../b"] }`} {
		s.write(name+"/main.tf", "")
		s.write(name+"/terragrunt.hcl", `inputs = { name = "`+name+`" }`+"\n"+more)
	}
	user := s.onTerminal(t, "validate", "--all", "--parallelism", "2", "--no-auto-init", "--tf-path", "./engine")
	user.await(`0 done, 2 running, 1 waiting, 0 failed \| [1-9]\d*s \| [ab], [ab]`)
	s.check(os.WriteFile(s.env["HOME"]+"/go", nil, 0o644))
	user.finish()

	order := ""
	for _, line := range regexp.MustCompile(`(?:first|second) of (.)`).FindAllStringSubmatch(user.seen, -1) {
		order += line[1]
	}
	if order != "aabbcc" && order != "bbaacc" {
		t.Errorf("the units' lines came in the order %s", order)
	}
	if _, summary, _ := strings.Cut(user.seen, "Run Summary"); !strings.Contains(summary, "Succeeded") || strings.Contains(summary, "running") {
		t.Errorf("the run did not end with a plain summary:\n%q", user.seen)
	}
}

func TestPromptsOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	s.write("a/terragrunt.hcl", "")
	s.write("a/main.tf", `output "done" { value = "applied" }`)
	user := s.onTerminal(t, "run", "--all", "--no-auto-approve", "apply")
	user.answer(`\(y/n\) `, "y")
	user.answer(`Enter a value:(\x1b\[[0-9;]*m)* `, "yes")
	user.finish()
	if got := s.run("a", "furrow", "output", "-raw", "done").stdout; got != "applied" {
		t.Errorf("got %q after:\n%s", got, user.seen)
	}
}

func TestATerminalShowsWhatMatters(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, engine)
			s.write("same/terragrunt.hcl", "terraform {\n"+`before_hook "greet" {`+"\n"+`commands = ["plan"]`+"\n"+`execute = ["echo", "greetings"]`+"\n}\n}")
			s.write("same/main.tf", `resource "terraform_data" "steady" {}`)
			s.write("net/terragrunt.hcl", "")
			s.write("net/main.tf", `resource "terraform_data" "net" { triggers_replace = 1 }`+"\n"+`output "id" { value = terraform_data.net.id }`)
			s.write("app/terragrunt.hcl", `dependency "net" { config_path = "../net" }`+"\n"+`inputs = { id = dependency.net.outputs.id }`)
			s.write("app/main.tf", `variable "id" {}`+"\n"+`resource "terraform_data" "app" { triggers_replace = var.id }`)
			s.run(".", "furrow", "run", "--all", "--non-interactive", "apply")
			s.write("net/main.tf", strings.Replace(s.read("net/main.tf"), "= 1", "= 2", 1))

			user := s.onTerminal(t, "run", "--all", "--review", "apply")
			user.await(`replace terraform_data.app \(forced by triggers_replace, from output id of net\)\s+Apply these plans`)
			user.answer(`\(y/n\) `, "y")
			user.finish()
			user.expect(map[string]int{"terraform_data.app must be replaced": 1, "terraform_data.app: Creation complete": 1, "steady": 0, "No changes": 0, "Refreshing": 0})

			s.write("bad/terragrunt.hcl", "")
			s.write("bad/main.tf", `output "x" { value = var.nope }`)
			user = s.onTerminal(t, "run", "--all", "plan")
			user.await(`(?s)Run Summary.*\[bad\].*has not been declared.*To run the failed units again`)
			user.expect(map[string]int{"has not been declared": 1, "Initializing": 0, "No changes": 0})

			user = s.onTerminal(t, "run", "--filter", "same", "--full-output", "plan")
			user.finish()
			user.expect(map[string]int{"greetings": 1, "Refreshing": 1, "No changes": 1})
		})
	}
}

// expect checks how often some texts have appeared.
func (u *typist) expect(counts map[string]int) {
	u.t.Helper()
	for text, want := range counts {
		if got := strings.Count(u.seen, text); got != want {
			u.t.Errorf("%q appeared %d times, not %d, in:\n%s", text, got, want, u.seen)
		}
	}
}

func TestAQuietUnitsQuestionIsShown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	s.write("a/main.tf", "")
	s.write("a/login", "#!/bin/sh\necho 'open the browser'\nuntil [ -e \"$HOME/go\" ]; do sleep 0.05; done\nprintf 'Code: '\nread code\necho \"got $code\"\n")
	s.write("a/terragrunt.hcl", "terraform {\n"+`before_hook "login" {`+"\n"+`commands = ["plan"]`+"\n"+`execute = ["./login"]`+"\n}\n}")
	user := s.onTerminal(t, "run", "--all", "plan")
	user.await("open the browser")
	s.check(os.WriteFile(s.env["HOME"]+"/go", nil, 0o644))
	user.answer("Code: ", "7")
	user.await("got 7")
	user.finish()
}
