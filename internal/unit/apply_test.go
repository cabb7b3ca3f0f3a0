//go:build unix

package unit_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/stack"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// A rig is a repository whose units are run one at a time, by a real engine whose calls are noted.
type rig struct {
	t        *testing.T
	dir      string
	settings stack.Settings
	planned  map[string]*preview.Result // the last plan of the unit "up", by preview.Key
	printed  strings.Builder
}

func newRig(t *testing.T, name string) *rig {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir()}
	program, err := exec.LookPath(name)
	r.check(err)
	r.write("bin/"+name, fmt.Sprintf("#!/bin/sh\necho \"$1\" >>'%s'\nexec '%s' \"$@\"\n", r.path("calls"), program))
	r.settings = stack.Settings{
		CacheDir: t.TempDir(), Unit: unit.Settings{Engine: r.path("bin/" + name), StartDir: r.dir, ProcessDir: r.dir},
		Env: proc.Env{"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "TF_CLI_CONFIG_FILE": os.Getenv("TF_CLI_CONFIG_FILE"), "CHECKPOINT_DISABLE": "1", "ROOT": r.dir},
	}
	return r
}

func withEachEngine(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, name := range []string{"tofu", "terraform"} {
		t.Run(name, func(t *testing.T) { test(newRig(t, name)) })
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, &r.printed)
	}
}

func (r *rig) write(name, text string) {
	r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.check(os.WriteFile(r.path(name), []byte(text), 0o755))
}

// read returns the words of a file, which may be missing.
func (r *rig) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return strings.Join(strings.Fields(string(text)), " ")
}

// unit writes a unit whose state is NAME.tfstate.
func (r *rig) unit(name, config, module string) {
	r.write(name+"/main.tf", module)
	r.write(name+"/terragrunt.hcl", fmt.Sprintf(`remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = %q }
}
%s`, r.path(name+".tfstate"), config))
}

// with calls work with a Runner that has read nothing yet.
func (r *rig) with(name, line string, work func(*unit.Runner, unit.Job) error) error {
	r.t.Helper()
	out, args := console.New(console.Options{Dir: r.dir, NonInteractive: true}, strings.NewReader(""), &r.printed, &r.printed), engine.ParseArgs(strings.Fields(line))
	defer out.Close()
	repository := stack.Open(r.settings, out, args)
	defer repository.Close()
	u, err := repository.Loader.Unit(r.path(name))
	r.check(err)
	job := unit.Job{Unit: u, Args: args, Out: out.Unit(u.Dir), Many: true}
	defer job.Out.Close()
	return work(repository.Runner, job)
}

func (r *rig) run(line string) error {
	return r.with("db", line, func(runner *unit.Runner, job unit.Job) error {
		_, err := runner.Run(r.t.Context(), job)
		return err
	})
}

// save plans a unit into the set. Any other unit is planned with the outputs that the plan of "up" leaves.
func (r *rig) save(name, line string) {
	r.t.Helper()
	r.check(r.with(name, line, func(runner *unit.Runner, job unit.Job) error {
		options := unit.PlanOptions{Name: name, Saved: true, Outputs: name == "up", Upstream: r.planned}
		_, planned, err := runner.Plan(r.t.Context(), job, options)
		r.check(err)
		if name == "up" {
			r.planned = map[string]*preview.Result{"../up/terragrunt.hcl": &planned.Result}
		}
		return approval.Set{Dir: r.path("plans")}.Save(name, planned.Saved)
	}))
}

func (r *rig) applySaved(name string) error {
	return r.with(name, "apply", func(runner *unit.Runner, job unit.Job) error {
		approved, err := approval.Set{Dir: r.path("plans")}.Open(name)
		r.check(err)
		_, err = runner.Apply(r.t.Context(), job, approved)
		return err
	})
}

// refuses checks that try fails with a text in its message, and leaves a unit's state as it is.
func (r *rig) refuses(name, text string, try func() error) {
	r.t.Helper()
	before := r.read(name + ".tfstate")
	if err := try(); !strings.Contains(fmt.Sprint(err), text) || r.read(name+".tfstate") != before {
		r.t.Fatalf("got %v, want %q and no change to the state\n%s", err, text, &r.printed)
	}
}

