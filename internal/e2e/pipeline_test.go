//go:build linux

package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"furrow/internal/sys/proc"
)

// These tests run the shell steps of fixtures/ci against a local repository. A forge stands in for GitHub or GitLab, and
// keeps what those would in the files of its folder "forge": the last comment, the artifact, the cache and the API's answers.

func TestWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	newSandbox(t, "tofu").run(".", "actionlint", filepath.Join(repository(), "fixtures/ci/github.yml"))
}

func TestPipelines(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, engine, merge string
		runJob              func(*forge, string, event) bool
	}{
		{"github-squash", "tofu", "--squash", (*forge).runGitHubJob},
		{"github-merge", "terraform", "--no-ff", (*forge).runGitHubJob},
		{"gitlab-squash", "terraform", "--squash", (*forge).runGitLabJob},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newForge(t, c.engine)
			job := func(name string, e event, succeeds bool, says string) {
				t.Helper()
				if f.log = ""; c.runJob(f, name, e) != succeeds || !strings.Contains(f.log, says) {
					t.Fatalf("%s: success should be %t, and the log should have %q:\n%s", name, succeeds, says, f.log)
				}
			}
			f.git("checkout", "-qb", "feature")
			request := event{commit: f.commit("net/terragrunt.hcl", unitFile("net-2"))}
			f.git("checkout", "-q", "main")
			f.commit("other/terragrunt.hcl", unitFile("other-2"))
			f.run("origin/other", "furrow", "apply", "-auto-approve")

			// The branch is behind main, and breaks a rule until it gets a label.
			job("plan", request, false, `the rule "network"`)
			if comment := f.read("forge/comment"); !strings.Contains(comment, "- `app`\n  - replace") || strings.Contains(comment, "other") {
				t.Fatalf("the comment is:\n%s", comment)
			}
			request.labels = "bug,allow:network"
			job("plan", request, true, "--allow lets it pass")

			// main moves on once more. The apply fails half way, and resumes when it is run again.
			merged := event{before: f.commit("README.md", "More news.")}
			f.git("merge", c.merge, "--no-commit", "feature")
			merged.commit = f.commit("README.md", "More news.")
			f.write("forge/merged-"+merged.commit, request.commit)
			f.write("state/outage", "")
			job("apply", merged, false, "local-exec provisioner error")
			f.check(os.Remove(f.path("state/outage")))
			job("apply", merged, true, "applied already")
			if app, other := f.read("state/app.tfstate"), f.read("state/other.tfstate"); !strings.Contains(app, "net-2") || !strings.Contains(other, "other-2") {
				t.Fatalf("the states are:\n%s%s", app, other)
			}

			// What is pushed without a request is not applied, and the nightly job tells.
			pushed := event{before: merged.commit, commit: f.commit("other/terragrunt.hcl", unitFile("other-3"))}
			job("apply", pushed, false, "other has no plan")
			job("drift", pushed, false, "other-3")
		})
	}
}

// event is what starts a job: a request with its head commit, or a push.
type event struct{ commit, before, labels string }

type forge struct {
	*sandbox
	url       string
	variables proc.Env // those that the guide has the user set
	log       string   // of the last job
	checkouts int
}

func unitFile(name string) string {
	return `include "root" { path = find_in_parent_folders("root.hcl") }` + "\n" + `inputs = { name = ` + fmt.Sprintf("%q", name) + " }\n"
}

