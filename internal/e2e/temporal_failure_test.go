//go:build unix

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// waitForGo marks that a command has begun and where, and waits for the mark "go" or the end of the test.
const waitForGo = `echo $WORKER >> $MARKS/begun; echo now waiting; while [ ! -e $MARKS/go ] && [ -e $MARKS ]; do sleep 0.2; done`

// slowStack is first <- slow <- last. slow creates one resource, and waits while it creates the second.
func (c *cluster) slowStack() {
	c.unit("first", "", `resource "terraform_data" "first" {}`)
	c.unit("slow", `dependencies { paths = ["../first"] }`, `
resource "terraform_data" "early" {}
resource "terraform_data" "late" {
  depends_on = [terraform_data.early]
  provisioner "local-exec" { command = "`+waitForGo+`" }
}`)
	c.unit("last", `dependencies { paths = ["../slow"] }`, `resource "terraform_data" "last" {}`)
	c.push()
	c.addWorkers(2, 1)
}

// losePlan kills the worker of a plan, and leaves the state locked for an operation.
func (c *cluster) losePlan(operation string) outcome {
	c.unit("only", `terraform {
  before_hook "wait" {
    commands = ["plan"]
    execute  = ["sh", "-c", "`+waitForGo+`"]
  }
}`, `resource "terraform_data" "only" {}`)
	c.push()
	c.addWorkers(2, 1)
	run := c.start("repo", c.env, c.remotely("--worker-timeout", "10", "--out-dir", "../plans", "plan")...)
	run.await("now waiting")
	lost := c.workers[c.awaitBegun()]
	lost.signal(syscall.SIGKILL)
	lost.wait()
	c.states.lock("only", operation)
	c.write("marks/go", "")
	return run.wait()
}

func lostPlanIsRetried(t *testing.T, c *cluster) {
	c.expect(c.losePlan("Plan"), 0, `(?s)now waiting.*worker was lost.*now waiting.*1 to add`, "furrow force-unlock left-behind")
	if workers := c.begun(); len(workers) < 2 || workers[0] == workers[1] {
		t.Errorf("the plan began on %q", workers)
	}
}

func lostPlanBesideApply(t *testing.T, c *cluster) {
	c.expect(c.losePlan("Apply"), 1, "Error acquiring the state lock", "!1 to add")
	if saved, _ := filepath.Glob(c.path("plans/only/*plan*")); len(saved) > 0 {
		t.Errorf("saved %q while an apply held the lock", saved)
	}
}

// resetWorkflow has the server hand out an apply again.
func resetWorkflow(t *testing.T, c *cluster) {
	c.fakeEngine("echo $WORKER >> $MARKS/begun")
	c.unit("only", "", "")
	c.push()
	c.addWorkers(1, 1)
	got := c.startApply().wait()
	c.expect(got, 0)
	workflow := []string{"--address", c.server, "--workflow-id", runID(got.stderr)}
	c.run(".", "temporal", slices.Concat([]string{"workflow", "reset", "--type", "FirstWorkflowTask", "--reason", "test"}, workflow)...)
	c.run(".", "temporal", slices.Concat([]string{"workflow", "result"}, workflow)...)
	if events, _ := c.history(); len(c.begun()) != 1 || !strings.Contains(events, "not started again") {
		t.Errorf("the apply began on %q", c.begun())
	}
}

// ctrlCWithoutWorkers cancels a run whose second unit is in the server's queue, and starts a worker afterwards.
func ctrlCWithoutWorkers(t *testing.T, c *cluster) {
	c.fakeEngine(waitForGo)
	c.unit("one", "", "")
	c.unit("two", "", "")
	c.push()
	c.addWorkers(1, 1)
	run := c.startApply()
	worker := c.workers[c.awaitBegun()]
	worker.signal(syscall.SIGTERM)
	worker.wait()
	run.signal(syscall.SIGINT)
	got := run.wait()
	c.expect(got, 128+int(syscall.SIGINT), "stays open until a worker closes it")
	c.addWorkers(1, 1)
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, runID(got.stderr)), 1, "it was cancelled", `Failed +1\s+Early Exits +1`)
	if begun := c.begun(); len(begun) != 1 {
		t.Errorf("applies began on %q", begun)
	}
}

func lostApplyIsNot(t *testing.T, c *cluster) {
	c.slowStack()
	run := c.startApply("--worker-timeout", "10")
	run.await("now waiting\n")
	c.workers[c.awaitBegun()].signal(syscall.SIGKILL)
	c.expect(run.wait(), 1, `slow: interrupted: the worker \S+ was lost during apply`, "force-unlock", "Then plan the unit", "These were skipped: last")
	c.expectResults("first succeeded", "last early exit", "slow failed")
	if workers := c.begun(); len(workers) != 1 {
		t.Errorf("the apply began on %q", workers)
	}
}