const disk = "variable \"size\" {}\nresource \"terraform_data\" \"disk\" { input = var.size }"

func TestASavedPlanIsRefusedUpFrontWhileItsUnitMoves(t *testing.T) {
	r := newRig(t, "tofu")
	r.unit("db", "", "")
	r.write("db/"+unit.MoveRecord, `{"version": 1, "command": "furrow move db data"}`)
	r.refuses("db", "run: furrow move db data", func() error {
		return r.with("db", "apply", func(runner *unit.Runner, job unit.Job) error {
			return runner.CheckApproval(t.Context(), job, &approval.Approval{Record: approval.NewRecord()})
		})
	})
}

func TestAPlanThatStillHoldsCostsOneCall(t *testing.T) {
	r := newRig(t, "tofu")
	r.unit("db", `inputs = { size = "approved" }`, disk)
	r.save("db", "plan")
	r.unit("db", `inputs = { size = "edited" }`, disk)
	r.write("calls", "")
	r.check(r.applySaved("db"))
	r.check(r.applySaved("db"))
	if calls, state := r.read("calls"), r.read("db.tfstate"); calls != "apply" || !strings.Contains(state, "approved") {
		t.Errorf("the calls %q left %s", calls, state)
	}
}

func TestEveryWayToDestroyMeetsTheProtection(t *testing.T) {
	r := newRig(t, "tofu")
	r.unit("db", `inputs = { size = 1 }`, disk)
	r.check(r.run("apply -auto-approve"))
	r.save("db", "plan -destroy")
	r.unit("db", "inputs = { size = 1 }\nprevent_destroy = true", disk)
	for _, try := range []func() error{
		func() error { return r.run("destroy -auto-approve") },
		func() error { return r.applySaved("db") },
		func() error { return r.run("apply " + r.path("plans/db/tfplan.tfplan")) },
		func() error {
			r.settings.Env["TF_CLI_ARGS_apply"] = "-destroy"
			return r.run("apply -auto-approve")
		},
	} {
		r.refuses("db", "prevent_destroy", try)
	}
}

func TestAPlanFileIsNotAppliedFromAnotherUnit(t *testing.T) {
	withEachEngine(t, func(r *rig) {
		r.unit("db", "", disk)
		r.unit("other", "inputs = { size = 1 }", disk)
		r.save("other", "plan")
		// In a set the record lies beside the file. A copy of the file alone is like a plan of Terragrunt's.
		content, err := os.ReadFile(r.path("plans/other/tfplan.tfplan"))
		r.check(err)
		r.write("copy.tfplan", string(content))
		for _, file := range []string{"plans/other/tfplan.tfplan", "copy.tfplan"} {
			r.refuses("other", "the plan was made for the state at", func() error { return r.run("apply " + r.path(file)) })
		}
	})
}

func TestAFileInASetIsHeldToTheOutputsThatItAssumed(t *testing.T) {
	r := newRig(t, "tofu")
	r.write("up.tfstate", `{"version": 4, "serial": 1, "lineage": "a", "outputs": {"size": {"type": "string", "value": "applied"}}}`)
	r.unit("up", "", `output "size" { value = "planned" }`)
	r.unit("db", "dependency \"up\" { config_path = \"../up\" }\ninputs = dependency.up.outputs", disk)
	r.save("up", "plan")
	r.save("db", "plan")
	r.refuses("db", "differs from the approved one", func() error { return r.run("apply " + r.path("plans/db/tfplan.tfplan")) })
}

func TestEveryWayToDestroyMeetsAnExcludeBlock(t *testing.T) {
	r := newRig(t, "tofu")
	r.unit("db", "exclude {\n if = true\n no_run = true\n actions = [\"destroy\"]\n}", `output "id" { value = 1 }`)
	r.save("db", "plan -destroy")
	r.write("calls", "")
	r.check(r.applySaved("db"))
	r.settings.Env["TF_CLI_ARGS_apply"] = "-destroy"
	r.check(r.run("apply -auto-approve"))
	if calls := r.read("calls"); calls != "" {
		t.Errorf("the engine ran %q", calls)
	}
}

