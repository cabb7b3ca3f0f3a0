package config_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"furrow/config"
)

func TestPathFunctions(t *testing.T) {
	const paths = `[get_terragrunt_dir(), get_parent_terragrunt_dir(%[1]s), path_relative_to_include(%[1]s), path_relative_from_include(%[1]s)]`
	r := newRepo(t, fmt.Sprintf(`inputs = { alone = %s }
-- live/eu/app/terragrunt.hcl --
		include "root" { path = "${get_parent_terragrunt_dir()}/../../../root.hcl" }
		include "region" { path = find_in_parent_folders("region.hcl") }
		terraform { source = "m" }
		download_dir = "cache"
		inputs = {
		  child    = %s
		  no_label = try(path_relative_to_include(), "refused")
		  found    = [find_in_parent_folders("eu"), find_in_parent_folders("note", ""), find_in_parent_folders("none", "fallback")]
		  repo     = [get_repo_root(), get_path_from_repo_root(), get_path_to_repo_root()]
		  work     = get_working_dir()
		  note     = file("note")
		  abs      = abspath("x")
		}
-- root.hcl --
		inputs = { parent = %[1]s, parent_note = templatefile("note", {}), tfvars = read_tfvars_file("a.tfvars") }
-- note --
of the ${lower("ROOT")}
-- live/eu/app/note --
of the unit
-- live/eu/app/a.tfvars --
		a = [1.5, "<"]
-- live/eu/region.hcl --`, fmt.Sprintf(paths, ""), fmt.Sprintf(paths, `"region"`)))
	r.services.WorkDir = func(unitDir, source, downloadDir string) (string, error) {
		return filepath.Join(unitDir, downloadDir, source), nil
	}
	r.check(exec.Command("git", "init", "-q", r.dir).Run())
	r.wantInputs("app", `{ alone = ["app", "app", ".", "."] }`)
	r.wantInputs("live/eu/app", `{
		parent      = ["live/eu/app", ".", "live/eu/app", "../../.."]
		child       = ["live/eu/app", "live/eu", "app", ".."]
		no_label    = "refused"
		found       = ["live/eu", "note", "fallback"]
		repo        = [".", "live/eu/app", "../../.."]
		work        = "live/eu/app/cache/m"
		note        = "of the unit\n"
		parent_note = "of the root\n"
		tfvars      = "{\"a\":[1.5,\"\\u003c\"]}"
		abs         = "x"
	}`)
}

func TestFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		`[get_env("SET"), get_env("BLANK", "d"), get_env("UNSET", "d")]`: `["yes", "", "d"]`,
		`get_platform()`: fmt.Sprintf("%q", runtime.GOOS),
		`[get_terraform_command(), get_terraform_cli_args(), get_terragrunt_source_cli_flag()]`: `["plan", ["plan"], "../src"]`,
		`get_terraform_commands_that_need_parallelism()`:                                        `["apply", "plan", "destroy"]`,
		`[constraint_check("1.2.0", "~> 1.1"), constraint_check("v2.0.0", "< 2")]`:              `[true, false]`,
		`[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b")]`:                  `[true, false, true]`,
		`timecmp("2020-01-01T01:00:00+01:00", "2020-01-01T00:00:01Z")`:                          `-1`,
		`deep_merge({ l = [1], m = { a = 1 } }, null, { l = [2], m = { b = 2 } })`:              `{ l = [1, 2], m = { a = 1, b = 2 } }`,
		`run_cmd("printf", "a\\n\\n")`:                                                          `"a\n"`,
		`run_cmd("sh", "-c", "echo $SET $PWD")`:                                                 `"yes app"`,
		`mark_glob_as_read("--terragrunt-boundary=..", "../*/*.hcl")`:                           `["app/terragrunt.hcl"]`,
	} {
		t.Run(expression, func(t *testing.T) {
			r := newRepo(t, "inputs = { got = "+expression+" }")
			r.invocation.Env["SET"], r.invocation.Env["BLANK"] = "yes", ""
			r.invocation.Source, r.invocation.Experiments = "../src", []string{"deep-merge"}
			r.wantValue(r.resolve("app").Inputs["got"], want)
		})
	}
}

func TestFailingFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		`get_env("UNSET")`:                   "UNSET is not set",
		`get_env("a", "b", "c")`:             "at most 2",
		`find_in_parent_folders("none.hcl")`: "no none.hcl in any directory above app",
		`get_repo_root()`:                    "no repository",
		`deep_merge({})`:                     "--experiment deep-merge",
		`templatefile("t", {})`:              `no function named "get_env"`,
		`run_cmd("sh", "-c", "exit 3")`:      "3",
		`run_cmd("--terragrunt-quiet")`:      "name the program",
		`run_cmd("--terragrunt-no-cache", "--terragrunt-global-cache", "true")`: "exclude each other",
		`read_terragrunt_config("none.hcl")`:                                    "app/none.hcl does not exist",
		`read_tfvars_file("t")`:                                                 "app/t:1",
		`mark_glob_as_read("--terragrunt-boundary=.", "../*")`:                  "lies outside",
		`constraint_check("x", "1")`:                                            "not a version",
	} {
		t.Run(expression, func(t *testing.T) {
			r := newRepo(t, "inputs = { got = "+expression+" }\n-- app/t --\n${get_env(\"a\", \"a\")}")
			r.invocation.Env["GIT_CEILING_DIRECTORIES"] = r.dir
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			r.wantError(err, "app/terragrunt.hcl:1", want)
		})
	}
}

