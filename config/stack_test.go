package config_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
)

// generate writes what generation writes for a stack, with one small unit file in each unit.
func (r *repo) generate(dir string) *config.Stack {
	r.t.Helper()
	stack, err := r.loader().Stack(r.t.Context(), dir)
	r.check(err)
	for _, unit := range stack.Units {
		r.write(filepath.Join(r.relative(unit.Dir), config.UnitFile), "inputs = { values = try(values, null), kept = 1, own = 1 }\n")
	}
	for _, entry := range slices.Concat(stack.Units, stack.Stacks) {
		for _, file := range entry.Files {
			if file.Content != nil {
				r.write(filepath.Join(r.relative(entry.Dir), file.Name), string(file.Content))
			}
		}
	}
	return stack
}

// valuesOf reads back the values file of an entry.
func (r *repo) valuesOf(entry config.StackEntry) cty.Value {
	r.t.Helper()
	return literal(r.t, "{\n"+string(entry.Files[0].Content)+"}")
}

func TestStack(t *testing.T) {
	r := newRepo(t, `inputs = { stack = read_terragrunt_config("../live/terragrunt.stack.hcl") }
-- live/terragrunt.stack.hcl --
		include "more" { path = "more.hcl" }
		locals { text = "$${a} %%{b} \"é\"\n" }
		unit "db" {
		  source  = "../units/db"
		  path    = "data/${values.env}"
		  values  = { text = local.text, map = { "for" = 1, "a b" = null }, web = unit.web.path }
		}
-- live/more.hcl --
		unit "web" {
		  source                  = "../units/web"
		  path                    = "web"
		  no_dot_terragrunt_stack = true
		}
-- live/terragrunt.values.hcl --
		env = "prod"`)
	stack := r.generate("live")
	db, web := stack.Units[0], stack.Units[1]
	wantEqual(t, r.relative(fmt.Sprint(db.Name, " ", db.Source, " ", db.Dir, " ", web.Dir, " ", stack.Reads)),
		"db ../units/db live/.terragrunt-stack/data/prod live/web [live/more.hcl]")
	wantEqual(t, web.Files, []config.StackEntryFile{{Name: "terragrunt.values.hcl"}, {Name: "terragrunt.autoinclude.hcl"}})
	r.wantValue(r.resolve(db.Dir).Inputs["values"], `{ text = "$${a} %%{b} \"é\"\n", map = { "for" = 1, "a b" = null }, web = "live/web" }`)
	r.wantValue(r.resolve("app").Inputs["stack"].GetAttr("unit").GetAttr("web"),
		`{ name = "web", source = "../units/web", path = "web", no_dot_terragrunt_stack = true }`)

	r.write("live/terragrunt.values.hcl", `env = "dev"`)
	wantEqual(t, r.generate("live").Units[0].Dir, r.path("live/.terragrunt-stack/data/dev"))
}

func TestAGeneratedFileSaysWhetherItHoldsASecret(t *testing.T) {
	for body, want := range map[string][2]bool{
		"values = { a = 1 }\nautoinclude { inputs = { a = 1 } }":                          {false, false},
		`values = { a = [local.secret] }`:                                                 {true, false},
		`values = merge({ a = 1 }, sensitive({ b = 2 }))`:                                 {true, false},
		`autoinclude { inputs = { a = local.secret } }`:                                   {false, true},
		`autoinclude { inputs = { a = "${local.secret}${dependency.db.outputs.host}" } }`: {false, true},
	} {
		t.Run(body, func(t *testing.T) {
			r := newRepo(t, "")
			r.write("live/terragrunt.stack.hcl", "locals { secret = sensitive(\"hunter2\") }\nunit \"a\" {\nsource = \"a\"\npath = \"a\"\n"+body+"\n}")
			files := r.generate("live").Units[0].Files
			wantEqual(t, [2]bool{files[0].Secret, files[1].Secret}, want)
		})
	}
}

