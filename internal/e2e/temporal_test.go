//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"furrow/internal/dev/cloudtest"
)

func TestTemporal(t *testing.T) {
	t.Parallel()
	// With this limit a workflow continues as new after every few units.
	server := cloudtest.Temporal(t, "limit.historyCount.suggestContinueAsNew=20")
	for name, test := range map[string]func(*testing.T, *cluster){
		"AgreesWithLocalRun": agreesWithLocalRun, "OneApproval": oneApproval, "FlagsAndStacks": flagsAndStacks,
		"LostPlan": lostPlanIsRetried, "LostPlanBesideApply": lostPlanBesideApply,
		"ResumedApproval": resumedApproval, "Reset": resetWorkflow, "CtrlCWithoutWorkers": ctrlCWithoutWorkers,
		"LostApply": lostApplyIsNot, "StoppedWorker": stoppedWorker,
		"KilledClient": killedClient, "CtrlC": ctrlC, "FailFast": failFast,
		"LargePayloads": largePayloads, "Refusals": refusals, "TLS": tlsAndAPIKey,
		"Outage": outage, "CutOffWorker": cutOffWorker, "ArtifactsInS3": artifactsInS3, "Selections": selections,
		"EndDuringOutage": endDuringOutage, "OnlyOnTheClient": onlyOnTheClient,
		"SecretsAreDeleted": secretsAreDeleted, "KilledReview": killedReview, "OtherScopeOnWorker": otherScopeOnWorker,
		"Guide": guideOnWorkers, "Rules": rulesOnWorkers,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newCluster(t, server))
		})
	}
}

// networkStack is net <- app <- dns. app fails while $MARKS/break exists.
func (c *cluster) networkStack() {
	c.unit("net", "", `
variable "cidr" { default = "plain-output-value" }
resource "terraform_data" "net" { input = var.cidr }
output "id" { value = terraform_data.net.id }
output "cidr" { value = var.cidr }
output "password" {
  value     = "secret-output-value"
  sensitive = true
}`)
	c.unit("app", `
dependency "net" { config_path = "../net" }
inputs = merge(dependency.net.outputs, { marks = get_env("MARKS") })`, `
variable "id" {}
variable "cidr" {}
variable "marks" {}
variable "password" { sensitive = true }
resource "terraform_data" "app" {
  input = [var.id, var.cidr, var.password]
  lifecycle {
    precondition {
      condition     = !fileexists("${var.marks}/break")
      error_message = "Telltale-error-text."
    }
  }
}
output "url" { value = "https://${var.cidr}" }`)
	c.unit("dns", `
dependency "app" { config_path = "../app" }
inputs = dependency.app.outputs`, `
variable "url" {}
resource "terraform_data" "dns" { input = var.url }`)
	c.push()
}

type reportEntry struct{ Name, Result, Reason, Cause, Cmd string }

func (c *cluster) report(name string) (entries []reportEntry) {
	c.check(json.Unmarshal([]byte(c.read(name)), &entries))
	return entries
}

// history is the events of all workflows of the cluster's task queue, and how many of them continued as new.
func (c *cluster) history() (events string, continued int) {
	ctx := c.t.Context()
	server, err := client.DialContext(ctx, client.Options{HostPort: c.server})
	c.check(err)
	defer server.Close()
	listed, err := server.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + c.queue + "'"})
	c.check(err)
	for _, execution := range listed.GetExecutions() {
		id := execution.GetExecution()
		for all := server.GetWorkflowHistory(ctx, id.GetWorkflowId(), id.GetRunId(), false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
			event, err := all.Next()
			c.check(err)
			wire, err := proto.Marshal(event) // payloads are plain here, and base64 in JSON
			c.check(err)
			if events += string(wire); event.GetWorkflowExecutionContinuedAsNewEventAttributes() != nil {
				continued++
			}
		}
	}
	return events, continued
}

