package discover_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/stack/discover"
)

func TestWhy(t *testing.T) {
	r := newRepo(t, files{
		"vpc/": `terraform { source = "../modules//net" }`, "modules/net/main.tf": "", "shared.hcl": "", "old/": "# old",
		"db/": needs("../vpc"), "app/": needs("../db") + `include { path = "../shared.hcl" }`,
	})
	r.commit(nil)
	r.commit(files{"modules/net/main.tf": "# changed"}, "old")
	for query, want := range map[string]string{
		"...[HEAD~1] | !db": "app=[...[HEAD~1] | !db: it depends on db] old=[...[HEAD~1] | !db: it was removed] vpc=[...[HEAD~1] | !db: modules/net/main.tf changed]",
		"app...":            "app=[app...] db=[app...: app depends on it] vpc=[app...: db depends on it]",
		"reading=*.hcl;app": "app=[reading=*.hcl: it reads shared.hcl app]",
		"!{db,vpc}*;!./old": "app=[]",
	} {
		q := listing(strings.Split(query, ";")...)
		q.Explain = true
		selection, err := r.try(q)
		r.check(err)
		var got []string
		for _, c := range selection.Selected() {
			got = append(got, fmt.Sprint(c.Name, "=", selection.Why(c)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\n got %s\nwant %s", query, strings.Join(got, " "), want)
		}
	}
}

func TestNearestFilter(t *testing.T) {
	r := newRepo(t, files{
		"live/prod/orders/": `terraform { source = "git::https://example.invalid/modules.git//rds" }`, "live/prod/eu/web/": "",
		"live/dev/order/": `include { path = "../../env.hcl" }`, "live/env.hcl": "",
	})
	for typed, want := range map[string]string{
		"ordres":                 "orders",
		"./live/prod":            "./live/prod/**",
		"prod":                   "./live/prod/**",
		"prod/**":                "./live/prod/**",
		"./live/prdo/*":          "./live/prod/*",
		"..../web":               "...web",
		"./live/prod/** | ordr":  "./live/prod/** | orders",
		"reading=env.hcl":        "reading=live/env.hcl",
		"source=rds":             "source=**rds**",
		"kubernetes":             "",
		"./live/dev/** | orders": "",
		"!ordres | type=stack":   "",
	} {
		r.expect(filters(typed), map[bool]string{true: "live/dev/order live/prod/eu/web live/prod/orders"}[typed[0] == '!'])
		_, got, _ := strings.Cut(r.log.String(), "Did you mean '")
		if got, _, _ = strings.Cut(got, "'?"); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestRenames(t *testing.T) {
	unit := func(up, name string) string {
		return fmt.Sprintf("include {\n  path = \"%sroot.hcl\"\n}\ninputs = {\n  name = %q\n}\n", up, name)
	}
	r := newRepo(t, files{"root.hcl": "", "db/": unit("../", "db"), "dev/cache/": unit("../../", "dev"), "acme/": unit("../", "acme"),
		"eu/x/app/": unit("../../../", "app"), "eu/y/app/": unit("../../../", "app"), "web/": unit("../", "web")})
	r.commit(nil)
	r.commit(files{"data/orders/": unit("../../", "db"), "test/cache/": unit("../../", "test"), "globex/": unit("../", "globex"),
		"europe/x/app/": unit("../../../", "app"), "europe/y/app/": unit("../../../", "app"), "site/": unit("../", "web") + "prevent_destroy = true\n"},
		"db", "dev", "acme", "eu", "web")
	selection, err := r.try(filters("[HEAD~1]"))
	r.check(err)
	var got []string
	for _, renamed := range selection.Renames() {
		got = append(got, renamed.From.Name+">"+renamed.To.Name)
	}
	if want := "db>data/orders dev/cache>test/cache eu/x/app>europe/x/app eu/y/app>europe/y/app web>site"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestRemovedStackUnitSelectsTheStacksDependents(t *testing.T) {
	r := newRepo(t, files{
		".gitignore": ".terragrunt-stack", "template/": "", "tenants/terragrunt.stack.hcl": declaring("a", "b"),
		"router/": needs("../tenants"), "other/": needs("../tenants/.terragrunt-stack/a"),
	})
	r.commit(nil)
	r.commit(files{"tenants/terragrunt.stack.hcl": declaring("a")})
	selection := r.expect(discover.Query{Filters: []string{"...[HEAD~1]"}}, "router -tenants/.terragrunt-stack/b")
	if got, want := order(selection), "router -tenants/.terragrunt-stack/b"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}