func TestAutoinclude(t *testing.T) {
	r := newRepo(t, `
-- live/terragrunt.stack.hcl --
		locals {
		  prefix = "p\"$${x}"
		  sizes  = { a = -1, b = 2 }
		  zones  = toset(["z"])
		}
		unit "db" {
		  source = "db"
		  path   = "data/db"
		}
		unit "web" {
		  source = "web"
		  path   = "web"
		  autoinclude {
		    dependency "db" {
		      config_path  = unit.db.path
		      mock_outputs = { host = local.prefix }
		    }
		    terraform { source = get_terragrunt_dir() }
		    inputs = {
		      own    = "${local.prefix}-${upper(dependency.db.outputs.host)}"
		      doc    = <<-EOT
		        ${jsonencode(local.sizes)} ${dependency.db.outputs.host}
		      EOT
		      each   = { for local, size in local.sizes : upper(local) => "${size}${dependency.db.outputs.host}" }
		      zones  = { for key, zone in local.zones : key => dependency.db.outputs.host }
		      pick   = local.sizes[dependency.db.outputs.key] - local.sizes.a
		      text   = "${0}-${ local.sizes.b + 1 }${true}${"\"\n"}${"$"}${dependency.db.outputs.host}$${local.x}"
		      absent = try(local.none, dependency.db.outputs.host)
		    }
		  }
		}`)
	web := r.generate("live").Units[1]
	for _, want := range []string{`config_path = "../data/db"`, `"0-3true\"\n${"$"}${dependency.db.outputs.host}$${local.x}"`} {
		if !strings.Contains(string(web.Files[1].Content), want) {
			t.Errorf("the file lacks %s:\n%s", want, web.Files[1].Content)
		}
	}
	r.outputs.values["live/.terragrunt-stack/data/db"] = literal(t, `{ host = "h", key = "b" }`)
	r.wantInputs(web.Dir, `{
		values = null, kept = 1, own = "p\"$${x}-H", doc = "{\"a\":-1,\"b\":2} h\n"
		each = { A = "-1h", B = "2h" }, zones = { z = "h" }, pick = 3, absent = "h", text = "0-3true\"\n$h$${local.x}"
	}`)
	wantEqual(t, r.resolve(web.Dir).Terraform.Source, r.path("live"))
}

func TestNestedStacksAndDependingOnThem(t *testing.T) {
	r := newRepo(t, `
		dependency "live" {
		  config_path  = "../live"
		  mock_outputs = { idle = { id = "mock" } }
		}
		inputs = dependency.live.outputs
-- live/terragrunt.stack.hcl --
		locals { size = "large" }
		unit "idle" {
		  source = "u"
		  path   = "idle"
		}
		stack "team" {
		  source = "team"
		  path   = "t"
		  autoinclude {
		    unit "db" {
		      source = "u"
		      path   = "big-db"
		      values = { size = local.size }
		    }
		    unit "extra" {
		      source = "u"
		      path   = "extra"
		      autoinclude {
		        dependency "web" { config_path = unit.web.path }
		      }
		    }
		  }
		}
-- live/.terragrunt-stack/t/terragrunt.stack.hcl --
		unit "db" {
		  source = "u"
		  path   = "db"
		}
		unit "web" {
		  source = "u"
		  path   = "web"
		}`)
	team := r.generate(r.generate("live").Stacks[0].Dir)
	r.wantValue(r.valuesOf(team.Units[0]), `{ size = "large" }`)
	short := func(dirs, _ []string, err error) string {
		r.check(err)
		return strings.ReplaceAll(r.relative(fmt.Sprint(dirs)), config.StackDir+"/", "")
	}
	wantEqual(t, short(r.unit(team.Units[2].Dir).Edges(t.Context())), "[live/t/web]")
	wantEqual(t, short(r.unit("app").Edges(t.Context())), "[live/idle live/t/big-db live/t/extra live/t/web]")

	for _, unit := range team.Units {
		r.outputs.values[r.relative(unit.Dir)] = cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal(filepath.Base(unit.Dir))})
	}
	r.wantInputs("app", `{ idle = { id = "mock" }, team = { db = { id = "big-db" }, web = { id = "web" }, extra = { id = "extra" } } }`)
}