func agreesWithLocalRun(t *testing.T, c *cluster) {
	c.networkStack()
	c.addWorkers(2, 1)
	c.run(".", "git", "clone", "--quiet", "--branch=main", "remote.git", "local")
	local := *c.sandbox
	local.env = c.env.With(map[string]string{"STATES": c.env["STATES"] + "/local"})
	// What differs between any two runs: times, ids, and the order of a log's lines.
	varying := regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d\.\d+ |[0-9a-f-]{36}|\d+(\.\d+)?(ms|s)\b|\d+m\d+s`)
	lines := func(stdout string) []string {
		return slices.Sorted(strings.Lines(varying.ReplaceAllString(stdout, "")))
	}

	both := func(code int, args []string, patterns ...string) {
		t.Helper()
		flags := func(side string) []string {
			return slices.Concat([]string{"--non-interactive", "--report-file", c.path(side + ".json")}, args)
		}
		want := local.try("local", "furrow", slices.Concat([]string{"run", "--all"}, flags("local"))...)
		got := c.try("repo", "furrow", c.remotely(flags("remote")...)...)
		c.expect(want, code, patterns...)
		c.expect(got, code, patterns...)
		if diff := cmp.Diff(lines(want.stdout), lines(got.stdout)) + cmp.Diff(c.report("local.json"), c.report("remote.json")); diff != "" {
			t.Fatalf("%s differs (-local +workers):\n%s", args, diff)
		}
	}
	both(2, []string{"--", "plan", "-detailed-exitcode"}, `\[dns\].*"https://plain-output-value"`, `\[app\].*\(known after apply\),`)
	c.write("marks/break", "")
	both(1, []string{"apply"}, `\[app\].*Telltale-error-text`, `app: tofu: exit status 1`, "These were skipped: dns")
	c.check(os.Remove(c.path("marks/break")))
	c.write("values.tfvars", `cidr = "from-a-file"`)
	both(0, []string{"--", "apply", "-var-file=" + c.path("values.tfvars"), "-lock-timeout=4321s"}, `\[dns\].*https://from-a-file`)
	both(0, []string{"destroy"}, `\[net\].*Destroy complete! Resources: 1 destroyed`)

	events, continued := c.history()
	if !strings.Contains(events, `"unit":2`) || continued == 0 {
		t.Fatalf("the history has no unit, or never continued as new (%d times)", continued)
	}
	for _, private := range []string{"output-value", "from-a-file", "values.tfvars", "4321s", "Telltale", "exit status", "remote.git"} {
		if strings.Contains(events, private) {
			t.Errorf("the history holds %q", private)
		}
	}
	c.check(filepath.WalkDir(c.path("artifacts"), func(path string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if left, _ := filepath.Glob(c.path("repo/*/.terragrunt-cache")); len(left) > 0 {
		t.Errorf("the client ran units itself: %q", left)
	}
}

// Two workers that each destroy one object count together.
func rulesOnWorkers(_ *testing.T, c *cluster) {
	c.write("repo/furrow.hcl", "deny \"radius\" {\n when = change.destroys\n more_than = 1\n}")
	c.unit("a", "", `resource "terraform_data" "a" {}`)
	c.unit("b", `dependencies { paths = ["../a"] }`, `resource "terraform_data" "b" {}`)
	c.push()
	c.addWorkers(2, 1)
	c.expect(c.try("repo", "furrow", c.remotely("--non-interactive", "apply")...), 0)
	c.expect(c.try("repo", "furrow", c.remotely("--non-interactive", "destroy")...), 1,
		`\[b\].*1 destroyed`, `\[a\].*the rule "radius" .* is broken by 2 changes`, `!\[a\].*1 destroyed`)
	c.write("repo/furrow.hcl", `deny "radius" { when = change.destroys }`)
	c.push()
	c.expect(c.try("repo", "furrow", c.remotely("--non-interactive", "--allow", "radius", "destroy")...), 0, `\[a\].*1 destroyed`, "--allow lets it pass")
}

func oneApproval(t *testing.T, c *cluster) {
	c.networkStack()
	c.addWorkers(2, 1)
	planned := c.try("repo", "furrow", c.remotely("--out-dir", "plans", "--json-out-dir", "../json", "--plan-summary", "../summary.md", "plan")...)
	c.expect(planned, 0)
	for _, file := range []string{"repo/plans/net/tfplan.tfplan", "repo/plans/app/tfplan.json", "json/dns/tfplan.json", "summary.md"} {
		if c.read(file) == "" {
			t.Errorf("%s is empty", file)
		}
	}
	c.expect(c.try("repo/plans/app", "tofu", "apply", "-no-color", "tfplan.tfplan"), 1, "Cannot apply incomplete plan")
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, "--out-dir", "again", runID(planned.stderr)), 0, `\[dns\].*1 to add`)
	if c.read("again/net/tfplan.tfplan") != c.read("repo/plans/net/tfplan.tfplan") {
		t.Error("attach saved another plan")
	}
	apply := c.remotely("--out-dir", "plans", "--non-interactive", "apply")
	c.expect(c.try("repo", "furrow", apply...), 0, `\[app\].*Planning again with real values`, `\[dns\].*Apply complete! Resources: 1 added`)
	c.expect(c.try("repo", "furrow", apply...), 0, `\[dns\].*applied already`, "!Apply complete")
	c.check(os.RemoveAll(c.path("repo/plans")))

	review := c.command("repo", "furrow", c.remotely("--review", "destroy")...)
	review.Stdin = strings.NewReader("y\n")
	printed, err := review.CombinedOutput()
	c.check(err)
	c.expect(outcome{stdout: string(printed)}, 0, `(?s)1 to destroy.*Apply these plans\?.*\[dns\][^\n]*1 destroyed.*\[net\][^\n]*1 destroyed`)
	if state, _ := c.states.of("net"); state == "" || strings.Contains(state, "terraform_data") {
		t.Errorf("the state after the destroy: %s", state)
	}
}

func flagsAndStacks(_ *testing.T, c *cluster) {
	c.unit("catalog/echo", `
feature "size" { default = "small" }
inputs = { said = "${values.name} ${feature.size.value} ${get_env("WORKER")}" }`, `
variable "said" {}
variable "file" {}
output "said" { value = "${var.said} ${var.file}" }`)
	c.write("repo/é live/terragrunt.stack.hcl", `unit "one" {
  source = "../catalog/echo"
  path   = "one"
  values = { name = "generated" }
}`)
	c.write("repo/common.tfvars", `file = "committed"`)
	c.push()
	c.addWorkers(1, 1)
	c.env["TG_FEATURE"], c.env["TF_VAR_unsent"] = "size=large", "1"
	c.env["TG_TF_PATH"] = "terraform"
	got := c.try("repo", "furrow", c.remotely("--working-dir", "é live", "--log-format", "key-value", "--", "plan", "-var-file", c.path("repo/common.tfvars"))...)
	c.expect(got, 0, `prefix=.terragrunt-stack/one tf-path=terraform .*generated large worker1 committed`, "do not see this one's TF_VAR_unsent")
}

func (c *cluster) startApply(flags ...string) *process {
	return c.start("repo", c.env, c.remotely(append(flags, "--non-interactive", "--report-file", c.path("report.json"), "apply")...)...)
}

func (c *cluster) expectResults(want ...string) {
	c.t.Helper()
	var got []string
	for _, entry := range c.report("report.json") {
		got = append(got, entry.Name+" "+entry.Result)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Fatalf("the report has %q, want %q", got, want)
	}
}

// resumedApproval applies a unit before its dependency, on another worker than planned it, and then the rest.
func resumedApproval(_ *testing.T, c *cluster) {
	c.unit("base", "", `
variable "size" { default = "old" }
resource "terraform_data" "base" { input = var.size }
output "size" { value = var.size }`)
	c.unit("top", `
dependency "base" { config_path = "../base" }
inputs = { seen = dependency.base.outputs.size }`, `
variable "size" { default = "old" }
variable "seen" {}
resource "terraform_data" "seen" { input = var.seen }`)
	c.write("repo/new.tfvars", `size = "new"`)
	c.push()
	c.addWorkers(1, 1)
	c.expect(c.startApply().wait(), 0)
	c.expect(c.try("repo", "furrow", c.remotely("--out-dir", "../plans", "--", "plan", "-var-file="+c.path("repo/new.tfvars"))...), 0)
	c.workers["worker1"].signal(syscall.SIGTERM)
	c.workers["worker1"].wait()
	c.check(os.RemoveAll(c.path("worker1/cache")))
	c.addWorkers(1, 1)

	c.expect(c.startApply("--out-dir", "../plans", "--filter", "top").wait(), 0, "Planning again with real values")
	c.expect(c.startApply("--out-dir", "../plans").wait(), 0, `\[top\].*1 changed`)
	c.expect(c.startApply("--out-dir", "../plans").wait(), 0, `\[top\].*applied already`)
}

// fakeEngine makes a script the engine of the client and of workers yet to start. It runs body for an apply.
func (c *cluster) fakeEngine(body string) {
	c.write("engine", "#!/bin/sh\ncase $1 in\napply) "+body+";;\n*version) echo OpenTofu v1.11.0;;\nesac\n")
	c.env["TG_TF_PATH"] = c.path("engine")
}

func failFast(t *testing.T, c *cluster) {
	c.fakeEngine("echo $WORKER >> $MARKS/begun; exit 7")
	for i := range 4 {
		c.unit(fmt.Sprint("unit", i), "", "")
	}
	c.push()
	c.addWorkers(1, 1)
	c.expect(c.startApply("--fail-fast").wait(), 7, `Failed +1\s+Early Exits +3`)
	if begun := c.begun(); len(begun) != 1 {
		t.Errorf("%d units began, though all waited in Temporal's queue when the first failed", len(begun))
	}
	c.expect(c.startApply().wait(), 7, `Failed +4`)
}

func artifactsInS3(t *testing.T, c *cluster) {
	aws := cloudtest.Moto(t)
	for _, name := range []string{"AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		c.env[name] = aws[name]
	}
	c.fakeEngine("echo said by $WORKER")
	c.unit("only", "", "")
	c.push()
	c.addWorkers(1, 1)
	c.expect(c.startApply("--artifacts", "s3://runs/furrow").wait(), 1, "NoSuchBucket", "!Workers have the run")

	create, err := http.NewRequest(http.MethodPut, aws["AWS_ENDPOINT_URL"]+"/runs", nil)
	c.check(err)
	created, err := http.DefaultClient.Do(create)
	c.check(err)
	c.check(created.Body.Close())
	got := c.startApply("--artifacts", "s3://runs/furrow").wait()
	c.expect(got, 0, `\[only\].*said by worker1`)
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, runID(got.stderr)), 0, `\[only\].*said by worker1`)

	c.workers["worker1"].signal(syscall.SIGTERM)
	c.workers["worker1"].wait()
	c.env["AWS_ENDPOINT_URL"] = c.env["STATES"] // which has no such object
	c.queue += "-astray"
	c.addWorkers(1, 1)
	c.env["AWS_ENDPOINT_URL"] = aws["AWS_ENDPOINT_URL"]
	c.expect(c.startApply("--artifacts", "s3://runs/furrow").wait(), 1, `the worker \S+ cannot use the artifacts in s3://runs/furrow`, "!Workers have the run")
}

