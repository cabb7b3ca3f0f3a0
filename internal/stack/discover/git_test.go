package discover_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/stack/discover"
)

const remote = `remote_state {
  backend = "s3"
  config  = { bucket = "b", key = "${basename(get_repo_root())}/${get_path_from_repo_root()}" }
}
`

func listing(queries ...string) discover.Query {
	return discover.Query{Filters: queries, Purpose: discover.Listing}
}

func TestWhatAChangeAffects(t *testing.T) {
	r := newRepo(t, files{
		"./":                       "",
		"live/plain/":              "",
		"live/included/":           `include { path = "../../root.hcl" }`,
		"live/optional/":           `locals { x = read_terragrunt_config("../../shared/extra.hcl", {}) }`,
		"live/module/":             `terraform { source = "../../modules//app" }`,
		"live/inline/":             "",
		"live/inline/main.tf":      `module "m" { source = "../../modules/leaf" }`,
		"live/user/":               needs("../module"),
		"root.hcl":                 "",
		"shared/extra.hcl":         "",
		"modules/app/main.tf":      `module "m" { source = "../mid" }`,
		"modules/app/x.furrow.hcl": `module "n" { source = "../sizes/${var.size}" }`,
		"modules/mid/main.tf":      `module "m" { source = "../leaf" }`,
		"modules/leaf/main.tf":     "",
	})
	r.commit(nil)
	for file, want := range map[string]string{
		"live/plain/files/a b.txt":    "live/plain",
		"root.hcl":                    ". live/included",
		"modules/app/é.furrow.hcl":    "live/module",
		"modules/leaf/main.tf":        "live/inline live/module",
		"modules/sizes/small/main.tf": "live/module",
		"modules/unused/main.tf":      "",
		"live/new/":                   "live/new",
	} {
		r.commit(files{file: "# changed"})
		r.expect(filters("[HEAD~1]"), want)
	}
	r.commit(nil, "shared/extra.hcl")
	r.expect(filters("[HEAD~1]"), "live/optional")

	r.commit(files{"live/module/more.tf": "", "live/plain/more.tf": ""})
	r.expect(filters("...[HEAD~1]", "!plain"), "live/module live/user")
	r.expect(filters("./live/* | ![HEAD~1] | u*"), "live/user")
	r.expect(discover.Query{Dir: "live", Filters: []string{"[HEAD~1] | ./live/*", "!./plain", "module"}}, "live/module")
	r.expect(filters("[HEAD]"), "")
	r.refuse(filters("[nowhere]"), `no commit "nowhere"`)

	r.git("checkout", "-qb", "topic")
	r.commit(files{"root.hcl": "locals {"})
	r.expect(discover.Query{Aliases: discover.Aliases{Affected: true}, Purpose: discover.Naming}, ". live/included")
	r.git("update-ref", "refs/remotes/origin/main", "main")
	r.git("branch", "-qD", "main")
	r.refuse(discover.Query{Aliases: discover.Aliases{Affected: true}}, "root.hcl:1")
}

func TestUnitsRunInTheCheckoutIfItIsTheSame(t *testing.T) {
	local := func(path string) string {
		return "remote_state {\nbackend = \"local\"\nconfig = { path = \"" + path + "\" }\n}"
	}
	r := newRepo(t, files{"README": ""})
	r.commit(nil)
	r.commit(files{
		"none/": "", "relative/": local("x"), "rooted/": local("${get_repo_root()}/x"), "reader/": remote + needs("../none"),
		"remote/": remote, "absolute/": local("/var/state"), "declared/": "", "declared/main.tf": "terraform {\n  backend \"gcs\" {}\n}",
	})
	r.write(files{"none/terraform.tfstate": "{}", "none/.terraform.lock.hcl": "", "none/.terragrunt-cache/x/main.tf": ""})
	for _, c := range r.expect(filters("[HEAD~1]"), "absolute declared none reader relative remote rooted").Components {
		if c.Dir != r.path(c.Name) || c.Ref != "HEAD" {
			t.Errorf("%s would run in %s at %q, want the checkout", c.Name, c.Dir, c.Ref)
		}
	}

	r.write(files{"remote/uncommitted.tf": ""})
	selection := r.expect(filters("[HEAD~1] | re*te", "[HEAD~1] | absolute", "[HEAD~1] | declared"), "absolute declared remote")
	worktree := filepath.Dir(selection.Components[0].Dir)
	if _, err := os.Stat(filepath.Join(worktree, "remote/uncommitted.tf")); err == nil || filepath.Base(worktree) != filepath.Base(r.dir) {
		t.Errorf("the units would run in %s", worktree)
	}
	r.check(selection.Close())
	if _, err := os.Stat(worktree); err == nil || strings.Count(r.git("worktree", "list"), "\n") != 1 {
		t.Errorf("worktrees are left:\n%s", r.git("worktree", "list"))
	}

	selection = r.expect(filters("[HEAD~1] | remote"), "remote")
	state := filepath.Join(selection.Components[0].Dir, "errored.tfstate")
	r.check(os.WriteFile(state, []byte("{}"), 0o600))
	if err := selection.Close(); err == nil || !strings.Contains(err.Error(), state) {
		t.Errorf("got %v, want the state file named", err)
	}
	r.check(os.Remove(state))
	r.check(os.RemoveAll(filepath.Dir(filepath.Dir(selection.Components[0].Dir))))
}

