package discover_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
)

func estate(t *testing.T) *repo {
	r := newRepo(t, files{
		"ext/base/":         "",
		"ext/shared/":       needs("../base"),
		"ext/user/":         needs("../../live/prod/vpc"),
		"live/common.hcl":   "",
		"live/prod/vpc/":    needs("../../../ext/shared") + `terraform { source = "git::https://example.invalid/net.git?ref=v1" }`,
		"live/prod/db/":     needs("../vpc") + `include { path = "../../common.hcl" }`,
		"live/prod/app/":    needs("../db"),
		"live/dev/db/":      `locals { x = read_terragrunt_config("../../common.hcl") }`,
		"live/dev/app/":     needs("../db"),
		"live/dev/app/a.tf": "", "live/dev/db/a.tf": "", "live/prod/app/a.tf": "", "live/prod/db/a.tf": "",
	})
	r.commit(nil)
	return r
}

func TestFilters(t *testing.T) {
	r := estate(t)
	for queries, want := range map[string]string{
		"app":                      "dev/app prod/app",
		"./prod/* | !db":           "prod/app prod/vpc",
		"!db | ./prod/*":           "prod/app prod/vpc",
		"!db | !app":               "prod/vpc",
		"!db | type=stack":         "dev/app prod/app prod/vpc",
		"!./dev/*; db; vpc":        "prod/db prod/vpc",
		"db; !...vpc":              "dev/db",
		"!./prod/db...":            "dev/app dev/db prod/app",
		"./prod/app...2":           "prod/app prod/db prod/vpc",
		"^vpc...":                  "../ext/base ../ext/shared",
		"...^vpc":                  "../ext/user prod/app prod/db",
		"1...vpc | external=false": "prod/db prod/vpc",
		"vpc... | ../ext/s*":       "../ext/shared",
		"source=**/net.git*":       "prod/vpc",
		"reading=*.hcl":            "dev/db prod/db",
		"type=stack":               "",
	} {
		r.expect(discover.Query{Dir: "live", Filters: strings.Split(queries, ";")}, want)
	}
}

func TestAliases(t *testing.T) {
	r := estate(t)
	app, common := []string{"prod/app"}, []string{"common.hcl"}
	for _, c := range []struct {
		discover.Aliases
		want string
	}{
		{discover.Aliases{IncludeDirs: app}, "prod/app"},
		{discover.Aliases{Reading: common, ExcludeDirs: []string{"dev/**"}}, "prod/db"},
		{discover.Aliases{IncludeExternal: true, ExcludeDirs: []string{"{dev,prod}/*"}}, "../ext/base ../ext/shared"},
		{discover.Aliases{Legacy: true, IncludeDirs: app}, "prod/app prod/db prod/vpc"},
		{discover.Aliases{Legacy: true, IncludeDirs: app, StrictInclude: true}, "prod/app"},
		{discover.Aliases{Legacy: true, IncludeDirs: app, ExcludeDirs: []string{"**/db"}}, "prod/app prod/vpc"},
		{discover.Aliases{Legacy: true, Reading: common}, "prod/db"},
		{discover.Aliases{Legacy: true, StrictInclude: true}, ""},
	} {
		r.expect(discover.Query{Dir: "live", Aliases: c.Aliases}, c.want)
	}
	r.expect(discover.Query{
		Dir: "live/prod", Aliases: discover.Aliases{Legacy: true},
		Confirm: func(_ context.Context, question string) (bool, error) {
			return strings.Contains(question, "shared"), nil
		},
	}, "../../ext/shared app db vpc")
}

func TestOrderHoldsThroughUnitsThatAreNotSelected(t *testing.T) {
	selection := estate(t).expect(filters("./live/prod/app", "shared"), "ext/shared live/prod/app")
	reversed := selection.Graph.Reverse().Groups(func(c *discover.Component) bool { return c.Selected })
	if len(reversed) != 2 || names(reversed[0]) != "live/prod/app" {
		t.Errorf("a destroy would run in %d groups, beginning with %s", len(reversed), names(reversed[0]))
	}
}

