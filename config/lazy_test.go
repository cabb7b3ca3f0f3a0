package config_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"furrow/config"
)

func TestEdgesEvaluateOnlyWhatTheyNeed(t *testing.T) {
	r := newRepo(t, `
		include "root" {
		  path   = find_in_parent_folders("root.hcl")
		  expose = true
		}
		locals {
		  db     = "${include.root.locals.base}/db"
		  broken = run_cmd("false")
		}
		dependency "db" {
		  config_path  = local.db
		  mock_outputs = local.broken
		}
		dependency "file" { config_path = "../file/other.hcl" }
		dependency "gone" { config_path = "../gone" }
		dependency "null" { config_path = null }
		dependency "off" {
		  config_path = "../off"
		  enabled     = false
		}
		dependencies { paths = ["../db", "../order"] }
		inputs = local.broken
-- root.hcl --
		locals {
		  base   = get_parent_terragrunt_dir()
		  broken = file("none")
		}
		dependency "net" { config_path = "../net" }
		unknown_block {}
-- file/other.hcl --`)
	edges, _, err := r.unit("app").Edges(t.Context())
	r.check(err)
	wantEqual(t, r.relative(fmt.Sprint(edges)), "[db file gone net order]")
	includes, err := r.unit("app").Includes(t.Context())
	r.check(err)
	wantEqual(t, includes, map[string]string{"root": r.path("root.hcl")})
}

func TestAShallowMergeKeepsTheOrderOfAReplacedDependency(t *testing.T) {
	for strategy, want := range map[string]string{"shallow": "[new old on]", "deep": "[new on]"} {
		r := newRepo(t, `
			include {
			  path           = "../root.hcl"
			  merge_strategy = "`+strategy+`"
			}
			dependency "other" { config_path = "../new" }
			dependency "self" { config_path = "../new" }
			dependency "blank" { config_path = "../new" }
			dependency "off" { config_path = "../on" }
-- on/terragrunt.hcl --
-- root.hcl --
			dependency "off" {
			  config_path = "../off"
			  enabled     = false
			}
			dependency "other" { config_path = "../old" }
			dependency "self" { config_path = "../app" }
			dependency "blank" { config_path = "" }
-- old/terragrunt.hcl --`)
		edges, _, err := r.unit("app").Edges(t.Context())
		r.check(err)
		wantEqual(t, r.relative(fmt.Sprint(edges)), want)
	}
}

func TestListingStillSeesMocksAndInputsWhenAsked(t *testing.T) {
	const mocks = "skip_outputs = true\nmock_outputs = { source = \"m\" }"
	for _, askSource := range []bool{true, false} {
		r := withDependency(t, mocks, "terraform { source = dependency.up.outputs.source }\ninputs = { a = 1 }")
		r.invocation.Command = "find"
		edges, _, err := r.unit("app").Edges(t.Context())
		r.check(err)
		wantEqual(t, edges, []string{r.path("up")})
		if askSource {
			source, err := r.unit("app").Source(t.Context())
			r.check(err)
			wantEqual(t, source, "m")
		}
		r.wantInputs("app", `{ a = 1 }`)
	}
}

func TestOnlyListingPassesOverASyntaxErrorInInputs(t *testing.T) {
	for _, command := range []string{"find", "hcl", "plan"} {
		r := newRepo(t, "inputs = { a = 1 + }")
		r.invocation.Command = command
		_, _, err := r.unit("app").Edges(t.Context())
		wantEqual(t, err == nil, command == "find")
		_, err = r.unit("app").Validate(t.Context())
		r.wantError(err, "app/terragrunt.hcl:1")
		_, err = r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "app/terragrunt.hcl:1")
	}
}

func TestPartsThatNeedOutputs(t *testing.T) {
	r := withDependency(t, "", `
		terraform { source = try(dependency.up.outputs.source, "fallback") }
		remote_state = dependency.up.outputs.state
		iam_role     = "arn:${dependency.up.outputs.account}"
		exclude {
		  if      = false
		  actions = []
		}`)
	unit, ctx := r.unit("app"), t.Context()
	_, source := unit.Source(ctx)
	_, terraform := unit.Terraform(ctx)
	_, state := unit.RemoteState(ctx)
	_, settings := unit.Settings(ctx)
	for _, err := range []error{source, terraform, state, settings} {
		if !errors.Is(err, config.ErrNeedsOutputs) {
			t.Errorf("got %v, want ErrNeedsOutputs", err)
		}
	}
	_, err := unit.Exclude(ctx)
	r.check(err)

	r.outputs.values["up"] = literal(t, `{ source = "m", account = 1, state = { backend = "local" } }`)
	resolved := r.resolve("app")
	wantEqual(t, []string{resolved.Terraform.Source, resolved.RemoteState.Backend, resolved.Role.ARN}, []string{"m", "local", "arn:1"})
}