func TestAStageForARuleReplacesOnceAndTakesMovesAlong(t *testing.T) {
	const module = `variable "cidr" {}
resource "terraform_data" "base" {
  provisioner "local-exec" { command = "echo made >>$ROOT/log" }
}
resource "terraform_data" "source" {
  input      = var.cidr
  depends_on = [terraform_data.base]
}
resource "terraform_data" "ingress" { input = terraform_data.source.output }
`
	r := newRig(t, "tofu")
	r.unit("db", "", module+`resource "terraform_data" "old" {}`)
	r.check(r.run("apply -auto-approve -var cidr=a"))
	r.write("furrow.hcl", `deny "open" { when = change.address == "terraform_data.ingress" && change.after.input == "any" }`)
	r.unit("db", "", module+"resource \"terraform_data\" \"new\" {}\nmoved {\n from = terraform_data.old\n to = terraform_data.new\n}")
	r.check(r.run("apply -auto-approve -var cidr=b -replace=terraform_data.base"))
	if log := r.read("log"); log != "made made" {
		t.Errorf("after one creation and one replacement, the log has %q", log)
	}
}

func TestOutIsWrittenUnderChdirWhenARuleNeedsThePlanToo(t *testing.T) {
	r := newRig(t, "tofu")
	r.write("furrow.hcl", `deny "losses" { when = change.destroys }`)
	r.write("db/terragrunt.hcl", "")
	r.write("db/sub/main.tf", `resource "terraform_data" "disk" { input = "saved" }`)
	r.check(r.run("-chdir=sub plan -out=" + r.path("saved.tfplan")))
	r.check(r.run("-chdir=sub apply " + r.path("saved.tfplan")))
	if !strings.Contains(r.printed.String(), "Apply complete! Resources: 1 added") {
		t.Error(&r.printed)
	}
}

