package discover_test

import (
	"os"
	"strings"
	"testing"

	"furrow/internal/stack/discover"
)

func TestADependencyThatLeadsNowhereStopsAChange(t *testing.T) {
	for _, text := range []string{
		needs("../gone"), needs("../net/other.hcl"), needs("../stack"), `dependencies { paths = ["../plain"] }`,
		`include { path = "../root.hcl" }`, `locals { x = read_terragrunt_config("../root.hcl") }`,
	} {
		r := newRepo(t, files{"app/": text, "net/": "", "plain/x.txt": "", "root.hcl": needs("../gone"), "stack/terragrunt.stack.hcl": declaring("later")})
		for _, command := range []string{"destroy", "apply", "state rm", "backend"} {
			r.refuse(running(command), ".hcl:1")
		}
		r.refuse(running("destroy", "...net"), "nothing was changed")
		r.expect(running("plan"), "app net")
		r.expect(running("destroy", "net"), "net")
	}
	r := newRepo(t, files{"app/": needs("../net/other.hcl"), "net/other.hcl": ""})
	r.expect(running("apply"), "app")
}

func TestAUnitThatTheFilterMightSelectStopsAChange(t *testing.T) {
	const broken = `include { path = get_env("UNSET") }`
	r := newRepo(t, files{"live/vpc/": "", "live/app/": needs("../vpc"), "live/bad/": broken, "live/a.hcl": ""})
	r.commit(nil)
	r.commit(files{"live/vpc/main.tf": ""})
	for _, queries := range []string{"...vpc", "source=x", "reading=live/a.hcl", "[HEAD~1]", "!source=x", "!...vpc"} {
		r.refuse(running("apply", queries), "UNSET")
		if _, err := r.try(running("apply", queries, "!bad")); err != nil {
			t.Errorf("%s without the broken unit: %v", queries, err)
		}
	}
	r.refuse(running("apply", "^bad..."), "UNSET")
	r.expect(running("apply", "...vpc | !bad"), "live/app live/vpc")
	r.expect(running("apply", "./live/a* | source=x"), "")
	if r.expect(running("plan", "...vpc"), "live/app live/vpc"); !strings.Contains(r.log.String(), "Cannot evaluate live/bad") {
		t.Errorf("no warning in %q", &r.log)
	}

	q := running("destroy")
	q.DependentsOf = r.path("live/vpc")
	r.refuse(q, "--filter '!./live/bad'")
	q = running("apply")
	q.Aliases = discover.Aliases{Legacy: true, Reading: []string{"live/a.hcl"}}
	r.refuse(q, "UNSET")
}

func TestTheSourcesOfStacksBlockNothing(t *testing.T) {
	r := newRepo(t, files{
		"live/vpc/": "", "live/terragrunt.stack.hcl": declaring("x"),
		"template/":       `include { path = find_in_parent_folders("root.hcl") }`,
		"catalog/unused/": `dependency "a" { config_path = values.path }`,
	})
	r.commit(nil)
	q := running("apply", "...vpc")
	q.Dir = "live"
	r.expect(q, "vpc")
}

func TestAUnitFileThatWouldBePassedOverStopsAChange(t *testing.T) {
	r := newRepo(t, files{"a/": "", "b/terragrunt.hcl.json": "{}"})
	r.refuse(running("apply"), "b has only terragrunt.hcl.json")
	r.expect(running("apply", "a"), "a")
	r.expect(running("output"), "a")
}

func TestADirectoryThatCannotBeRead(t *testing.T) {
	// No user can read a directory whose path is too long, and that includes root.
	r := newRepo(t, files{"a/": "", "deep/keep": ""})
	root, err := os.OpenRoot(r.path("deep"))
	r.check(err)
	r.check(root.MkdirAll(strings.Repeat(strings.Repeat("x", 200)+"/", 22), 0o777))
	r.check(root.Close())
	for _, queries := range [][]string{nil, {"a"}, {"./deep/*/*x/**"}} {
		r.refuse(running("apply", queries...), "too long")
	}
	r.expect(running("apply", "./a"), "a")
	r.expect(running("apply", "!./deep/**"), "a")
	if r.expect(listing(), "a"); !strings.Contains(r.log.String(), "Cannot look for units in deep/") {
		t.Errorf("no warning in %q", &r.log)
	}
}

func TestUnitsThatTheirStackNoLongerDeclares(t *testing.T) {
	const manifest, in = ".terragrunt-stack-manifest", "s/.terragrunt-stack/"
	nested := "stack \"n\" {\nsource = \"x\"\npath = \"n\"\n}\n"
	r := newRepo(t, files{
		"s/terragrunt.stack.hcl": declaring("kept") + nested, "s/own/": "", "s/beside/": "", "s/beside/" + manifest: "",
		in + "kept/": "", in + "kept/part/": "", in + "kept/old/": needs("../../old"), in + "kept/old/" + manifest: "", in + "old/": "",
		in + "n/terragrunt.stack.hcl": declaring("a"), in + "n/.terragrunt-stack/a/": "", in + "n/.terragrunt-stack/b/": "",
		in + "gone/terragrunt.stack.hcl": declaring("a"), in + "gone/.terragrunt-stack/a/": "",
	})
	short := strings.NewReplacer(".terragrunt-stack/", "")
	selected := func(q discover.Query) string {
		selection, err := r.try(q)
		r.check(err)
		return short.Replace(order(selection))
	}
	allowed := running("apply")
	allowed.AllowDestroy = true
	for got, want := range map[string]string{
		selected(running("apply")):   "s/kept s/kept/part s/n/a s/own",
		selected(running("destroy")): "s/gone/a s/kept s/kept/part s/n/a s/n/b s/old s/beside s/own s/kept/old",
		selected(allowed):            "s/kept s/kept/part s/n/a s/own -s/gone/a -s/kept/old -s/n/b -s/beside -s/old",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if selected(running("plan")); !strings.Contains(r.log.String(), in+"old is left out") {
		t.Errorf("no warning in %q", &r.log)
	}
}