func newForge(t *testing.T, engine string) *forge {
	f := &forge{sandbox: newSandbox(t, engine)}
	f.env["STATE"] = f.path("state")
	f.write("origin/.gitignore", ".terragrunt-cache\n.terraform.lock.hcl\n")
	f.write("origin/furrow.hcl", `deny "network" { when = change.destroys && change.unit == "net" }`)
	f.write("origin/root.hcl", `terraform { source = "${get_repo_root()}/module" }
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("STATE")}/${path_relative_to_include()}.tfstate" }
}`)
	f.write("origin/module/main.tf", `variable "name" {}
output "name" { value = var.name }
resource "terraform_data" "this" {
  triggers_replace = var.name
  provisioner "local-exec" { command = startswith(var.name, "app") ? "test ! -e $STATE/outage" : "true" }
}`)
	f.write("origin/net/terragrunt.hcl", unitFile("net-1"))
	f.write("origin/other/terragrunt.hcl", unitFile("other-1"))
	f.git("init", "-qb", "main")
	f.commit("app/terragrunt.hcl", `dependency "net" { config_path = "../net" }`+"\n"+
		strings.Replace(unitFile("app"), `"app"`, `"app-${dependency.net.outputs.name}"`, 1))
	f.run("origin", "furrow", "run", "--all", "--non-interactive", "apply")

	furrow, err := exec.LookPath("furrow")
	f.check(err)
	f.write("forge/furrow", fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", furrow))
	f.run("forge", "tar", "-czf", "furrow.tar.gz", "furrow")
	f.write("stubs/apk", "#!/bin/sh\n")
	f.write("stubs/gh", `#!/bin/sh
case "$1 $2" in
"pr comment") cp "$5" "$FORGE/comment" ;;
"api repos/team/live/commits/"*/pulls)
  head=$(cat "$FORGE/merged-$(basename "$(dirname "$2")")") && echo '[{"merged_at": "today", "head": {"sha": "'"$head"'"}}]' || echo '[]' ;;
"run list") test -f "$FORGE/planned-$8" && echo '[{"databaseId": 7, "conclusion": "success"}]' ;;
"run download") test "$3" = 7 && cp "$FORGE/plans.enc" . ;;
*) exit 64 ;;
esac
`)
	server := httptest.NewServer(f.api())
	t.Cleanup(server.Close)
	f.url, f.env["FORGE"], f.env["PATH"] = server.URL, f.path("forge"), f.path("stubs")+":"+f.env["PATH"]
	f.variables = proc.Env{
		"FURROW_URL": f.url + "/furrow.tar.gz", "FURROW_SHA256": fmt.Sprintf("%x", sha256.Sum256([]byte(f.read("forge/furrow.tar.gz")))),
		"PLANS_KEY": "a long secret", "GITLAB_TOKEN": "token",
	}
	return f
}

// api serves furrow's archive, and the part of GitLab's API that the pipeline uses.
func (f *forge) api() http.Handler {
	mux := http.NewServeMux()
	file := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, f.path("forge/"+name)) }
	}
	answer := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) }
	}
	mux.Handle("GET /furrow.tar.gz", file("furrow.tar.gz"))
	mux.HandleFunc("POST /projects/1/merge_requests/5/notes", func(_ http.ResponseWriter, r *http.Request) {
		f.write("forge/comment", r.PostFormValue("body"))
	})
	mux.HandleFunc("GET /projects/1/repository/commits/{sha}/merge_requests", func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(f.path("forge/merged-" + r.PathValue("sha"))); err == nil {
			answer(`[{"iid": 4, "state": "closed"}, {"iid": 5, "state": "merged"}]`)(w, r)
		} else {
			answer("[]")(w, r)
		}
	})
	mux.Handle("GET /projects/1/merge_requests/5/pipelines", answer(`[{"id": 7}, {"id": 6}]`))
	mux.Handle("GET /projects/1/pipelines/7/jobs", answer(`[{"id": 8, "name": "lint", "status": "success"}, {"id": 9, "name": "plan", "status": "success"}]`))
	mux.Handle("GET /projects/1/jobs/9/artifacts/plans.enc", file("plans.enc"))
	return mux
}

func (f *forge) git(args ...string) string {
	f.t.Helper()
	return strings.TrimSpace(f.run("origin", "git", args...).stdout)
}

func (f *forge) commit(name, content string) string {
	f.write("origin/"+name, content)
	f.git("add", "-A")
	f.git("commit", "-qm", "Change "+name)
	return f.git("rev-parse", "HEAD")
}

// checkOut clones the repository into a new folder, as each job does.
func (f *forge) checkOut(commit string) string {
	f.checkouts++
	dir := fmt.Sprint("job-", f.checkouts)
	f.run(".", "git", "clone", "-q", "origin", dir)
	f.run(dir, "git", "checkout", "-q", "--detach", commit)
	return dir
}

func (f *forge) shell(dir string, env proc.Env, script string) bool {
	job := *f.sandbox
	job.env = f.env.With(env)
	got := job.try(dir, "bash", "-e", "-o", "pipefail", "-c", script)
	f.log += got.stdout + got.stderr
	return got.code == 0
}

