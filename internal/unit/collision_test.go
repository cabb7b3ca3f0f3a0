package unit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/tf/plan"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/tf/module"
)

func TestFind(t *testing.T) {
	shown, err := plan.Parse([]byte(`A wrapper script says hello.
{"format_version": "1.2", "resource_changes": [
	{"address": "module.n_a.local_file.f", "mode": "managed", "type": "local_file", "change": {"after": {"filename": "./out/../hosts"}}},
	{"address": "local_sensitive_file.g[\"k\"]", "mode": "managed", "type": "local_sensitive_file", "change": {"after": {"filename": "/w/hosts"}, "after_sensitive": {"content": true}}},
	{"address": "local_file.leaving", "mode": "managed", "type": "local_file", "change": {"after": null, "after_sensitive": false}},
	{"address": "data.local_file.reader", "mode": "data", "type": "local_file", "change": {"after": {"filename": "hosts"}}},
	{"address": "other.thing", "mode": "managed", "type": "other", "change": {"after": {"filename": "hosts"}}},
	{"address": "local_file.unknown[0]", "mode": "managed", "type": "local_file", "change": {"after": {}}},
	{"address": "local_file.unknown[1]", "mode": "managed", "type": "local_file", "change": {"after": {}}},
	{"address": "local_file.alone", "mode": "managed", "type": "local_file", "change": {"after": {"filename": "alone"}}},
	{"address": "local_file.s[0]", "mode": "managed", "type": "local_file", "change": {"after": {"filename": "secret"}}},
	{"address": "local_file.s[1]", "mode": "managed", "type": "local_file", "change": {"after": {"filename": "secret"}, "after_sensitive": {"filename": true}}}
	]}
And goodbye.`), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := findCollisions(shown, "/w")
	want := []collision{
		{"./out/../hosts", []string{`local_sensitive_file.g["k"]`, "module.n_a.local_file.f"}},
		{"", []string{"local_file.s[0]", "local_file.s[1]"}},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(collision{})); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
	if !got[0].involves([]string{"module.n_a"}) || got[0].involves([]string{"module.n", "local_file.f"}) {
		t.Error("an instance belongs to the root module's block that it lies in")
	}
}

func TestPossible(t *testing.T) {
	const override = "# override.tf\n"
	const one, child = `resource "local_file" "a" { filename = "${path.module}/a" }` + "\n", `module "m" { source = "./m" }` + "\n"
	for source, want := range map[string]bool{
		`resource "terraform_data" "a" { count = 2 }`:        false,
		`resource "local_file" "a" { filename = var.name }`:  false,
		one + `resource "local_file" "b" { filename = "b" }`: false,
		one + child: false,
		one + override + `resource "local_file" "a" { count = 2 }`: true,
		child + override + `module "m" { count = 2 }`:              true,
		one + `resource "local_file" "b" { filename = "a" }`:       true,
		one + `resource "local_file" "b" { filename = var.b }`:     true,
		`resource "local_sensitive_file" "a" { count = var.n }`:    true,
		child + `module "n" { source = "./m" }`:                    true,
		"module \"m\" {\n source = \"./m\"\n for_each = var.x\n}":  true,
	} {
		dir := t.TempDir()
		plain, overriding, _ := strings.Cut(source, override)
		for name, content := range map[string]string{
			"main.tf": plain, "override.tf": overriding, "m/main.tf": one, ".terraform.lock.hcl": `provider "example.com/hashicorp/local" {}`,
			".terraform/modules/modules.json": `{"Modules": [{"Key": "m", "Source": "./m", "Dir": "m"}, {"Key": "n", "Source": "./m", "Dir": "m"}]}`,
		} {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		tree, err := module.Root{Dir: dir}.Tree()
		if err != nil {
			t.Fatal(err)
		}
		if got := hasRivalWriters(tree); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}
