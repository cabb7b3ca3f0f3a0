package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
)

func TestInputs(t *testing.T) {
	for name, c := range map[string]struct{ files, want string }{
		"an empty file": {``, `{}`},
		"locals in any order": {`
			locals {
			  c = "${local.b}c"
			  b = "${local["a"]}b"
			  a = "a"
			}
			inputs = local`, `{ a = "a", b = "ab", c = "abc" }`},
		"exact numbers and nulls": {`inputs = { n = 9007199254740993, none = null }`, `{ n = 9007199254740993, none = null }`},
		"what tostring(null) makes unknown is blank": {`
			locals { none = tostring(null) }
			inputs = { a = local.none, b = [tolist(null)], c = read_terragrunt_config("../a.hcl").locals.none == "" }
-- a.hcl --
			locals { none = tonumber(null) }`, `{ a = "", b = [""], c = true }`},
		"a dependency with a null path is not there": {`
			include "root" { path = "../root.hcl" }
			dependency "hidden" { config_path = null }
			dependency "none" {
			  config_path  = null
			  mock_outputs = { a = 1 }
			}
			inputs = { labels = keys(dependency), a = dependency.hidden.outputs.a }
-- root.hcl --
			dependency "hidden" {
			  config_path  = "../up"
			  enabled      = false
			  mock_outputs = { a = 2 }
			}`, `{ labels = ["hidden"], a = 2 }`},
		"a default for a path below a file": {`inputs = read_terragrunt_config("terragrunt.hcl/x", { a = 1 })`, `{ a = 1 }`},
		"null contents in the attribute form of generate": {`
			inputs = { contents = read_terragrunt_config("../a.hcl").generate.g.contents }
-- a.hcl --
			generate = { g = { path = "g", if_exists = "skip", contents = null } }`, `{ contents = "" }`},
		"absent variables under try": {
			`inputs = { a = try(values.x, 1), b = try(local.x, 2), c = try(include.x, 3), d = try(feature.x, 4), e = try(dependency.x, 5) }`,
			`{ a = 1, b = 2, c = 3, d = 4, e = 5 }`},
		"values are seen only in their directory": {`
			include "root" { path = "../${values.parent}" }
			inputs = { own = values.size }
-- app/terragrunt.values.hcl --
			size   = upper("xl")
			parent = "root.hcl"
-- root.hcl --
			inputs = { inherited = try(values.size, "unseen") }`, `{ own = "XL", inherited = "unseen" }`},
		"JSON wins over HCL, and its strings are templates": {`inputs = { from = "hcl" }
-- app/terragrunt.hcl.json --
			{"include": {"root": {"path": "${find_in_parent_folders(\"root.hcl.json\")}", "expose": true}},
			 "locals": {"a": "${upper(include.root.locals.p)}"},
			 "inputs": {"from": "json", "a": "${local.a}", "list": "${split(\",\", \"x,y\")}"}}
-- root.hcl.json --
			{"locals": {"p": "parent"}, "inputs": {"key": "${path_relative_to_include()}"}}`,
			`{ from = "json", a = "PARENT", list = ["x", "y"], key = "app" }`},
		"a bare include in JSON": {`
-- app/terragrunt.hcl.json --
			{"include": {"path": "../root.hcl"}}
-- root.hcl --
			inputs = { a = 1 }`, `{ a = 1 }`},
		"a lone bare include is the variable itself": {`
			include {
			  path   = "../root.hcl"
			  expose = true
			}
			inputs = { a = include.locals.a }
-- root.hcl --
			locals { a = 1 }`, `{ a = 1 }`},
		"a bare include beside another has an empty key": {`
			include {
			  path   = "../root.hcl"
			  expose = true
			}
			include "other" { path = "../root.hcl" }
			inputs = { a = include[""].locals.a, exposed = keys(include) }
-- root.hcl --
			locals { a = 1 }`, `{ a = 1, exposed = [""] }`},
		"exposure without merging, in the types of JSON": {`
			include "root" {
			  path           = "../root.hcl"
			  expose         = true
			  merge_strategy = "no_merge"
			}
			inputs = { first = include.root.locals.set[0], a = include.root.inputs.a, source = include.root.terraform.source }
-- root.hcl --
			locals { set = toset(["z", "y"]) }
			terraform { source = "m" }
			inputs = { a = 1, unmerged = true }`, `{ first = "y", a = 1, source = "m" }`},
		"later includes beat earlier ones": {`
			include "one" { path = "../one.hcl" }
			include "two" { path = "../two.hcl" }
			inputs = { c = "child", m = { child = 1 } }
-- one.hcl --
			inputs = { a = 1, b = 1, c = 1, m = { parent = 1 } }
-- two.hcl --
			inputs = { b = 2, c = 2 }`, `{ a = 1, b = 2, c = "child", m = { child = 1 } }`},
		"deep merge": {`
			include "root" {
			  path           = "../root.hcl"
			  merge_strategy = "deep"
			}
			inputs = { m = { l = [2], own = 1 }, none = null, blank = "", off = false, scalar = { now = "map" } }
-- root.hcl --
			inputs = { m = { l = [1], kept = 1 }, none = { a = 1 }, blank = "x", off = true, scalar = 1 }`,
			`{ m = { l = [1, 2], own = 1, kept = 1 }, none = null, blank = "", off = false, scalar = { now = "map" } }`},
		"an autoinclude file wins": {`
			inputs = { a = "unit", b = "unit" }
-- app/terragrunt.autoinclude.hcl --
			inputs = { b = "generated" }`, `{ a = "unit", b = "generated" }`},
		"read_terragrunt_config": {`
			locals { env = read_terragrunt_config("../env/env.hcl") }
			inputs = merge(local.env.inputs, {
			  fallback = read_terragrunt_config("none.hcl", { a = 1 })
			  by_dir   = read_terragrunt_config("../other").locals.a
			  values   = read_terragrunt_config("../other/terragrunt.values.hcl")
			})
-- env/env.hcl --
			include "base" { path = "base.hcl" }
			inputs = { dir = get_terragrunt_dir(), original = get_original_terragrunt_dir() }
-- env/base.hcl --
			inputs = { nested = read_terragrunt_config("../other").locals.a }
-- other/terragrunt.hcl --
			locals { a = values.v }
-- other/terragrunt.values.hcl --
			v = 7`, `{ dir = "env", original = "app", nested = 7, fallback = { a = 1 }, by_dir = 7, values = { v = 7 } }`},
	} {
		t.Run(name, func(t *testing.T) { newRepo(t, c.files).wantInputs("app", c.want) })
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const include = "include \"root\" { path = \"../root.hcl\" }\n"
	const generate = "generate \"g\" {\npath = \"a\"\nif_exists = \"skip\"\ncontents = \"\"\n}\n"
	retry := func(pattern string, attempts int) string {
		return fmt.Sprintf("errors {\nretry \"r\" {\nretryable_errors = [%q]\nmax_attempts = %d\nsleep_interval_sec = 0\n}\n}", pattern, attempts)
	}
	for _, c := range []struct{ files, place, want string }{
		{"\ninputs = )", "app/terragrunt.hcl:2", "expression"},
		{"\ninput = {}", "app/terragrunt.hcl:2", `Did you mean "inputs"`},
		{"terraform {\nsorce = 1\n}", "app/terragrunt.hcl:2", `Did you mean "source"`},
		{"locals {}\nlocals {}", "app/terragrunt.hcl:2", "Duplicate locals block"},
		{"locals {\nunused = 1 + \"x\"\n}", "app/terragrunt.hcl:2", "number is required"},
		{"locals {\na = local.b\nb = local.a\n}", "app/terragrunt.hcl:2", "local.a -> local.b -> local.a"},
		{"locals {\na = try(local.typo, 1)\n}", "app/terragrunt.hcl:2", `does not define "typo"`},
		{"locals {\na = dependency.x.outputs\n}", "app/terragrunt.hcl:2", "Dependency in locals"},
		{"locals { p = \"x\" }\ninclude { path = local.p }", "app/terragrunt.hcl:2", `no variable named "local"`},
		{"terraform { source = tostring(null) }", "app/terragrunt.hcl:1", "source has no value"},
		{"inputs = [1]", "app/terragrunt.hcl:1", "must be a map"},
		{"inputs = { a = sum([1, null]) }", "app/terragrunt.hcl:1", "number values"},
		{"inputs = { a = transpose({ a = [null] }) }", "app/terragrunt.hcl:1", "Look for a null"},
		{"inputs = { a = dependency.x.inputs.a }", "app/terragrunt.hcl:1", "inputs of a dependency"},
		{"prevent_destroy = \"maybe\"", "app/terragrunt.hcl:1", "prevent_destroy must be of type bool"},
		{include, "app/terragrunt.hcl:1", "There is no file root.hcl"},
		{`include { path = "terragrunt.hcl" }`, "app/terragrunt.hcl:1", "includes itself"},
		{include + "-- root.hcl --\n" + include, "root.hcl:1", "one level of include"},
		{"include {\npath = \"x\"\nmerge_strategy = \"deep_map_only\"\n}", "app/terragrunt.hcl:3", "shallow, deep, no_merge"},
		{include + generate + "-- root.hcl --\n" + generate, "app/terragrunt.hcl:2", "also declared at root.hcl:1"},
		{generate + generate, "app/terragrunt.hcl:6", "same name"},
		{strings.Replace(generate, "skip", "keep", 1), "app/terragrunt.hcl:3", "overwrite_terragrunt"},
		{`generate = { g = { contents = "" } }`, "app/terragrunt.hcl:1", `generate "g" needs "path"`},
		{"terraform {\nafter_hook \"h\" {\ncommands = []\nexecute = [\"\"]\n}\n}", "app/terragrunt.hcl:4", "name the program"},
		{"terraform {\ninclude_in_copy = [null]\n}", "app/terragrunt.hcl:2", "is null"},
		{retry("(", 1), "app/terragrunt.hcl:3", "Invalid pattern"},
		{retry("x", 0), "app/terragrunt.hcl:4", "from 1"},
		{`feature "f" {}`, "app/terragrunt.hcl:1", "--feature f=VALUE"},
		{`dependencies { paths = ["../none"] }`, "app/terragrunt.hcl:1", "../none is not a directory"},
		{`dependency "d" { config_path = "../none" }`, "app/terragrunt.hcl:1", "none does not exist"},
		{`dependency "d" { config_path = "" }`, "app/terragrunt.hcl:1", "Invalid config_path"},
		{`dependency "d" { config_path = 1 }`, "app/terragrunt.hcl:1", "Invalid config_path"},
		{`locals { me = read_terragrunt_config("terragrunt.hcl") }`, "app/terragrunt.hcl:1", "reads itself"},
		{`inputs = read_terragrunt_config("../a.hcl")
-- a.hcl --
inputs = read_terragrunt_config("b.hcl")
-- b.hcl --
inputs = read_terragrunt_config("a.hcl")`, "b.hcl:1", "a.hcl -> b.hcl -> a.hcl"},
		{"inputs = read_terragrunt_config(\"../a.hcl\", {})\n-- a.hcl --\n\nbroken", "a.hcl:2", "Argument or block"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRepo(t, c.files)
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			r.wantError(err, c.place+":", c.want)
			if strings.Contains(err.Error(), "goroutine") {
				t.Errorf("the error holds a stack trace:\n%v", err)
			}
		})
	}
}