func TestEveryFileThatShapesAUnitIsRead(t *testing.T) {
	r := newRepo(t, `
		include "root" { path = "../root.hcl" }
		dependency "up" { config_path = "../second" }
		inputs = {
		  template = templatefile("../t.tpl", { id = dependency.up.outputs.id })
		  secret   = sops_decrypt_file("../secret.yaml")
		  program  = run_cmd("sh", "../never-run.sh")
		  each     = [for name in fileset("..", "data/*") : filemd5("../${name}")]
		  absent   = file("../absent.txt")
		  default  = read_terragrunt_config("../optional.hcl", {})
		  later    = file(dependency.up.outputs.path)
		}
		terraform {
		  extra_arguments "vars" {
		    commands           = ["plan"]
		    optional_var_files = ["${get_terragrunt_dir()}/../optional.tfvars"]
		    arguments          = ["-var-file", "../a.tfvars", "-backend-config=../b.conf", "-backend-config=k=v", "-var=id=${dependency.up.outputs.id}"]
		  }
		  before_hook "script" {
		    commands = ["plan"]
		    execute  = ["sh", "../hook.sh", "no-file"]
		  }
		}
-- root.hcl --
		locals { shared = file("shared.txt") }
-- second/terragrunt.hcl --
		include "root" { path = "../root.hcl" }
-- t.tpl --
${id}${file("../inner.txt")}
-- never-run.sh --
echo >> ../ran
-- data/a --
-- hook.sh --
-- shared.txt --`)
	for _, c := range [][2]string{
		{"app", "[a.tfvars absent.txt b.conf data/a hook.sh inner.txt never-run.sh optional.hcl optional.tfvars secret.yaml shared.txt t.tpl]"},
		{"second", "[shared.txt]"}, // it reuses the value that app has computed
	} {
		reads, err := r.unit(c[0]).Reads(t.Context())
		r.check(err)
		wantEqual(t, r.relative(fmt.Sprint(reads)), c[1])
	}
	wantEqual(t, r.lines("ran"), 0)
}

func TestReads(t *testing.T) {
	r := newRepo(t, `
		include "root" { path = "../root.hcl" }
		locals {
		  marked = mark_as_read("a.txt")
		  globs  = mark_glob_as_read("data/**/*.{yml,json}")
		}
		inputs = { late = mark_as_read("late.txt") }
-- root.hcl --
		locals { env = read_terragrunt_config("../env.hcl") }
-- env.hcl --
		include { path = "base.hcl" }
		locals { vars = read_tfvars_file("env.tfvars") }
-- base.hcl --
-- env.tfvars --
-- app/data/x/b.yml --
-- app/data/c.txt --
-- second/terragrunt.hcl --
		include "root" { path = "../root.hcl" }`)
	for _, c := range [][2]string{{"app", "[app/a.txt app/data/x/b.yml app/late.txt base.hcl env.hcl env.tfvars]"}, {"second", "[base.hcl env.hcl env.tfvars]"}} {
		reads, err := r.unit(c[0]).Reads(t.Context())
		r.check(err)
		wantEqual(t, r.relative(fmt.Sprint(reads)), c[1])
	}
}

func TestSideEffectsHappenOnce(t *testing.T) {
	const unit = `
		include "root" {
		  path   = "../root.hcl"
		  expose = true
		}
		terraform { source = include.root.locals.id }
		inputs = { id = include.root.locals.id, dir = include.root.locals.shared.locals.dir }`
	r := newRepo(t, unit+`
-- root.hcl --
		locals {
		  id     = uuid()
		  own    = run_cmd("sh", "-c", "echo >> ../own")
		  global = run_cmd("--terragrunt-global-cache", "sh", "-c", "echo >> ../global")
		  shared = read_terragrunt_config("../shared.hcl")
		}
-- shared.hcl --
		locals {
		  ran = run_cmd("sh", "-c", "echo >> shared")
		  dir = get_original_terragrunt_dir()
		}`)
	r.write("second/terragrunt.hcl", unit)
	ids := map[string]bool{}
	for _, name := range []string{"app", "second"} {
		source, err := r.unit(name).Source(t.Context())
		r.check(err)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { r.wantInputs(name, fmt.Sprintf(`{ id = %q, dir = %q }`, source, name)) })
		}
		group.Wait()
		ids[source] = true
	}
	wantEqual(t, []int{len(ids), r.lines("own"), r.lines("global"), r.lines("shared")}, []int{2, 2, 1, 1})
}