func TestDependents(t *testing.T) {
	r := estate(t)
	r.write(files{"broken/": "locals {"})
	all := []string{r.path("broken"), r.path("ext/user"), r.path("live/prod/app"), r.path("live/prod/db")}
	for uncertain, want := range map[bool][]string{true: all, false: all[1:]} {
		got, err := discover.Dependents(t.Context(), r.loader(), discover.Root(t.Context(), r.path("live/dev"), r.env), r.path("live/prod/vpc"), uncertain)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	r.expect(discover.Query{Dir: "live", DependentsOf: r.path("live/prod/vpc")}, "prod/app prod/db prod/vpc")
	r.refuse(discover.Query{DependentsOf: r.path("live")}, "is not a unit")

	r.check(os.RemoveAll(r.path(".git")))
	unit, err := r.loader().Unit(r.path("live/prod/db"))
	r.check(err)
	if root := discover.RootOf(t.Context(), unit, r.env); root != r.path("live") {
		t.Errorf("without git the search starts at %s", root)
	}
	r.refuse(filters("[main]"), "needs a git repository")
}

func TestWhatCountsAsAUnit(t *testing.T) {
	r := newRepo(t, files{
		"./": "", "a/a.tf": "", "a/": "", ".hidden/b/": "", "s/terragrunt.stack.hcl": declaring("c"), "s/.terragrunt-stack/c/": "",
		"json/terragrunt.hcl.json": `{"terraform": {"source": "../a"}}`, "json/": "not HCL",
		"shared/terragrunt.hcl.json": "{}", "other/custom.hcl": "",
		"a/.terragrunt-cache/x/": "", "a/.terraform/x/": "", ".git/x/": "",
		"downloads/x/y/.terragrunt-source-version": "", "downloads/x/y/module/": "",
	})
	r.expect(discover.Query{}, ". .hidden/b a json s/.terragrunt-stack/c")
	r.expect(discover.Query{Purpose: discover.Naming, NoHidden: true, ConfigName: "custom.hcl"}, ". a json other s s/.terragrunt-stack/c")
	r.expect(discover.Query{Aliases: discover.Aliases{Legacy: true}}, "a json")
	r.expect(discover.Query{ConfigName: "terragrunt.hcl.json"}, ". .hidden/b a json s/.terragrunt-stack/c shared")
	r.write(files{"s/": ""})
	r.refuse(discover.Query{}, "has both terragrunt.hcl and terragrunt.stack.hcl")
}

func TestADependencyOnAStackWaitsForItsUnits(t *testing.T) {
	r := newRepo(t, files{"a/": needs("../gone") + `dependencies { paths = ["../s"] }`, "s/terragrunt.stack.hcl": declaring("x", "y"), "s/.terragrunt-stack/x/": "", "s/.terragrunt-stack/y/": ""})
	if got := order(r.expect(filters("a..."), "a s/.terragrunt-stack/x s/.terragrunt-stack/y")); !strings.HasSuffix(got, " a") {
		t.Errorf("the order is %s", got)
	}
}

func TestSymbolicLinks(t *testing.T) {
	r := newRepo(t, files{"real/live/a/": needs("${get_repo_root()}/real/live/b"), "real/live/b/": "", "elsewhere/c/": ""})
	for link, target := range map[string]string{"start": "real/live", "real/live/more": "elsewhere", "elsewhere/back": "real/live", "real/live/up": ".", "real/live/dangling": "gone"} {
		r.check(os.Symlink(r.path(target), r.path(link)))
	}
	r.commit(nil)
	selection := r.expect(discover.Query{Dir: "start"}, "a b")
	if a := selection.Components[0]; a.Dir != r.path("start/a") || a.Unit.Dir != a.Dir || order(selection) != "b a" {
		t.Errorf("a is in %s, and the order is %s", a.Dir, order(selection))
	}
	r.expect(discover.Query{Dir: "start", Filters: []string{"...b"}}, "a b")
	r.expect(discover.Query{Dir: "start", Symlinks: true}, "a b more/c")

	r.write(files{"real/live/b/": `remote_state = { backend = "local", config = { path = "/state/b" } }`})
	r.check(os.Symlink("b", r.path("real/live/alias")))
	r.expect(discover.Query{Dir: "start", Symlinks: true}, "a b more/c")
}

func TestOnlyWhatIsNeededIsEvaluated(t *testing.T) {
	marks := `locals { x = run_cmd("touch", "evaluated") }` + "\n"
	r := newRepo(t, files{"a/": marks + needs("../b"), "b/": marks, "c/": marks})
	evaluated := func() (units []string) {
		for _, unit := range []string{"a", "b", "c"} {
			if os.Remove(r.path(unit+"/evaluated")) == nil {
				units = append(units, unit)
			}
		}
		return units
	}
	r.expect(discover.Query{Purpose: discover.Naming}, "a b c")
	if got := evaluated(); got != nil {
		t.Errorf("naming evaluated %v", got)
	}
	r.expect(filters("a", "!c", "./b | source=*"), "a")
	if got := evaluated(); slices.Contains(got, "c") {
		t.Errorf("selecting a evaluated %v", got)
	}
}

func TestFaultyUnits(t *testing.T) {
	r := newRepo(t, files{"a/": needs("../b"), "b/": needs("../a"), "bad/": "\nlocals {", "fine/": needs("../bad")})
	_, err := r.try(filters("a"))
	if cycle, ok := errors.AsType[*graph.CycleError](err); !ok || !slices.Equal(cycle.Path, []string{"a", "b", "a"}) {
		t.Errorf("got %v, want the cycle", err)
	}
	if got := order(r.expect(listing("a", "b", "fine"), "a b fine")); got != "b fine a" || !strings.Contains(r.log.String(), "a -> b -> a") {
		t.Errorf("the listing is %s, with the log %s", got, &r.log)
	}
	r.refuse(filters("bad"), "terragrunt.hcl:2")
	for _, q := range []discover.Query{filters("fine"), {Filters: []string{"bad"}, Purpose: discover.Listing}} {
		r.expect(q, q.Filters[0])
		if strings.Count(r.log.String(), "Cannot evaluate bad") != 1 {
			t.Errorf("want one warning, got %q", &r.log)
		}
	}
}

func BenchmarkSelect(b *testing.B) {
	for _, size := range []int{200, 2000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			units := files{"root.hcl": `locals { name = path_relative_to_include() }`}
			for i := range size {
				text := `include { path = find_in_parent_folders("root.hcl") }` + "\n"
				if i >= 2 {
					text += needs(fmt.Sprint("../", i-i%2-1), fmt.Sprint("../", i-i%2-2))
				}
				units[fmt.Sprint(i, "/")] = text
			}
			r := newRepo(b, units)
			for b.Loop() {
				_, err := r.try(discover.Query{})
				r.check(err)
			}
		})
	}
}