func TestValidateReportsEveryMistakeAndFetchesNothing(t *testing.T) {
	r := newRepo(t, `
		dependency "db" { config_path = "../db" }
		terraform { source = dependency.db.outputs.source }
		inputs = { url = dependency.db.outputs.url }
-- broken/terragrunt.hcl --
		locals {
		  a = nope
		  b = local.a
		  c = 1 + true
		}`)
	valid, err := r.unit("app").Validate(t.Context())
	r.check(err)
	if url, ok := valid.Inputs["url"]; !ok || url.IsKnown() {
		t.Errorf("url = %#v, want unknown", url)
	}
	_, err = r.unit("broken").Validate(t.Context())
	if mistakes, ok := errors.AsType[*syntax.Error](err); !ok || len(mistakes.Diags) != 2 {
		t.Errorf("got %v, want two mistakes", err)
	}
}

func TestReadingTooDeepIsRefused(t *testing.T) {
	for depth, refused := range map[int]bool{100: false, 101: true} {
		r := newRepo(t, `inputs = try(read_terragrunt_config("../1.hcl").inputs, {})`)
		for i := 1; i < depth; i++ {
			r.write(fmt.Sprintf("%d.hcl", i), fmt.Sprintf(`inputs = read_terragrunt_config("%d.hcl").inputs`, i+1))
		}
		r.write(fmt.Sprintf("%d.hcl", depth), `inputs = { end = true }`)
		if !refused {
			r.wantInputs("app", `{ end = true }`)
			continue
		}
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "more than 100 levels")
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	files := map[string]string{
		"app/terragrunt.hcl":        "include {\n  path = \"../root.hcl\"\n}\ninputs = {\n  text = <<-EOT\n    a\n    b\n  EOT\n  v = values.v\n}\n",
		"root.hcl":                  "inputs = jsondecode(read_tfvars_file(\"../a.tfvars\"))\n",
		"a.tfvars":                  "from = \"é\"\n",
		"app/terragrunt.values.hcl": "v = 1\n",
	}
	r := newRepo(t, "")
	for name, content := range files {
		r.write(name, "\ufeff"+strings.ReplaceAll(content, "\n", "\r\n"))
	}
	r.wantInputs("app", `{ text = "a\nb\n", v = 1, from = "é" }`)

	r.write("wide/terragrunt.hcl", "\xff\xfe"+strings.Join(strings.Split("inputs = { a = 1 }\r\n", ""), "\x00")+"\x00")
	r.wantInputs("wide", `{ a = 1 }`)
}