func TestRemovedUnits(t *testing.T) {
	r := newRepo(t, files{
		"vpc/": remote, "db/": remote + needs("../vpc"), "cache/": remote + needs("../db"), "app/": remote + needs("../cache"),
		"local/": "", "json/": remote,
	})
	r.commit(nil)
	r.commit(files{"app/": remote + needs("../vpc"), "json/terragrunt.hcl.json": `{"terraform": {"source": "."}}`}, "db", "cache", "local", "json/terragrunt.hcl")
	r.expect(filters("[HEAD~1]"), "app -cache -db -local") // json changed its syntax, and is not removed

	selection := r.expect(discover.Query{Filters: []string{"[HEAD~1]...", "!local", "!json"}, AllowDestroy: true}, "app -cache -db vpc")
	if got := order(selection); got != "vpc app -cache -db" {
		t.Errorf("the order is %s", got)
	}
	for _, c := range selection.Selected() {
		if (c.Dir == r.path(c.Name)) == c.Removed {
			t.Errorf("%s would run in %s", c.Name, c.Dir)
		}
	}
}

func TestGeneratedUnitsAreCompared(t *testing.T) {
	unit := func(name, source, size string) string {
		return "unit \"" + name + "\" {\nsource = \"../units/" + source + "\"\npath = \"" + name + "\"\nvalues = { root = get_repo_root(), size = " + size + " }\n}\n"
	}
	const stack = "live/terragrunt.stack.hcl"
	r := newRepo(t, files{"units/a/": remote, "units/b/": remote, stack: unit("same", "a", "1") + unit("bigger", "a", "1") + unit("gone", "a", "1") + unit("edited", "b", "1")})
	r.commit(nil)
	r.commit(files{"units/b/main.tf": "", stack: unit("same", "a", "1") + unit("bigger", "a", "2") + unit("edited", "b", "1")})
	const changed = "live/.terragrunt-stack/bigger live/.terragrunt-stack/edited -live/.terragrunt-stack/gone"
	r.expect(listing("[HEAD~1] | ./live/**"), changed)

	// A run has generated the checkout, where the removed unit lingers.
	r.write(files{"live/.terragrunt-stack/bigger/": remote, "live/.terragrunt-stack/gone/": remote})
	if c := r.expect(filters("[HEAD~1] | ./live/**"), changed).Components[0]; c.Dir != r.path(c.Name) {
		t.Errorf("%s would run in %s", c.Name, c.Dir)
	}

	r.commit(files{stack: unit("same", "typo", "1")}, "live/.terragrunt-stack")
	r.refuse(filters("[HEAD~1]"), "typo")
	r.expect(listing("[HEAD~1]"), "live")
}

func TestARangeStartsAtTheMergeBase(t *testing.T) {
	r := newRepo(t, files{"a/": remote, "b/": remote})
	r.commit(nil)
	r.git("branch", "topic")
	r.commit(files{"b/main.tf": "", "new/": remote})
	r.git("checkout", "-q", "topic")
	r.refuse(filters("[main]"), "HEAD is behind main, so it has no changes since their merge base; for a rollback, use [main..HEAD]")
	r.expect(filters("[main..HEAD]"), "b -new")

	r.commit(files{"a/main.tf": ""})
	r.expect(filters("[main...HEAD]"), "a")
	r.expect(discover.Query{Aliases: discover.Aliases{Affected: true}}, "a")
	r.expect(filters("[main...HEAD]", "[main..HEAD]"), "a b -new")

	shallow := strings.Fields(r.git("rev-parse", "main", "HEAD"))
	r.write(files{".git/shallow": strings.Join(shallow, "\n") + "\n"})
	r.refuse(filters("[main]"), "no merge base of main and HEAD")
	r.expect(filters("[main..HEAD]"), "a b -new")
}