func selections(_ *testing.T, c *cluster) {
	c.fakeEngine("echo applied")
	c.unit("base", "", "")
	c.unit("gone", "", "")
	c.unit("top", `dependencies { paths = ["../base"] }`, "")
	c.unit("left", "exclude {\n if = true\n actions = [\"all\"]\n}", "")
	c.push()
	c.addWorkers(1, 2)
	c.expect(c.startApply().wait(), 0)
	c.expectResults("base succeeded", "gone succeeded", "left excluded", "top succeeded")

	c.check(os.RemoveAll(c.path("repo/gone")))
	c.write("repo/top/main.tf", "# changed")
	c.push()
	c.expect(c.startApply("--filter", "[HEAD~1...HEAD]").wait(), 0, `\[top\].*applied`, `!\[base\].*applied`)
	c.expect(c.startApply("--filter", "[HEAD~1...HEAD]", "--filter-allow-destroy").wait(), 1, "workers cannot run gone", "!applied")

	flags := c.remotely("--terragrunt-non-interactive")[2:]
	c.expect(c.try("repo", "furrow", slices.Concat([]string{"run-all", "apply"}, flags)...), 0, `(?s)\[base\][^\n]*applied.*\[top\][^\n]*applied`)
	c.expect(c.try("repo/base", "furrow", slices.Concat([]string{"apply", "--graph"}, flags)...), 0, `Succeeded +2`)
}