func TestBoundaries(t *testing.T) {
	r := estate(t)
	r.write(files{"ext/broken/": "dependency {"})
	bounded := func(boundary, filter string) discover.Query {
		q := running("apply", filter)
		if q.Dir = "live"; boundary != "" {
			q.Aliases.Boundary = r.path(boundary)
		}
		return q
	}
	r.refuse(bounded("", "...vpc"), "broken")
	r.expect(bounded("", "(.)...vpc"), "prod/app prod/db prod/vpc")
	r.expect(bounded("live", "...vpc"), "prod/app prod/db prod/vpc")
	r.expect(bounded("", "./prod/db...(./prod)"), "prod/db prod/vpc")
	r.expect(bounded("live", "./prod/db...(..)"), "../ext/base ../ext/shared prod/db prod/vpc")
	r.refuse(bounded("", "(none)...vpc"), "not a directory")
	r.refuse(bounded("none", "vpc"), "not a directory")
}

func TestAUnitReadsItsLocalModule(t *testing.T) {
	r := newRepo(t, files{"a/": `terraform { source = "../m" }`, "b/": "", "m/sub/main.tf": "", "m/README.md": ""})
	r.expect(filters("reading=m/sub/main.tf"), "a")
	r.expect(filters("reading=m/README.md"), "")
}

func TestAUnitInJSONIsFoundAsOfTerragrunt12(t *testing.T) {
	r := newRepo(t, files{"new/terragrunt.hcl.json": `{"terragrunt_version_constraint": ">= 1.2"}`, "old/terragrunt.hcl.json": "{}"})
	r.expect(running("plan"), "new")
}