func TestLoaderUnit(t *testing.T) {
	r := newRepo(t, "-- app/other.hcl --\n-- empty/main.tf --")
	if r.unit("app") != r.unit(r.path("empty/../app/terragrunt.hcl")) {
		t.Error("one file gave two units")
	}
	for _, path := range []string{"empty", "none", "app/none.hcl"} {
		if _, err := r.loader().Unit(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want fs.ErrNotExist", path, err)
		}
	}
	r.check(os.Symlink("app", r.path("link")))
	wantEqual(t, r.unit("link").Dir, r.path("link"))

	r.made, r.invocation.ConfigName = nil, "other.hcl"
	wantEqual(t, r.unit("app").Path, r.path("app/other.hcl"))
}

func TestStrictControls(t *testing.T) {
	for control, files := range map[string]string{
		"bare-include":        "include { path = \"../root.hcl\" }\n-- root.hcl --",
		"deprecated-configs":  "retry_max_attempts = 2",
		"root-terragrunt-hcl": "include \"root\" { path = find_in_parent_folders() }\n-- terragrunt.hcl --",
	} {
		r := newRepo(t, files)
		r.resolve("app")
		r.made, r.invocation.StrictControls = nil, []string{control}
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "app/terragrunt.hcl:1", control)
	}
}