func (c *cluster) expectSavedState() {
	c.t.Helper()
	if state, locked := c.states.of("slow"); locked || !strings.Contains(state, `"early"`) || len(c.begun()) != 1 {
		c.t.Fatalf("slow began on %q; locked: %t; state: %s", c.begun(), locked, state)
	}
}

func stoppedWorker(_ *testing.T, c *cluster) {
	c.slowStack()
	run := c.startApply()
	worker := c.workers[c.awaitBegun()]
	worker.signal(syscall.SIGTERM)
	c.expect(worker.wait(), 0)
	c.expectSavedState()
	c.expect(run.wait(), 1, `slow: interrupted: the worker \S+ was stopped during apply`, `\[slow\].*Interrupt received`)
}

func killedClient(_ *testing.T, c *cluster) {
	c.slowStack()
	run := c.startApply()
	run.await("now waiting\n")
	run.signal(syscall.SIGKILL)
	attach := []string{"attach", "--temporal", c.server, "--report-file", "report.json", runID(run.wait().stderr)}

	hungUp := c.start(".", c.env, attach...)
	hungUp.await("now waiting\n")
	hungUp.signal(syscall.SIGTERM)
	c.expect(hungUp.wait(), 128+int(syscall.SIGTERM), "To follow it again: furrow attach")

	attached := c.start(".", c.env, attach...)
	attached.await("now waiting\n")
	c.write("marks/go", "")
	whole := `(?s)\[first\][^\n]*1 added.*\[slow\][^\n]*2 added.*\[last\][^\n]*1 added.*Succeeded +3`
	c.expect(attached.wait(), 0, whole, `!(?s): now waiting\n.*: now waiting\n`)
	c.expectResults("first succeeded", "last succeeded", "slow succeeded")

	for _, worker := range c.workers {
		worker.signal(syscall.SIGTERM)
		worker.wait()
	}
	c.expect(c.start(".", c.env, attach...).wait(), 0, whole)
}

func ctrlC(_ *testing.T, c *cluster) {
	c.slowStack()
	run := c.startApply()
	c.awaitBegun()
	run.signal(syscall.SIGINT)
	got := run.wait()
	c.expect(got, 128+int(syscall.SIGINT), "Cancelling the run", `\[slow\].*Interrupt received`, "slow: the run was cancelled: tofu", "the run was stopped")
	c.expectSavedState()
	c.expectResults("first succeeded", "last early exit", "slow failed")
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, runID(got.stderr)), 1, "the run was stopped: it was cancelled")
}

// outage cuts the client and the workers off from the server for longer than one heartbeat may take.
func outage(t *testing.T, c *cluster) {
	line := newLine(t, c.server)
	c.server = line.address
	c.slowStack()
	run := c.startApply()
	worker := c.workers[c.awaitBegun()]
	line.cut(true)
	worker.await("A heartbeat did not reach")
	time.Sleep(time.Second) // for an engine that was wrongly interrupted to say so
	line.cut(false)
	c.write("marks/go", "")
	c.expect(run.wait(), 0, `Succeeded +3`, "!Interrupt")
}

// endDuringOutage has an apply end while the server is out of reach, for longer than the SDK would try to report that.
func endDuringOutage(t *testing.T, c *cluster) {
	line := newLine(t, c.server)
	c.server = line.address
	c.fakeEngine(waitForGo)
	c.unit("one", "", "")
	c.unit("two", `dependencies { paths = ["../one"] }`, "")
	c.push()
	c.addWorkers(1, 1)
	run := c.startApply("--worker-timeout", "90")
	worker := c.workers[c.awaitBegun()]
	line.cut(true)
	c.write("marks/go", "")
	worker.await("the end of a unit did not reach")
	run.await("does not say which units are running")
	line.cut(false)
	c.expect(run.wait(), 0, `Succeeded +2`)
}

// cutOffWorker has a worker that lives on after the server has given it up.
func cutOffWorker(t *testing.T, c *cluster) {
	server, line := c.server, newLine(t, c.server)
	c.server = line.address
	c.slowStack()
	c.server = server
	run := c.startApply("--worker-timeout", "10")
	c.awaitBegun()
	line.cut(true)
	time.Sleep(12 * time.Second)
	line.cut(false)
	c.expect(run.wait(), 1, `slow: interrupted: the worker \S+ was lost during apply`)
	eventually(t, func() bool { _, locked := c.states.of("slow"); return !locked }, func() string { return "the engine to stop" })
	c.expectSavedState()
}
