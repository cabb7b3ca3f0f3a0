package e2e

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/files"
	"furrow/internal/tf/state/backend"
)

// A killer is a standard error that kills its process when a move logs the step whose number is in KILL_AT.
type killer struct {
	io.Writer
	left int
}

func newKiller(stderr io.Writer) *killer {
	step, _ := strconv.Atoi(os.Getenv("KILL_AT"))
	return &killer{stderr, step}
}

func (k *killer) Write(text []byte) (int, error) {
	n, err := k.Writer.Write(text)
	if k.left -= bytes.Count(text, []byte("Next step of the move")); k.left <= 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
	return n, err
}

// A moveTest is a repository whose states the test reads without furrow's help.
type moveTest struct {
	*sandbox
	states func() map[string]string // the content of each file in the folder or bucket of states, by name
}

func newMoveTest(t *testing.T, engine, backendType string) *moveTest {
	m := &moveTest{sandbox: newSandbox(t, engine)}
	settings := `path = "${get_parent_terragrunt_dir()}/states/${path_relative_to_include()}.tfstate"`
	m.states = m.localStates
	switch backendType {
	case "http":
		server := httptest.NewServer(http.HandlerFunc(m.serveStates))
		t.Cleanup(server.Close)
		settings = `address = "` + server.URL + `/${path_relative_to_include()}.tfstate"`
	case "s3":
		m.env, m.states = cloudtest.Moto(t).With(m.env), m.s3States
		settings = `bucket = "states", key = "${path_relative_to_include()}.tfstate", region = "us-east-1", use_path_style = true, ` +
			`use_lockfile = true, skip_bucket_enforced_tls = true`
	}
	m.write("root.hcl", fmt.Sprintf("remote_state {\nbackend = %q\ngenerate = { path = \"b.tf\", if_exists = \"overwrite\" }\nconfig = { %s }\n}", backendType, settings))
	for _, name := range []string{"a", "b"} {
		m.write(name+"/terragrunt.hcl", `include { path = "../root.hcl" }`)
		m.write(name+"/main.tf", `resource "terraform_data" "`+name+`" {}`)
	}
	m.write("a/moving.tf", `resource "terraform_data" "moving" { input = "the moving object" }`)
	m.write("user/terragrunt.hcl", `dependencies { paths = ["../a"] }`)
	m.run(".", "furrow", "run", "--filter=!user", "apply", "--non-interactive", "--backend-bootstrap")
	return m
}

func (m *moveTest) localStates() map[string]string {
	paths, err := filesBelow(m.path("states"))
	m.check(err)
	contents := map[string]string{}
	for _, path := range paths {
		name := filepath.ToSlash(strings.TrimPrefix(path, m.path("states")+string(filepath.Separator)))
		contents[name] = m.read("states/" + name)
	}
	return contents
}

func (m *moveTest) s3States() map[string]string {
	ctx, bucket := m.t.Context(), "states"
	client, err := backend.NewClient(slog.New(slog.DiscardHandler)).S3(ctx, m.env, bucket, "", true)
	m.check(err)
	listing, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket})
	m.check(err)
	contents := map[string]string{}
	for _, item := range listing.Contents {
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: item.Key})
		m.check(err)
		content, err := io.ReadAll(object.Body)
		m.check(err)
		m.check(object.Body.Close())
		contents[*item.Key] = string(content)
	}
	return contents
}

// holders names the states that have the moving object, and any lock.
func (m *moveTest) holders() (states, locks []string) {
	for name, content := range m.states() {
		if unit, isState := strings.CutSuffix(name, ".tfstate"); isState && strings.Contains(content, "the moving object") {
			states = append(states, unit)
		} else if strings.HasSuffix(name, ".tflock") {
			locks = append(locks, name)
		}
	}
	return states, locks
}