// onlyOnTheClient has runs that depend on files which are in no commit: units generated earlier, and a file of filters.
func onlyOnTheClient(_ *testing.T, c *cluster) {
	c.fakeEngine("echo applied")
	c.unit("catalog/plain", "", "")
	c.write("repo/net/terragrunt.stack.hcl", "unit \"vpc\" {\n source = \"../catalog/plain\"\n path = \"vpc\"\n}")
	c.unit("live/app", `dependency "vpc" { config_path = "../../net/.terragrunt-stack/vpc" }
inputs = dependency.vpc.outputs`, "")
	c.write("filters", "./catalog/plain")
	c.push()
	c.addWorkers(1, 1)
	c.run("repo/net", "furrow", "stack", "generate")
	apply := func(dir string, flags ...string) outcome {
		return c.try(dir, "furrow", c.remotely(append(flags, "--non-interactive", "apply")...)...)
	}
	c.expect(apply("repo/live"), 1, `app: \./app/terragrunt.hcl:2: reading the outputs`, "!app: .*checkouts")
	c.expect(apply("repo/live", "--queue-include-external"), 1, `vpc\].*applied`)
	c.expect(apply("repo/net/.terragrunt-stack"), 0, `\[vpc\].*applied`)
	c.expect(apply("repo", "--filters-file", "../filters"), 0, `Succeeded +1`)
}

