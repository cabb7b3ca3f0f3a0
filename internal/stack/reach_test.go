package stack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
)

// A history is a git repository whose last commit is run under a git filter. Its units are noted and not run.
type history struct {
	t   *testing.T
	dir string
	env proc.Env
	// filter is the git range, if it is not the last commit.
	filter string
	run    RunSettings
}

func newHistory(t *testing.T) history {
	t.Parallel()
	h := history{t: t, dir: files.Resolve(t.TempDir()), env: proc.Env{
		"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "GIT_CONFIG_NOSYSTEM": "1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:1", "GCE_METADATA_HOST": "127.0.0.1:1",
	}}
	h.git("init", "-q", "-b", "main")
	h.write(".gitignore", ".terraform\n")
	return h
}

func (h history) git(args ...string) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = h.dir, h.env.List()
	if output, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
}

func (h history) write(name, text string) {
	if err := files.Deliver(filepath.Join(h.dir, name), []byte(text), 0o644); err != nil {
		h.t.Fatal(err)
	}
}

// commit writes units by name, removes those whose text is "-", and commits.
func (h history) commit(units map[string]string) {
	for name, text := range units {
		if text == "-" {
			h.git("rm", "-rq", name)
			continue
		}
		h.write(name+"/terragrunt.hcl", text)
		h.write(name+"/main.tf", "")
	}
	h.git("add", "-A")
	h.git("commit", "-qm", "step")
}

// expect checks which units an apply of the last commit runs, and that its error or its log has a text.
func (h history) expect(ran, text string) {
	h.t.Helper()
	x := &trial{}
	x.console = console.New(console.Options{Dir: h.dir}, strings.NewReader("y\ny\n"), &x.printed, &x.printed)
	_, err := Command{Console: x.console, Args: engine.ParseArgs([]string{"apply"}), Workers: x, Settings: Settings{
		Env: h.env, CacheDir: h.t.TempDir(), Unit: unit.Settings{StartDir: h.dir, ProcessDir: h.dir}, Config: ConfigSettings{Path: h.dir},
		Select: SelectSettings{Many: true, Filters: []string{cmp.Or(h.filter, "[HEAD~1...HEAD]")}, AllowDestroy: true}, Run: h.run,
	}}.Run(h.t.Context())
	x.console.Close()
	fmt.Fprintln(&x.printed, err)
	x.expect(h.t, ran, text)
}

func stateIn(backend, settings string) string {
	return fmt.Sprintf("remote_state {\n backend = %q\n generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n config = { %s }\n}\n", backend, settings)
}

func inBucket(key string) string { return stateIn("s3", `bucket = "b", key = "`+key+`"`) }

func TestARemovedUnitIsDestroyedOnlyInAStateOfItsOwn(t *testing.T) {
	const unknown = "generate \"backend\" {\n path = \"backend.tf\"\n if_exists = \"overwrite\"\n contents = \"terraform {\\n backend \\\"s3\\\" { key = var.key }\\n}\"\n}"
	for name, c := range map[string]struct{ old, successor, ran, says string }{
		"another state":          {inBucket("old"), inBucket("new"), "new apply, old destroy", "old (removed"},
		"renamed":                {inBucket("db"), inBucket("db"), "new apply", "old was removed, and is not destroyed, because new uses its state"},
		"spelt in another way":   {stateIn("gcs", `bucket = "b", prefix = "db"`), stateIn("gcs", `bucket = "b", prefix = "db/"`), "new apply", "new uses its state"},
		"successor not located":  {inBucket("db"), unknown, "", "new may still use the state of a removed unit"},
		"removed and unlocated":  {unknown, inBucket("db"), "", "old (at HEAD~1): the state cannot be located"},
		"local state":            {"", inBucket("db"), "", "old (at HEAD~1): its state is local"},
		"state in the checkout":  {stateIn("local", `path = "${get_terragrunt_dir()}/s"`), inBucket("db"), "", "depends on the checkout's path"},
		"key with absolute path": {inBucket("${get_terragrunt_dir()}"), inBucket("db"), "", "depends on the checkout's path"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.commit(map[string]string{"old": c.old})
			h.commit(map[string]string{"old": "-", "new": c.successor})
			h.expect(c.ran, c.says)
		})
	}
}

func TestAnOldRangeDestroysNothingThatTheCheckoutUses(t *testing.T) {
	h := newHistory(t)
	h.commit(map[string]string{"back": inBucket("back"), "old": inBucket("db"), "gone": inBucket("gone")})
	h.commit(map[string]string{"back": "-", "old": "-", "gone": "-"})
	h.commit(map[string]string{"back": inBucket("back"), "new": inBucket("db")})
	h.filter = "[HEAD~2...HEAD~1]"
	h.expect("gone destroy", "back was removed, and is not destroyed, because the checkout has it again")
	h.filter = "[HEAD..HEAD~1]" // a rollback destroys what the checkout has
	h.expect("back destroy, new destroy", "")
}

func TestARemovedUnitIsGuardedLikeAnyThatIsDestroyed(t *testing.T) {
	h := newHistory(t)
	h.commit(map[string]string{
		"kept": inBucket("kept") + "exclude {\n if = true\n actions = [\"destroy\"]\n}",
		"net":  inBucket("net"), "app": inBucket("app") + `dependencies { paths = ["../net"] }`,
	})
	h.commit(map[string]string{"kept": "-", "net": "-"})
	h.run.ConfirmDependents = true
	h.expect("net destroy", "app\nDestroy it all the same?")
}

func TestALinkDoesNotHideThatAStateIsShared(t *testing.T) {
	h, states := newHistory(t), t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(states, link), os.WriteFile(filepath.Join(states, "s"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	h.commit(map[string]string{"old": stateIn("local", `path = "`+states+`/s"`), "kept": stateIn("local", `path = "`+link+`/s"`)})
	h.commit(map[string]string{"old": "-"})
	h.expect("", "kept uses its state")
}

func TestAWorktreeMustSeeTheStatesOfTheCheckout(t *testing.T) {
	const dependency = `dependency "db" { config_path = "../db" }`
	for name, c := range map[string]struct{ app, db, workspace, ran, says string }{
		"remote":               {inBucket("app") + dependency, inBucket("db"), "", "app apply", ""},
		"local":                {"", inBucket("db"), "", "", "app (at HEAD): its state is local"},
		"local dependency":     {inBucket("app") + dependency, "", "", "", "db (at HEAD): its state is local"},
		"local, and not read":  {inBucket("app"), "", "", "app apply", ""},
		"a selected workspace": {inBucket("app"), inBucket("db"), "prod", "", "the workspace prod is selected only in the checkout"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.commit(map[string]string{"db": c.db})
			h.commit(map[string]string{"app": c.app})
			if c.workspace != "" {
				h.write("app/.terraform/environment", c.workspace)
			}
			h.expect("app apply", "")
			h.write("app/main.tf", "# not committed, so the commit runs in a worktree")
			h.expect(c.ran, c.says)
		})
	}
}