func TestStrictControlsOfDependencies(t *testing.T) {
	for control, files := range map[string]string{
		"exclude-dependency-outputs":  "exclude {\nif = try(dependency.db.outputs.off, false)\nactions = []\n}",
		"dependency-config-path-file": "dependency \"db\" {\nconfig_path = \"../db/terragrunt.hcl\"\nskip_outputs = true\n}\n-- db/terragrunt.hcl --",
	} {
		r := newRepo(t, files)
		r.resolve("app")
		r.made, r.invocation.StrictControls = nil, []string{control}
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "app/terragrunt.hcl:2", control)
	}
}

func TestFeatures(t *testing.T) {
	const files = `
		include "root" { path = "../root.hcl" }
		feature "size" { default = 3 }
		feature "tier" { default = "child" }
		feature "tags" { default = { a = 1 } }
		inputs = { child = { for name, flag in feature : name => flag.value } }
-- root.hcl --
		feature "on" { default = true }
		feature "tier" { default = "parent" }
		inputs = { parent = [feature.on.value, feature.tier.value] }
-- other/terragrunt.hcl --
		include "root" { path = "../root.hcl" }`
	for name, c := range map[string]struct {
		command   string
		overrides map[string]string
		want      string
	}{
		"render keeps types, file by file": {"render", nil,
			`{ child = { size = 3, tier = "child", tags = { a = 1 } }, parent = [true, "parent"] }`},
		"a run shares defaults within the unit, as text": {"plan", nil,
			`{ child = { size = "3", tier = "child", tags = "{\"a\":1}", on = "true" }, parent = [true, "child"] }`},
		"overrides are text unless the file declares a bool": {"render", map[string]string{"on": "false", "size": "5", "new": "x"},
			`{ child = { size = "5", tier = "child", tags = { a = 1 }, on = "false", new = "x" }, parent = [false, "parent"] }`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, files)
			r.invocation.Command, r.invocation.Features = c.command, c.overrides
			r.wantInputs("app", c.want)
		})
	}
	t.Run("a default does not leak into another unit", func(t *testing.T) {
		r := newRepo(t, files)
		r.resolve("app")
		r.wantInputs("other", `{ parent = [true, "parent"] }`)
	})
	t.Run("a map is usable where its text is not", func(t *testing.T) {
		newRepo(t, `
			feature "tags" { default = { a = 1 } }
			locals { tags = feature.tags.value }
			inputs = { a = local.tags.a }`).wantInputs("app", `{ a = 1 }`)
	})
	t.Run("exclude sees declared types", func(t *testing.T) {
		r := newRepo(t, "feature \"n\" { default = 3 }\nexclude {\nif = feature.n.value == 3\nactions = [\"Plan\"]\n}")
		exclude, err := r.unit("app").Exclude(t.Context())
		r.check(err)
		wantEqual(t, []bool{exclude.Applies("plan"), exclude.Applies("apply")}, []bool{true, false})
	})
	t.Run("a default that tries the locals gets them", func(t *testing.T) {
		r := newRepo(t, `
			include "root" { path = "../root.hcl" }
			locals { both = "${feature.plain.value}+${feature.late.value}" }
			feature "plain" { default = "plain" }
			feature "late" { default = try(local.both, "early") }
			inputs = { late = feature.late.value, both = local.both }
-- root.hcl --
			locals { env = read_terragrunt_config("../env.hcl") }
			feature "off" { default = try(local.env.locals.off, false) }
			exclude {
			  if      = feature.off.value
			  actions = ["all"]
			}
-- env.hcl --
			locals { off = try(feature.off.value, true) }`)
		exclude, err := r.unit("app").Exclude(t.Context())
		r.check(err)
		wantEqual(t, exclude.Applies("apply"), true)
		r.wantInputs("app", `{ late = "plain+early", both = "plain+plain+early" }`)
	})
	t.Run("a bool needs a bool", func(t *testing.T) {
		r := newRepo(t, files)
		r.invocation.Features = map[string]string{"on": "yes"}
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "root.hcl:1", "true or false")
	})
}