// killAtEachStep moves the object there and back again, and kills each move one step later than the one before. prepare
// gives the arguments of a move. It returns where the object is in the end.
func (m *moveTest) killAtEachStep(from, to string, prepare func(from, to string) []string) string {
	sawTwo := false
	for step := 1; ; step, from, to = step+1, to, from {
		args := append([]string{"move", from, to, "--log-level=debug"}, prepare(from, to)...)
		m.env["KILL_AT"] = strconv.Itoa(step)
		killed := m.try(".", "furrow-killed", args...)
		if killed.code == 0 && sawTwo {
			return to
		} else if killed.code != -1 {
			m.t.Fatalf("step %d: exit code %d, and the object was in two states: %t\n%s", step, killed.code, sawTwo, killed.stderr)
		}
		states, _ := m.holders()
		if len(states) == 0 {
			m.t.Fatalf("step %d: the object is in no state\n%s", step, killed.stderr)
		} else if len(states) > 1 {
			sawTwo = true
			for _, dir := range states {
				if got := m.try(dir, "furrow", "apply", "-auto-approve"); got.code == 0 || !strings.Contains(got.stderr, "furrow move") {
					m.t.Fatalf("step %d: %s can be applied while two states have the object\n%s", step, dir, got.stderr)
				}
			}
			if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--resource") }) {
				m.env["TF_WORKSPACE"] = "other"
				if got := m.try(".", "furrow", args...); !strings.Contains(got.stderr, "the same workspace") {
					m.t.Fatalf("step %d: the move was taken up in another workspace\n%s", step, got.stderr)
				}
				delete(m.env, "TF_WORKSPACE")
			}
		}
		m.run(".", "furrow", args...)
		records, _ := filepath.Glob(m.path("*/.furrow-move.json"))
		if states, locks := m.holders(); !slices.Equal(states, []string{to}) || len(locks)+len(records) > 0 {
			m.t.Fatalf("step %d: the object is in %q, and %q and %q are left\n%s", step, states, locks, records, killed.stderr)
		}
	}
}

func TestKilledMoveFinishesWhenRunAgain(t *testing.T) {
	t.Parallel()
	for engine, backendType := range map[string]string{"terraform": "local", "tofu": "s3"} {
		t.Run(engine+"-"+backendType, func(t *testing.T) {
			t.Parallel()
			m := newMoveTest(t, engine, backendType)
			end := m.killAtEachStep("a", "deep/c", func(from, _ string) []string {
				if !strings.Contains(m.read("user/terragrunt.hcl"), `"../`+from+`"`) {
					t.Fatalf("the dependent does not name %s", from)
				}
				return nil
			})
			m.killAtEachStep(end, "b", func(from, to string) []string {
				m.check(os.Rename(m.path(from+"/moving.tf"), m.path(to+"/moving.tf")))
				return []string{"--resource=terraform_data.moving"}
			})
			m.run(".", "furrow", "run", "--filter=!user", "--", "plan", "-detailed-exitcode")
		})
	}
}

// furrow does not write to the http backend itself.
func TestMoveThroughTheEngine(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			m := newMoveTest(t, engine, "http")
			m.run(".", "furrow", "move", "a", "c")
			m.check(os.Rename(m.path("c/moving.tf"), m.path("b/moving.tf")))
			m.run(".", "furrow", "move", "c", "b", "--resource=terraform_data.moving")
			if states, _ := m.holders(); !slices.Equal(states, []string{"b"}) {
				t.Errorf("the object is in %q", states)
			}
			m.run(".", "furrow", "run", "--filter=!user", "--", "plan", "-detailed-exitcode")
		})
	}
}

// serveStates keeps the states of an http backend where localStates finds them.
func (m *moveTest) serveStates(w http.ResponseWriter, r *http.Request) {
	path := m.path("states" + r.URL.Path)
	if r.Method == http.MethodGet {
		http.ServeFile(w, r, path)
	} else if content, err := io.ReadAll(r.Body); err != nil || files.Deliver(path, content, 0o600) != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}
