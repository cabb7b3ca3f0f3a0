package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
)

const expandedDependencies = `
	locals { names = toset(["web", "a.b"]) }
	dependency "db" {
	  expansion { for_each = local.names }
	  config_path = "../db-${each.key}"
	}
	dependency "shard" {
	  expansion { count = 2 }
	  config_path  = "../shard-${count.index}"
	  enabled      = count.index == 0
	  mock_outputs = { id = "mock-${count.index}" }
	}
	dependency "none" {
	  expansion { for_each = {} }
	  config_path = each.value
	}
	inputs = {
	  dbs    = { for key, db in dependency.db : key => db.outputs.id }
	  shards = [dependency.shard[0].outputs.id, dependency.shard["1"].outputs.id]
	  none   = length(dependency.none)
	}
-- db-web/terragrunt.hcl --
-- db-a.b/terragrunt.hcl --
-- shard-0/terragrunt.hcl --
-- reader/terragrunt.hcl --
	inputs = { id = read_terragrunt_config("../app").dependency.db["web"].outputs.id }`

func expandedRepo(t *testing.T) *repo {
	r := newRepo(t, expandedDependencies)
	for _, name := range []string{"db-web", "db-a.b", "shard-0"} {
		r.outputs.values[name] = literal(t, fmt.Sprintf("{ id = %q }", name))
	}
	return r
}

func TestExpandedDependencies(t *testing.T) {
	r := expandedRepo(t)
	for _, name := range []string{"app", "reader"} {
		edges, _, err := r.unit(name).Edges(t.Context())
		r.check(err)
		wantEqual(t, r.relative(fmt.Sprint(edges)), "[db-a.b db-web shard-0]")
	}
	r.wantInputs("app", `{ dbs = { web = "db-web", "a.b" = "db-a.b" }, shards = ["shard-0", "mock-1"], none = 0 }`)
	r.wantInputs("reader", `{ id = "db-web" }`)
}

func TestARenderedExpansionMeansTheSame(t *testing.T) {
	r := expandedRepo(t)
	render := func(asJSON bool) string {
		r.made = nil
		resolved := r.resolve("app")
		text, err := resolved.HCL()
		if asJSON {
			text, err = resolved.JSON(config.JSONOptions{})
		}
		r.check(err)
		return string(text)
	}
	first := render(false)
	for _, want := range []string{"for_each = local.names", "# Expands to:\n#\n# dependency \"db\" {\n#   config_path = \"../db-a.b\"\n# }"} {
		if !strings.Contains(first, want) {
			t.Errorf("no %q in:\n%s", want, first)
		}
	}
	if got, want := render(true), `"db":{"config_path":"../db-${each.key}","expansion":{"for_each":"${local.names}"}}`; !strings.Contains(got, want) {
		t.Errorf("no %s in:\n%s", want, got)
	}

	r.write("app/terragrunt.hcl.json", `{"dependency": {"db": {
		"expansion": {"for_each": {"web": "say \"${upper(\"a\")}\""}},
		"config_path": "../db-${each.key}", "skip_outputs": true, "mock_outputs": {"v": ["${each.value}"]}
	}}, "inputs": {"v": "${dependency.db.web.outputs.v}"}}`)
	r.write("again/terragrunt.hcl", strings.Split(render(false), "inputs")[0]+"inputs = { v = dependency.db.web.outputs.v }")
	r.wantInputs("again", `{ v = ["say \"A\""] }`)
}

func TestInstancesAreMergedByKey(t *testing.T) {
	block := func(keys, id string) string {
		return fmt.Sprintf("dependency \"d\" {\nexpansion { for_each = toset(%s) }\nconfig_path = \"x\"\nenabled = false\nmock_outputs = { id = %q }\n}\n", keys, id)
	}
	r := newRepo(t, `include { path = "../root.hcl" }`+"\n"+block(`["b", "c"]`, "child")+
		"inputs = { for key, d in dependency.d : key => d.outputs.id }\n-- root.hcl --\n"+block(`["a", "b"]`, "parent"))
	r.wantInputs("app", `{ a = "parent", b = "child", c = "child" }`)
}

func TestTheCodeOfAnInputNamesTheInstancesUnit(t *testing.T) {
	code := func(dir string) string {
		r := newRepo(t, strings.Replace(expandedDependencies, "../shard-", dir, 1))
		code, err := r.unit("app").Code(t.Context())
		r.check(err)
		return code.Inputs["shards"]
	}
	if before, after := code("../shard-"), code("../other-"); before == after {
		t.Errorf("another config_path gives the same code: %s", before)
	}
}