func TestExcludeApplies(t *testing.T) {
	for _, c := range []struct {
		exclude *config.Exclude
		command string
		want    bool
	}{
		{nil, "plan", false},
		{&config.Exclude{Actions: []string{"all"}}, "plan", false},
		{&config.Exclude{If: true, Actions: []string{"all"}}, "output", true},
		{&config.Exclude{If: true, Actions: []string{"all_except_output"}}, "output", false},
		{&config.Exclude{If: true, Actions: []string{"all_except_output"}}, "apply", true},
	} {
		if got := c.exclude.Applies(c.command); got != c.want {
			t.Errorf("%+v applies to %s: %v", c.exclude, c.command, got)
		}
	}
}

// Any text gives a configuration that can be printed, or an error.
func FuzzResolve(f *testing.F) {
	f.Add("locals { a = [1] }\ninputs = { b = local.a[0], c = try(local.a.x, null) }")
	f.Add("include {\npath = \"../root.hcl\"\nexpose = true\nmerge_strategy = \"deep\"\n}\ninputs = include")
	f.Add("dependency \"d\" {\nconfig_path = \"../up\"\nmock_outputs = { a = 1 }\n}\ninputs = dependency.d.outputs")
	f.Add("remote_state = { backend = \"s3\", generate = { path = null, if_exists = \"skip\" } }\ngenerate = { a = null }")
	f.Add("errors {\nignore \"i\" {\nignorable_errors = null\nsignals = {}\n}\n}\nfeature \"f\" { default = 1 }")
	r := newRepo(f, "-- root.hcl --\ninputs = { a = [1] }\nretryable_errors = []\n-- up/terragrunt.hcl --")
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "run_cmd") || strings.Contains(source, "file") || strings.Contains(source, "\"/") {
			t.Skip("it could run a program, or read outside the test's directory")
		}
		r.t, r.made = t, nil
		r.write("app/terragrunt.hcl", source)
		_, _, _ = r.unit("app").Edges(t.Context())
		resolved, err := r.tryResolve("app", config.MocksWhenEmpty)
		if err != nil {
			return
		}
		if !cty.ObjectVal(resolved.Inputs).IsWhollyKnown() {
			t.Errorf("all outputs are known, but not the inputs %#v", resolved.Inputs)
		}
		_, _ = resolved.JSON(config.JSONOptions{Metadata: true, Legacy: true})
		_, _ = resolved.HCL()
	})
}

func TestHookApplies(t *testing.T) {
	on, off := config.Hook{If: true, Commands: []string{"plan"}}, config.Hook{Commands: []string{"plan"}}
	wantEqual(t, []bool{on.Applies("plan"), on.Applies("apply"), off.Applies("plan")}, []bool{true, false, false})
}