func TestUnitsShareAParentSideBySide(t *testing.T) {
	const units = 16
	r := newRepo(t, "-- root.hcl --\ninputs = { sum = sum([for n in range(1000) : { n = n }][*].n) }")
	for i := range units {
		r.write(fmt.Sprintf("%d/terragrunt.hcl", i), `include { path = "../root.hcl" }`)
	}
	r.loader()
	var group sync.WaitGroup
	for i := range units {
		group.Go(func() { r.wantInputs(fmt.Sprint(i), `{ sum = 499500 }`) })
	}
	group.Wait()
}

// A dependency's run may write a file that its dependents read.
func TestFilesAreReadAgainBeforeARun(t *testing.T) {
	r := newRepo(t, `
		include "root" {
		  path   = "../root.hcl"
		  expose = true
		}
		terraform { source = "${include.root.locals.text}-${include.root.locals.late.locals.v}" }
-- root.hcl --
		locals {
		  text = try(file("written"), "before")
		  late = read_terragrunt_config("../late.hcl", { locals = { v = "before" } })
		}`)
	source, err := r.unit("app").Source(t.Context())
	r.check(err)
	r.write("written", "after")
	r.write("late.hcl", `locals { v = "after" }`)
	wantEqual(t, []string{source, r.resolve("app").Terraform.Source}, []string{"before-before", "after-after"})
}

// monorepo writes units in environments of ten, which share two includes and two files that are read.
func monorepo(b *testing.B, units int) (*repo, []string) {
	r := newRepo(b, `
-- root.hcl --
		locals {
		  account = read_terragrunt_config(find_in_parent_folders("account.hcl")).locals
		  env     = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
		  zones   = { for i in range(200) : "z${i}" => cidrsubnet("10.0.0.0/8", 8, i) }
		}
		remote_state {
		  backend  = "local"
		  generate = { path = "backend.tf", if_exists = "overwrite" }
		  config   = { path = "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}" }
		}
		inputs = merge(local.account, local.env, { zone = local.zones.z7 })
-- common.hcl --
		locals { source = "${dirname(find_in_parent_folders("root.hcl"))}/modules//service" }
-- live/account.hcl --
		locals { account = "main" }`)
	names := make([]string, units)
	for i := range names {
		names[i] = fmt.Sprintf("live/env%d/unit%d", i/10, i%10)
		r.write(fmt.Sprintf("live/env%d/env.hcl", i/10), `locals { env = "e" }`)
		source := `
			include "root" { path = find_in_parent_folders("root.hcl") }
			include "common" {
			  path   = find_in_parent_folders("common.hcl")
			  expose = true
			}
			terraform { source = include.common.locals.source }
		`
		if i%10 > 0 {
			source += fmt.Sprintf(`
				dependency "up" {
				  config_path  = "../unit%d"
				  mock_outputs = { id = "mock" }
				}
				inputs = { up = dependency.up.outputs.id }`, i%10-1)
		}
		r.write(names[i]+"/terragrunt.hcl", source)
	}
	return r, names
}

func benchmarkUnits(b *testing.B, command string, ask func(*repo, string)) {
	for _, units := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			r, names := monorepo(b, units)
			r.invocation.Command = command
			b.ReportAllocs()
			for b.Loop() {
				r.made = nil
				for _, name := range names {
					ask(r, name)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*units), "µs/unit")
		})
	}
}

// BenchmarkEdges shows what parsing only the outline of each unit saves a listing.
func BenchmarkEdges(b *testing.B) {
	for _, c := range []struct{ name, command string }{{"outline", "find"}, {"whole", "plan"}} {
		b.Run(c.name, func(b *testing.B) {
			benchmarkUnits(b, c.command, func(r *repo, name string) {
				if _, _, err := r.unit(name).Edges(r.t.Context()); err != nil {
					r.t.Fatal(err)
				}
			})
		})
	}
}

func BenchmarkResolve(b *testing.B) {
	benchmarkUnits(b, "plan", func(r *repo, name string) { r.resolve(name) })
}

func TestLocalsSeeTheFilesThatProgramsWrite(t *testing.T) {
	newRepo(t, `
		include "root" { path = "../root.hcl" }
		locals {
		  read = [file("parent"), try(file("own"), "missing")]
		  made = run_cmd("cp", "parent", "own")
		}
		inputs = { read = local.read }
-- root.hcl --
		locals { made = run_cmd("sh", "-c", "printf made > parent") }`).wantInputs("app", `{ read = ["made", "made"] }`)
}