func TestExpansionMistakes(t *testing.T) {
	for body, want := range map[string]string{
		"expansion {}": "exactly one of",
		"expansion {\ncount = 1\nfor_each = {}\n}":                            "exactly one of",
		"expansion { count = 1 }\nexpansion { count = 1 }":                    "Duplicate expansion",
		`expansion "x" { count = 1 }`:                                         "Extraneous label",
		"expansion { count = 1.5 }":                                           "whole number",
		"expansion { count = -1 }":                                            "whole number",
		"expansion { count = 1000001 }":                                       "0 to 1000000",
		"expansion { for_each = null }":                                       "not be null",
		`expansion { for_each = ["a"] }`:                                      "toset()",
		`expansion { for_each = toset([{}]) }`:                                "strings or numbers",
		`expansion { for_each = sensitive({ a = 1 }) }`:                       "nonsensitive()",
		"expansion { for_each = dependency.d.outputs }":                       `no variable named "dependency"`,
		"expansion { count = 1 }\nenabled = each.key == 1":                    `no variable named "each"`,
		"expansion { count = 0 }\n}\ndependency \"d\" {\nconfig_path = \"x\"": "both expanded and plain",
	} {
		t.Run(body, func(t *testing.T) {
			r := newRepo(t, "dependency \"d\" {\nconfig_path = \"../x\"\n"+body+"\n}")
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			r.wantError(err, "app/terragrunt.hcl:", want)
		})
	}
}

func TestAStackGeneratesItsEnabledInstances(t *testing.T) {
	r := newRepo(t, `
		dependency "all" { config_path = "../live" }
		inputs = dependency.all.outputs
-- live/terragrunt.stack.hcl --
		locals { regions = { us = 1, "eu.1" = 2, off = 3 } }
		unit "vpc" {
		  expansion { for_each = local.regions }
		  enabled = each.key != "off"
		  source  = "../units/vpc"
		  path    = "vpc/${each.key}"
		  values  = { n = each.value }
		}
		unit "old" {
		  enabled = false
		  source  = "../units/vpc"
		  path    = "app/0"
		  values  = { never = local.missing }
		}
		stack "none" {
		  expansion { count = 0 }
		  source = "x"
		  path   = "x"
		}
		unit "app" {
		  expansion { count = 1 }
		  source = "../units/app"
		  path   = "app/${count.index}"
		  autoinclude {
		    dependency "vpc" {
		      config_path  = unit.vpc[each.key].path
		      mock_outputs = { id = "${each.key}-${count.index}" }
		      expansion { for_each = toset(["us", "eu.1"]) }
		    }
		    inputs = { index = count.index, ids = { for key, vpc in dependency.vpc : key => vpc.outputs.id } }
		  }
		}`)
	stack := r.generate("live")
	var got []string
	for _, unit := range stack.Units {
		got = append(got, fmt.Sprintf("%s %q %s", unit.Name, unit.Address, strings.TrimPrefix(r.relative(unit.Dir), "live/.terragrunt-stack/")))
	}
	wantEqual(t, got, []string{`vpc[eu.1] ["vpc" "eu.1"] vpc/eu.1`, `vpc[us] ["vpc" "us"] vpc/us`, `app[0] ["app" "0"] app/0`})
	wantEqual(t, len(stack.Stacks), 0)
	r.wantValue(r.valuesOf(stack.Units[0]), `{ n = 2 }`)
	if text := string(stack.Units[2].Files[1].Content); !strings.Contains(text, `"../../vpc/us"`) || !strings.Contains(text, "}[each.key]") {
		t.Errorf("config_path is no map of relative paths:\n%s", text)
	}

	r.outputs.values["live/.terragrunt-stack/vpc/us"] = literal(t, `{ id = "real" }`)
	inputs := r.resolve(stack.Units[2].Dir).Inputs
	r.wantValue(cty.TupleVal([]cty.Value{inputs["index"], inputs["ids"]}), `[0, { us = "real", "eu.1" = "eu.1-0" }]`)
	r.wantInputs("app", `{ vpc = { us = { id = "real" } } }`)
}

func TestAnAutoincludeStandsInForAMissingValue(t *testing.T) {
	r := newRepo(t, `inputs = merge({ a = values.a }, { b = values.b })
-- app/terragrunt.values.hcl --
		b = "value"
-- app/terragrunt.autoinclude.hcl --
		inputs = { a = "autoinclude" }`)
	r.wantInputs("app", `{ a = "autoinclude", b = "value" }`)

	r.made = nil
	r.write("app/terragrunt.autoinclude.hcl", `inputs = { b = 1 }`)
	_, err := r.tryResolve("app", config.MocksWhenEmpty)
	r.wantError(err, `attribute named "a"`)
}