func TestWhatTheHolderOfTheLockAppliedIsNotOwnProgress(t *testing.T) {
	withEachEngine(t, func(r *rig) {
		r.unit("db", "", disk)
		r.check(r.run("apply -auto-approve -var size=1"))
		r.save("db", "plan -var size=2")
		r.check(r.run("apply -auto-approve -var size=3"))

		// A lock of the engines' kind belongs to the process, and ends when that closes the file. So nothing reads it meanwhile.
		state, err := os.OpenFile(r.path("db.tfstate"), os.O_RDWR, 0)
		r.check(err)
		r.check(syscall.FcntlFlock(state.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
		err = r.applySaved("db")
		if r.check(state.Close()); !errors.Is(err, engine.ErrLocked) {
			r.t.Fatalf("got %v\n%s", err, &r.printed)
		}
		r.refuses("db", "than when the plan was made", func() error { return r.applySaved("db") })
	})
}

func TestAFailedApplyNotesWhatItReplacedOnRequest(t *testing.T) {
	withEachEngine(t, func(r *rig) {
		r.unit("db", "", `resource "terraform_data" "first" { for_each = toset(["a"]) }
resource "terraform_data" "fragile" {
  triggers_replace = terraform_data.first["a"].id
  provisioner "local-exec" { command = "! test -e $ROOT/broken" }
}`)
		r.check(r.run("apply -auto-approve"))
		r.write("broken", "")
		for _, flags := range []string{"", "-json"} {
			r.save("db", `plan -replace=terraform_data.first["a"] -replace=terraform_data.fragile`)
			r.settings.Env["TF_CLI_ARGS_apply"] = flags
			failure := r.applySaved("db")
			approved, err := approval.Set{Dir: r.path("plans")}.Open("db")
			if r.check(err); failure == nil || !slices.Equal(approved.Replaced, []string{`terraform_data.first["a"]`}) {
				r.t.Errorf("with the flags %q it noted %q, after %v", flags, approved.Replaced, failure)
			}
		}
	})
}

func TestAFormerSecretIsNoKeyInASummary(t *testing.T) {
	r := newRig(t, "tofu")
	r.write("up.tfstate", `{"version": 4, "serial": 1, "lineage": "a", "outputs": {"token": {"type": "string", "value": "former-secret", "sensitive": true}}}`)
	r.unit("up", "", "")
	r.write("db/child/main.tf", "variable \"keys\" {}\nresource \"terraform_data\" \"this\" { for_each = toset(var.keys) }")
	write := func(inputs string) {
		r.unit("db", "dependency \"up\" { config_path = \"../up\" }\ninputs = {\n"+inputs+"\n}", `variable "token" {}
variable "users" { type = map(string) }
variable "zones" { type = set(string) }
resource "terraform_data" "grant" { for_each = toset(["public", var.token]) }
resource "terraform_data" "user" { for_each = var.users }
resource "terraform_data" "zone" { for_each = var.zones }
module "child" {
  source = "./child"
  keys   = length(var.zones) > 0 ? [var.token] : []
}`)
	}
	write(`token = dependency.up.outputs.token, users = { ann = dependency.up.outputs.token, bob = "" }, zones = ["a"]`)
	r.check(r.run("apply -auto-approve"))
	r.write("up.tfstate", strings.Replace(r.read("up.tfstate"), "former-secret", "present-secret", 1))
	write(`token = dependency.up.outputs.token, users = { ann = dependency.up.outputs.token }, zones = []`)
	r.check(r.with("db", "plan", func(runner *unit.Runner, job unit.Job) error {
		_, planned, err := runner.Plan(t.Context(), job, unit.PlanOptions{JSON: true})
		r.check(err)
		var got []string
		for _, resource := range planned.Resources {
			got = append(got, strings.ReplaceAll(resource.Address, "terraform_data.", ""))
		}
		slices.Sort(got)
		if want := `grant[(sensitive)] grant[(sensitive)] module.child.this[(sensitive)] user["bob"] zone["a"]`; strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
		return nil
	}))
}

func TestAFailedAfterHookRunsAgainWithoutTheEngine(t *testing.T) {
	r := newRig(t, "tofu")
	r.unit("db", `inputs = { size = 1 }
terraform {
  after_hook "announce" {
    commands = ["apply"]
    execute  = ["sh", "-c", "echo ran >>$ROOT/hook && test -e $ROOT/mended"]
  }
}`, disk)
	r.save("db", "plan")
	if err := r.applySaved("db"); err == nil {
		t.Fatal("the hook did not fail")
	}
	r.write("calls", "")
	r.refuses("db", "announce", func() error { return r.applySaved("db") })
	r.write("mended", "")
	r.check(r.applySaved("db"))
	r.check(r.applySaved("db"))
	if hook, calls := r.read("hook"), r.read("calls"); hook != "ran ran ran" || calls != "" {
		t.Errorf("the hook %s, with the calls %q", hook, calls)
	}
}

func TestAListIsNotTakenForASet(t *testing.T) {
	withEachEngine(t, func(r *rig) {
		r.unit("up", "", "resource \"terraform_data\" \"a\" { input = \"m\" }\noutput \"late\" { value = terraform_data.a.output }")
		r.save("up", "plan")
		// Only the plans can tell that a secret has changed.
		write := func(name, function, secret string) {
			r.unit(name, "dependency \"up\" { config_path = \"../up\" }\ninputs = { late = dependency.up.outputs.late, secret = \""+secret+"\" }",
				"variable \"late\" { type = string }\nvariable \"secret\" { sensitive = true }\n"+
					"resource \"terraform_data\" \"a\" { triggers_replace = "+function+"([nonsensitive(var.secret), var.late]) }")
		}
		write("set", "toset", "z")
		write("list", "tolist", "m")
		r.save("set", "plan")
		r.save("list", "plan")
		r.check(r.applySaved("up"))
		r.check(r.applySaved("set")) // ["z", unknown] has become ["m", "z"]
		write("list", "tolist", "a") // and ["m", unknown] would become ["a", "m"]
		r.refuses("list", "another value for triggers_replace", func() error { return r.applySaved("list") })
	})
}

func TestOutputsCostOneInitAndOneOutputAtAnyDepth(t *testing.T) {
	const generate = `generate = { path = "backend.tf", if_exists = "overwrite" }`
	for name, c := range map[string]struct {
		generate, module string
		applied          bool
	}{
		"generated backend":              {generate, "", true},
		"generated backend, no state":    {generate, "", false},
		"the module's backend":           {"", "terraform {\n backend \"local\" {}\n}", true},
		"the module's backend, no state": {"", "terraform {\n backend \"local\" {}\n}", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "tofu")
			r.settings.Unit.NoStateReads = true
			for i := range 5 {
				config := fmt.Sprintf("remote_state {\n backend = \"local\"\n %s\n config = { path = %q }\n}\n", c.generate, r.path(fmt.Sprint(i, ".tfstate")))
				if i > 0 {
					config += fmt.Sprintf("dependency \"up\" { config_path = \"../u%d\" }\ninputs = { id = dependency.up.outputs.id }", i-1)
				}
				r.write(fmt.Sprintf("u%d/terragrunt.hcl", i), config)
				if r.write(fmt.Sprintf("u%d/main.tf", i), c.module); c.applied {
					r.write(fmt.Sprint(i, ".tfstate"), `{"version": 4, "serial": 1, "lineage": "a", "outputs": {"id": {"type": "string", "value": "x"}}}`)
				}
			}
			r.check(r.with("u4", "plan", func(runner *unit.Runner, job unit.Job) error {
				for range 2 {
					outputs, err := runner.Outputs(t.Context(), job.Unit)
					if r.check(err); slices.Contains(outputs.Names(), "id") != c.applied {
						t.Errorf("the outputs are %q", outputs.Names())
					}
				}
				return nil
			}))
			if calls := r.read("calls"); calls != "init output" {
				t.Errorf("the engine was called for %q", calls)
			}
		})
	}
}

