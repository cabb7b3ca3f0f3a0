package module_test

import (
	"strings"
	"testing"

	"furrow/internal/tf/module"
)

func TestDependents(t *testing.T) {
	mod, diags := (&module.Module{}).With(map[string][]byte{
		"main.tf": []byte(`
			locals { id = a_thing.source.id }
			provider "b" {
				alias = "late"
				token = local.id
			}
			resource "b_thing" "aliased" { provider = b.late }
			resource "b_thing" "default" {}
			resource "b_thing" "imported" {}
			import {
				to = b_thing.imported
				id = local.id
			}
			module "given" { providers = { b = b.late } }
			module "inherits" {}
			data "c" "nested" {
				filter { values = [for x in module.given.ids : x] }
			}`),
		"more.tf.json": []byte(`{
			"resource": {"d": {"ordered": {"depends_on": ["data.c.nested"]}, "free": {"name": "x"}}},
			"output": {"o": {"value": {"deep": ["${d.ordered.id}"]}}}
		}`),
	})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	g := module.NewGraph(mod.Blocks)
	want := "a_thing.source b_thing.aliased b_thing.imported d.ordered data.c.nested local.id module.given output.o provider.b.late"
	if got := strings.Join(g.Dependents("a_thing.source"), " "); got != want {
		t.Errorf("dependents are %s, want %s", got, want)
	}
	if got, want := strings.Join(g.Needs("module.given"), " "), "a_thing.source local.id module.given provider.b.late"; got != want {
		t.Errorf("needs are %s, want %s", got, want)
	}
}