func TestAStackCanReadOutputs(t *testing.T) {
	r := withDependency(t, "", `inputs = dependency.up.outputs
-- live/terragrunt.stack.hcl --
		unit "a" {
		  source = "u"
		  path   = "a"
		  values = read_terragrunt_config("../app").inputs
		}`)
	r.outputs.values["up"], r.services.Outputs = literal(t, `{ id = 1 }`), r.outputs
	r.invocation.Command = "hcl"
	r.generate("live")
	wantEqual(t, r.outputs.asked, nil)

	r.made, r.invocation.Command = nil, "stack"
	r.wantValue(r.valuesOf(r.generate("live").Units[0]), `{ id = 1 }`)
}

func TestStackMistakes(t *testing.T) {
	unit := func(name, path, more string) string {
		return fmt.Sprintf("unit %q {\nsource = \"u\"\npath = %q\n%s\n}\n", name, path, more)
	}
	for _, c := range []struct {
		source string
		line   int
		want   string
	}{
		{"locals {}", 1, "at least one unit"},
		{unit("a", "a", "") + unit("a", "b", ""), 6, "same name"},
		{unit("a", "a", "") + unit("b", "x/../a", ""), 6, "same path"},
		{unit("a", "../out", ""), 3, "stays within"},
		{unit("a", "/abs", ""), 3, "relative path"},
		{unit("a", "", ""), 3, "relative path"},
		{unit("a", "a", "enable = false"), 4, `Did you mean "enabled"`},
		{unit("a", "a", "expand {}"), 4, `"expand" are not expected`},
		{unit("a", "a", "expansion { count = 2 }"), 1, "a[0]"},
		{unit("a", "a", "values = 1"), 4, "must be a map"},
		{unit("a", "a", `values = { "x = 1\ny" = 2 }`), 4, "name of an attribute"},
		{unit("a", "a", "values = { p = unit.none.path }"), 4, `"none"`},
		{unit("a", "a", "autoinclude {\nlocals {}\n}"), 5, "cannot hold one"},
		{unit("a", "a", "autoinclude {\nvalues = {}\n}"), 5, `"values" is not expected`},
		{unit("a", "a", "autoinclude {\ninputs = [local.none, dependency.a]\n}"), 5, `"none"`},
		{unit("a", "a", "") + `include "i" { path = "terragrunt.stack.hcl" }`, 6, "only unit and stack blocks"},
		{unit("a", "a", "") + `dependency "d" {}`, 6, "Unsupported block type"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRepo(t, "-- live/terragrunt.stack.hcl --\n"+c.source)
			_, err := r.loader().Stack(t.Context(), "live")
			r.wantError(err, fmt.Sprintf("live/terragrunt.stack.hcl:%d:", c.line), c.want)
		})
	}
}

func TestSomeFunctionsOfAStackStartWhereTheCommandDid(t *testing.T) {
	r := newRepo(t, `
-- live/dev/terragrunt.stack.hcl --
		unit "a" {
		  source = "a"
		  path   = "a"
		  values = {
		    from = get_path_from_repo_root(), to = get_path_to_repo_root()
		    both = jsondecode(read_tfvars_file("both.tfvars")).at, near = jsondecode(read_tfvars_file("near.tfvars")).at
		  }
		}
-- live/both.tfvars --
		at = "start"
-- live/dev/both.tfvars --
		at = "stack"
-- live/dev/near.tfvars --
		at = "stack"`)
	r.check(exec.CommandContext(t.Context(), "git", "init", "-q", r.dir).Run())
	r.invocation.StartDir = r.path("live")
	stack, err := r.loader().Stack(t.Context(), "live/dev")
	r.check(err)
	r.wantValue(r.valuesOf(stack.Units[0]), `{ from = "live", to = "..", both = "start", near = "stack" }`)
}

func TestAutoincludeReplacesADependencyWhoseValueIsNotGiven(t *testing.T) {
	r := newRepo(t, `
		dependency "vpc" { config_path = values.vpc_path }
		inputs = { id = dependency.vpc.outputs.id }
-- app/terragrunt.autoinclude.hcl --
		dependency "vpc" { config_path = "../vpc" }
-- vpc/terragrunt.hcl --`)
	r.outputs.values["vpc"] = literal(t, `{ id = 1 }`)
	r.wantEdges("app", "[vpc]")
	r.wantInputs("app", `{ id = 1 }`)
}