func TestAStateIsNotDeletedInAWorkspaceThatAHookMayChange(t *testing.T) {
	r := newRig(t, "tofu")
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("the bucket got %s %s", request.Method, request.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer bucket.Close()
	maps.Copy(r.settings.Env, proc.Env{"AWS_ENDPOINT_URL": bucket.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"})
	r.write("db/main.tf", "")
	r.write("db/terragrunt.hcl", `remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "b", key = "k", region = "us-east-1", use_path_style = true }
}
terraform {
  before_hook "select" {
    commands = ["plan", "apply"]
    execute  = ["tofu", "workspace", "select", "prod"]
  }
}`)
	r.refuses("db", "a hook may select the unit's workspace", func() error {
		return r.with("db", "apply", func(runner *unit.Runner, job unit.Job) error {
			return unit.StateManager{Runner: runner}.Delete(r.t.Context(), job.Unit)
		})
	})
}

func TestAFolderCalledWorkspaceSelectsNone(t *testing.T) {
	r := newRig(t, "tofu")
	r.write("workspace/db/main.tf", "")
	for script, want := range map[string]state.Kind{"lint.sh": state.Local, "workspace.sh": state.Unknown} {
		r.write("workspace/db/terragrunt.hcl", "terraform {\nbefore_hook \"h\" {\ncommands = [\"apply\"]\nexecute = [\""+r.path("workspace/"+script)+"\"]\n}\n}")
		r.check(r.with("workspace/db", "apply", func(runner *unit.Runner, job unit.Job) error {
			if got := runner.Locate(t.Context(), job); got.Kind() != want {
				t.Errorf("with %s the state is at %q: %v", script, got.Address(), got.Err())
			}
			return nil
		}))
	}
}

func TestAnEndpointThatAnOldTerraformIgnoresIsNotUsed(t *testing.T) {
	r := newRig(t, "terraform")
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("the bucket got %s %s", request.Method, request.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer bucket.Close()
	maps.Copy(r.settings.Env, proc.Env{"AWS_ENDPOINT_URL": bucket.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"})
	r.write("bin/terraform", `#!/bin/sh
case "$1" in
version | -version) echo "Terraform v1.5.7" ;;
state) echo '{"version": 4, "serial": 1, "lineage": "the-engines"}' ;;
esac`)
	r.write("db/main.tf", "")
	r.write("db/terragrunt.hcl", `remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "b", key = "k", region = "us-east-1", force_path_style = true }
}`)
	r.check(r.with("db", "apply", func(runner *unit.Runner, job unit.Job) error {
		store, err := runner.OpenStore(t.Context(), job.Unit, nil)
		r.check(err)
		file, err := store.Peek(t.Context())
		if err == nil && !strings.Contains(string(file.Raw), "the-engines") {
			t.Errorf("got the state %s", file.Raw)
		}
		return err
	}))
}