// keep copies a file, if it exists.
func (f *forge) keep(from, to string) {
	if content, err := os.ReadFile(f.path(from)); err == nil {
		f.write(to, string(content))
	}
}

func (f *forge) pipeline(name string) []byte {
	text, err := os.ReadFile(filepath.Join(repository(), "fixtures/ci", name))
	f.check(err)
	return text
}

var expression = regexp.MustCompile(`^\$\{\{ (.*) }}$`)

func (f *forge) runGitHubJob(name string, e event) (succeeded bool) {
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct {
			Steps []struct {
				Uses, Run, If string
				Env           map[string]string
			}
		}
	}
	f.check(yaml.Unmarshal(f.pipeline("github.yml"), &workflow))
	context := map[string]string{
		"vars.FURROW_URL": f.variables["FURROW_URL"], "vars.FURROW_SHA256": f.variables["FURROW_SHA256"], "secrets.PLANS_KEY": f.variables["PLANS_KEY"],
		"github.token": "token", "github.event.before": e.before, "github.event.pull_request.number": "5",
		"join(github.event.pull_request.labels.*.name, ',')": e.labels,
	}
	dir, temp := f.checkOut(e.commit), f.t.TempDir()
	if name == "plan" { // GitHub makes this merge
		f.run(dir, "git", "checkout", "-q", "--detach", "origin/main")
		f.run(dir, "git", "merge", "--no-ff", "--no-edit", e.commit)
	}
	succeeded = true
	for _, step := range workflow.Jobs[name].Steps {
		runs, known := map[string]bool{"": succeeded, "${{ failure() }}": !succeeded, "${{ !cancelled() }}": true}[step.If]
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case !known:
			f.t.Fatalf("this test does not know the condition %s", step.If)
		case !runs:
		case action == "actions/upload-artifact":
			f.keep(dir+"/plans.enc", "forge/plans.enc")
			f.write("forge/planned-"+e.commit, "")
		case action == "actions/cache/restore":
			f.keep("forge/cache-"+e.commit, dir+"/plans.enc")
		case action == "actions/cache/save":
			f.keep(dir+"/plans.enc", "forge/cache-"+e.commit)
		case action == "":
			env := proc.Env{
				"RUNNER_TEMP": temp, "GITHUB_PATH": temp + "/path", "GITHUB_STEP_SUMMARY": temp + "/summary",
				"GITHUB_REPOSITORY": "team/live", "GITHUB_SHA": e.commit,
			}
			for variable, text := range proc.Env(workflow.Env).With(step.Env) {
				if env[variable] = text; expression.MatchString(text) {
					env[variable] = context[expression.FindStringSubmatch(text)[1]]
				}
			}
			succeeded = f.shell(dir, env, step.Run) && succeeded
		}
	}
	return succeeded
}

func (f *forge) runGitLabJob(name string, e event) bool {
	type job struct{ Script []string }
	var pipeline struct {
		Variables map[string]string
		Default   struct {
			Before []string `yaml:"before_script"`
		}
		Jobs map[string]job `yaml:",inline"`
	}
	f.check(yaml.Unmarshal(f.pipeline("gitlab.yml"), &pipeline))
	dir := f.checkOut(e.commit)
	f.keep("forge/cache-"+e.commit, dir+"/plans.enc")
	env := f.variables.With(pipeline.Variables).With(proc.Env{
		"TMPDIR": f.t.TempDir(), "CI_API_V4_URL": f.url, "CI_PROJECT_ID": "1", "CI_DEFAULT_BRANCH": "main", "CI_MERGE_REQUEST_IID": "5",
		"CI_COMMIT_SHA": e.commit, "CI_COMMIT_BEFORE_SHA": cmp.Or(e.before, strings.Repeat("0", 40)), "CI_MERGE_REQUEST_LABELS": e.labels,
	})
	succeeded := f.shell(dir, env, strings.Join(append(pipeline.Default.Before, pipeline.Jobs[name].Script...), "\n"))
	if name == "plan" && succeeded {
		f.keep(dir+"/plans.enc", "forge/plans.enc")
	} else if name == "apply" && !succeeded {
		f.keep(dir+"/plans.enc", "forge/cache-"+e.commit)
	}
	return succeeded
}