// largePayloads has a planned output and a log that are each past Temporal's 2 MB for a payload, and 4 MB for a message.
func largePayloads(t *testing.T, c *cluster) {
	c.unit("large", `terraform {
  after_hook "talk" {
    commands = ["plan"]
    execute  = ["sh", "-c", "yes 0123456789abcdefghi | head -n 250000"]
  }
}`, `output "text" {
  value     = format("%05000000d", 1)
  sensitive = true
}`)
	c.unit("reader", `
dependency "large" { config_path = "../large" }
inputs = { digest = sha1(dependency.large.outputs.text) == sha1(format("%05000000d", 1)) }`, `
variable "digest" { type = bool }
output "arrived" { value = var.digest }`)
	c.push()
	c.addWorkers(2, 1)
	got := c.try("repo", "furrow", c.remotely("plan")...)
	if lines := strings.Count(got.stdout, "0123456789abcdefghi\n"); got.code != 0 || lines != 250000 || !strings.Contains(got.stdout, "arrived = true") {
		t.Fatalf("exit code %d, %d lines:\n%.3000s\n%.3000s", got.code, lines, got.stderr, strings.ReplaceAll(got.stdout, "0123456789abcdefghi\n", ""))
	}
}

func refusals(t *testing.T, c *cluster) {
	c.fakeEngine("echo $WORKER >> $MARKS/begun")
	refused := func(pattern string, args ...string) {
		t.Helper()
		c.expect(c.try("repo", "furrow", c.remotely(append([]string{"--non-interactive"}, args...)...)...), 1, pattern, "!Workers have the run")
	}
	c.unit("shared", "", "")
	refused("must be in a git repository that has one", "apply")
	c.commit()
	refused("has not been pushed to origin: push it", "apply")
	c.write("repo/shared/new.tf", "")
	refused(`uncommitted changes:\s+\?\? shared/new.tf`, "apply")
	c.push()
	refused("no Temporal server answers at 127.0.0.1:1", "--temporal", "127.0.0.1:1", "apply")
	refused("as HOST:PORT, such as", "--temporal", "127.0.0.1", "apply")
	refused("no worker serves the task queue", "--", "fmt", "-check")
	c.env["TEMPORAL_NAMESPACE"] = "elsewhere"
	refused("has no namespace elsewhere", "apply")
	c.expect(c.try(".", "furrow", "worker", "--temporal", c.server), 1, "has no namespace elsewhere")
	delete(c.env, "TEMPORAL_NAMESPACE")
	refused("needs --artifacts", "--artifacts=", "apply")
	refused("use s3://BUCKET/PREFIX", "--artifacts=ftp://host/x", "apply")
	refused("use --review in place of --no-auto-approve", "--no-auto-approve", "apply")
	refused("use --out-dir", "--", "plan", "-out=file")
	for _, command := range []string{"workspace select prod", "workspace new prod", "providers lock", "fmt", "init -upgrade",
		"init -backend-config key=other", "init -migrate-state", "plan -generate-config-out=new.tf"} {
		refused("would stay on one worker: run it without --temporal", strings.Fields("-- "+command)...)
	}
	c.expect(c.try(".", "furrow", "attach", "--temporal", c.server, "unheard-of"), 1, "has no run unheard-of")

	c.addWorkers(1, 1)
	c.write("repo/bare/terragrunt.hcl", "")
	c.write("repo/bare/main.tf", "")
	c.write("repo/declared/terragrunt.hcl", "remote_state {\n backend = \"local\"\n config = {}\n}")
	c.write("repo/sourced/terragrunt.hcl", `terraform { source = "../module" }`)
	c.write("repo/module/main.tf", "terraform {\n backend \"http\" {}\n}")
	c.write("repo/generated/terragrunt.hcl", `generate "b" {
  path      = "backend.tf"
  if_exists = "overwrite"
  contents  = "terraform {\n backend \"${get_env("WORKER") == "client" ? "http" : "local"}\" {}\n}"
}`)
	c.unit("reader", `dependencies { paths = ["../bare"] }`, "")
	c.push()
	refused("cannot share local state, which these units have: bare, declared\n", "apply")
	refused("cannot share local state, which these units have: bare\n", "--filter=reader", "apply")
	c.write("repo/shared/.terraform/environment", "prod")
	refused(`workspaces that are selected here: shared \(prod\)\n`, "--filter=shared", "apply")
	c.expect(c.startApply("--filter=generated").wait(), 1, "generated: workers cannot share local state")
	if begun := c.begun(); len(begun) > 0 {
		t.Errorf("an engine ran on %q", begun)
	}
}