func TestRunCommandEchoAndCache(t *testing.T) {
	r := newRepo(t, `locals {
		  a = run_cmd("sh", "-c", "echo shown; echo warned >&2")
		  b = run_cmd("--terragrunt-quiet", "echo", "hidden")
		  c = run_cmd("sh", "-c", "echo shown; echo warned >&2")
		  d = [for i in [1, 2] : run_cmd("--terragrunt-no-cache", "--terragrunt-quiet", "sh", "-c", "echo >> ran")]
		}`)
	var stdout, stderr bytes.Buffer
	r.services.Stdout, r.services.Stderr = &stdout, &stderr
	r.resolve("app")
	wantEqual(t, []string{stdout.String(), stderr.String(), fmt.Sprint(r.lines("app/ran"))}, []string{"shown\n", "warned\n", "2"})
}

func TestEachUnitHasItsOwnEnvironment(t *testing.T) {
	const unit = `include { path = "../root.hcl" }`
	r := newRepo(t, unit+`
-- second/terragrunt.hcl --
		`+unit+`
-- root.hcl --
		inputs = { direct = get_env("WHO"), read = read_terragrunt_config("../env.hcl").locals.who }
-- env.hcl --
		locals { who = get_env("WHO") }`)
	r.services.Environment = func(_ context.Context, dir string) (map[string]string, error) {
		return map[string]string{"WHO": filepath.Base(dir)}, nil
	}
	r.wantInputs("app", `{ direct = "app", read = "app" }`)
	r.wantInputs("second", `{ direct = "second", read = "second" }`)
}

func TestIdentityFollowsTheRole(t *testing.T) {
	r := newRepo(t, `
		locals { account = get_aws_account_id() }
		iam_role = "role-of-${substr(local.account, 0, 7)}"
		inputs   = { account = local.account, alias = get_aws_account_alias() }`)
	r.services.Identity = func(_ context.Context, _ map[string]string, role config.Role, field string) (string, error) {
		return field + ":" + role.ARN, nil
	}
	r.wantInputs("app", `{ account = "account:role-of-account", alias = "alias:role-of-account" }`)
	r.made, r.invocation.Role.ARN = nil, "flag"
	r.wantInputs("app", `{ account = "account:flag", alias = "alias:flag" }`)
}

func TestAFailedLookupIsTriedAgain(t *testing.T) {
	r := newRepo(t, `inputs = { account = try(get_aws_account_id(), "none"), path = try(get_path_from_repo_root(), "none") }`)
	r.invocation.Env["GIT_CEILING_DIRECTORIES"] = filepath.Dir(r.dir)
	r.check(os.Mkdir(r.path(".git"), 0o755))
	refusal := os.ErrDeadlineExceeded
	r.services.Identity = func(context.Context, map[string]string, config.Role, string) (string, error) { return "123", refusal }
	r.wantInputs("app", `{ account = "none", path = "none" }`)
	refusal = nil
	r.check(exec.CommandContext(t.Context(), "git", "init", "-q", r.dir).Run())
	r.wantInputs("app", `{ account = "123", path = "app" }`)
}

func TestAConfigFileElsewhereKeepsTheStartDirectory(t *testing.T) {
	r := newRepo(t, "inputs = { vars = read_tfvars_file(\"a.tfvars\"), dir = get_terragrunt_dir() }\n-- app/a.tfvars --\na = 1\n-- start/a.tfvars --\na = 2")
	r.invocation.StartDir, r.invocation.ConfigFile = r.path("start"), r.path("app/terragrunt.hcl")
	r.wantInputs("app", `{ vars = "{\"a\":2}", dir = "app" }`)
}

func TestRunCmdCanAskTheUser(t *testing.T) {
	r := newRepo(t, "inputs = { silent = run_cmd(\"true\"), code = run_cmd(\"cat\") }\n-- typed --\n123456")
	typed, err := os.Open(r.path("typed"))
	r.check(err)
	defer func() { r.check(typed.Close()) }()
	r.services.Stdin = typed
	r.wantInputs("app", `{ silent = "", code = "123456" }`)
}

func TestAGlobOfAMissingFolderIsEmptyInALinkedRepository(t *testing.T) {
	r := newRepo(t, `inputs = { found = mark_glob_as_read("absent/deeper/*.yaml") }`)
	r.check(exec.Command("git", "init", "-q", r.dir).Run())
	r.check(os.Symlink(r.dir, r.dir+" link"))
	r.wantInputs(filepath.Join(r.dir+" link", "app"), `{ found = [] }`)
}
