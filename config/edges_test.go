package config_test

import (
	"fmt"
	"os"
	"testing"
)

func (r *repo) wantEdges(name, want string) {
	r.t.Helper()
	edges, _, err := r.unit(name).Edges(r.t.Context())
	r.check(err)
	wantEqual(r.t, r.relative(fmt.Sprint(edges)), want)
}

func TestAFileThatIsReadAddsEdges(t *testing.T) {
	const files = `
-- a.hcl --
		locals { broken = run_cmd("false") }
		dependency "a" { config_path = "a" }
		dependency "skipped" {
		  config_path  = "skipped"
		  skip_outputs = true
		}
-- b.hcl --
		dependency "b" { config_path = "b" }
-- nested.hcl --
		locals { a = read_terragrunt_config("a.hcl") }
-- root.hcl --
		locals { b = read_terragrunt_config("../b.hcl") }`
	for unit, want := range map[string]string{
		`locals { x = read_terragrunt_config("../nested.hcl") }`:                       "[a]",
		`inputs = { x = read_terragrunt_config(find_in_parent_folders("a.hcl")) }`:     "[a]",
		`include { path = "../root.hcl" }`:                                             "[b]",
		`locals { x = [for n in ["a", "b"] : read_terragrunt_config("../${n}.hcl")] }`: "[a b]",
		`locals { x = try(read_terragrunt_config(get_env("UNSET")), {}) }`:             "[]",
		`locals { x = read_terragrunt_config("../none.hcl", {}) }`:                     "[]",
	} {
		r := newRepo(t, unit+files)
		r.invocation.Command = "find"
		r.wantEdges("app", want)
	}
	r := newRepo(t, `locals { x = read_terragrunt_config(get_env("UNSET")) }`)
	_, _, err := r.unit("app").Edges(t.Context())
	r.wantError(err, "app/terragrunt.hcl:1", "UNSET")
}

func TestUnitsThatASharedFileNamesWaitOnlyForWhatTheyUse(t *testing.T) {
	const reads = `locals { all = read_terragrunt_config("../all.hcl") }` + "\n"
	r := newRepo(t, reads+`
-- all.hcl --
		dependency "db" { config_path = "db" }
		dependency "vpc" { config_path = "vpc" }
-- vpc/terragrunt.hcl --
`+reads+`-- db/terragrunt.hcl --
`+reads+`inputs = { id = local.all.dependency.vpc.outputs.id }`)
	r.wantEdges("app", "[db vpc]")
	r.wantEdges("db", "[vpc]")
	r.wantEdges("vpc", "[]")
}

func TestALinkNamesTheUnitThatItLeadsTo(t *testing.T) {
	const unit = `
		remote_state = { backend = "local", config = { path = get_terragrunt_dir() } }
		locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")) }`
	r := newRepo(t, `
		dependency "db" { config_path = "../db" }
		dependencies { paths = ["../prod/vpc"] }
		inputs = dependency.db.outputs
-- env.hcl --
-- prod/env.hcl --
-- db-v2/terragrunt.hcl --`+unit+`
-- vpc/terragrunt.hcl --`+unit)
	r.check(os.Symlink("db-v2", r.path("db")))
	r.check(os.Symlink("../vpc", r.path("prod/vpc"))) // it finds another env.hcl, so it is a unit of its own
	r.wantEdges("app", "[db-v2 prod/vpc]")
	r.outputs.values["db-v2"] = literal(t, `{ id = 1 }`)
	r.wantInputs("app", `{ id = 1 }`)
}

func TestAReplacedDependencyRunsFirstOnlyBefore122(t *testing.T) {
	for constraint, want := range map[string]string{">= 1.0": "[db replica]", ">= 1.2": "[replica]"} {
		newRepo(t, `
			include { path = "../root.hcl" }
			dependency "db" { config_path = "../replica" }
-- root.hcl --
			terragrunt_version_constraint = "`+constraint+`"
			dependency "db" { config_path = "../db" }
-- db/terragrunt.hcl --
-- replica/terragrunt.hcl --`).wantEdges("app", want)
	}
}

func TestTheControlOfDuplicatesRefusesTwoLabelsForOneUnitSince115(t *testing.T) {
	const twice = "dependency \"a\" { config_path = \"../db\" }\ndependency \"b\" { config_path = \"../db/\" }\n"
	r := newRepo(t, twice+"-- db/terragrunt.hcl --\n-- later/terragrunt.hcl --\n"+twice+`terragrunt_version_constraint = ">= 1.1"`)
	r.invocation.StrictControls = []string{"duplicate-dependency-labels"}
	r.wantEdges("app", "[db]")
	_, _, err := r.unit("later").Edges(t.Context())
	r.wantError(err, "later/terragrunt.hcl:2", "duplicate-dependency-labels")
}
