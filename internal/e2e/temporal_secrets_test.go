//go:build unix

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// kept lists the artifacts that hold a plan, planned outputs or a text.
func (c *cluster) kept(text string) (found []string) {
	paths, _ := filepath.Glob(c.path("artifacts/*/*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		c.check(err)
		if slices.Contains([]string{".approved", ".planned", ".plans"}, filepath.Ext(path)) ||
			bytes.Contains(data, []byte("tfplan")) || bytes.Contains(data, []byte(text)) {
			found = append(found, filepath.Base(path))
		}
	}
	return found
}

func (c *cluster) expectNothingKept(when string) {
	c.t.Helper()
	if found := c.kept("typed-secret"); len(found) > 0 {
		c.t.Errorf("%s the artifacts keep %q", when, found)
	}
}

func secretsAreDeleted(_ *testing.T, c *cluster) {
	const module = "variable \"word\" { sensitive = true }\nresource \"terraform_data\" \"it\" {}\noutput \"id\" { value = terraform_data.it.id }"
	c.unit("base", "", module)
	c.unit("top", "dependency \"base\" { config_path = \"../base\" }\ninputs = dependency.base.outputs", module)
	c.push()
	c.addWorkers(1, 2)
	for _, answer := range []string{"n", "y"} {
		review := c.command("repo", "furrow", c.remotely("--review", "--", "apply", "-var", "word=typed-secret")...)
		review.Stdin = strings.NewReader(answer + "\n")
		printed, err := review.CombinedOutput()
		c.check(err)
		c.expectNothingKept("after the answer " + answer)
		planning, _, _ := strings.Cut(string(printed), "Apply these plans?")
		attach := []string{"attach", "--temporal", c.server, runID(planning)}
		c.expect(c.try(".", "furrow", attach...), 0, `\[top\].*1 to add`)
		c.expect(c.try(".", "furrow", append(attach, "--out-dir", "late")...), 1, "have been deleted")
	}
	failed := c.try("repo", "furrow", c.remotely("--", "plan", "-var", "undeclared=typed-secret")...)
	c.expect(failed, 1)
	c.expectNothingKept("after a failure")
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, runID(failed.stderr)), 1, regexp.QuoteMeta(`undeclared="${REDACTED?}"`))
}

// killedReview loses the client during the plan of a review. Its plans wait for attach, but only until the next run.
func killedReview(t *testing.T, c *cluster) {
	c.unit("only", `terraform {
  before_hook "wait" {
    commands = ["plan"]
    execute  = ["sh", "-c", "echo now waiting; until [ -e $MARKS/go ]; do sleep 0.1; done"]
  }
}`, "variable \"word\" { sensitive = true }\nresource \"terraform_data\" \"it\" {}")
	c.push()
	c.addWorkers(1, 1)
	run := c.start("repo", c.env, c.remotely("--review", "--non-interactive", "--", "apply", "-var", "word=typed-secret")...)
	run.await("now waiting\n")
	run.signal(syscall.SIGKILL)
	id, killed := runID(run.wait().stderr), time.Now()
	c.write("marks/go", "")
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, id), 0, "applies nothing")
	if found := c.kept("typed-secret"); !slices.Equal(found, []string{"0.1.plans"}) {
		t.Errorf("the ended run keeps %q, want only its plan", found)
	}
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, "--out-dir", "plans", id), 0)
	time.Sleep(time.Until(killed.Add(11 * time.Second))) // until then the client might only be slow
	c.expect(c.try("repo", "furrow", c.remotely("--out-dir", "../plans", "--non-interactive", "apply")...), 0, "1 added")
	if found, _ := filepath.Glob(c.path("artifacts/*/*.plans")); len(found) > 0 {
		t.Errorf("the next run left %q", found)
	}
}

// otherScopeOnWorker has a worker whose environment would turn an apply into a destroy, and a client whose own limits it.
func otherScopeOnWorker(t *testing.T, c *cluster) {
	c.fakeEngine("echo $WORKER >> $MARKS/begun")
	c.unit("base", "", "")
	c.unit("top", `dependencies { paths = ["../base"] }`, "")
	c.push()
	c.env["TF_CLI_ARGS_apply"] = "-destroy"
	c.addWorkers(1, 1)
	c.env["TF_CLI_ARGS_apply"] = ""
	c.expect(c.startApply().wait(), 1, "base: this unit would apply with -destroy on the worker")
	c.env["TF_CLI_ARGS_apply"] = "-destroy -target=a.b"
	c.expect(c.startApply().wait(), 1, "top: .*but with -destroy -target=a.b on the client")
	if begun := c.begun(); len(begun) > 0 {
		t.Errorf("an engine ran on %q", begun)
	}
	c.env["TF_CLI_ARGS_apply"] = "-destroy"
	c.expect(c.startApply().wait(), 0, "Destroy all that is in these 2 units")
}
