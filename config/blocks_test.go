package config_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/config"
)

const everyBlock = `
	locals { region = "eu-$${1}" }
	terraform_binary             = "tofu"
	terraform_version_constraint = ">= 1"
	download_dir                 = "cache"
	prevent_destroy              = "true"
	iam_role                     = "arn:role"
	iam_assume_role_duration     = 900
	terraform {
	  source                   = "../modules//app"
	  include_in_copy          = [".keep"]
	  copy_terraform_lock_file = false
	  extra_arguments "vars" {
	    commands           = ["plan"]
	    arguments          = ["-parallelism", 2]
	    optional_var_files = ["a.tfvars"]
	    env_vars           = { N = 1 }
	  }
	  before_hook "lint" {
	    commands = ["plan"]
	    execute  = ["lint"]
	    if       = false
	  }
	  error_hook "page" {
	    commands        = ["apply"]
	    execute         = ["page", "me"]
	    on_errors       = [".*"]
	    suppress_stdout = true
	  }
	}
	remote_state {
	  backend  = "local"
	  config   = { path = "state" }
	  generate = { path = "backend.tf", if_exists = "overwrite" }
	}
	generate "provider" {
	  path      = "provider.tf"
	  if_exists = "skip"
	  contents  = "# ${local.region}\n"
	}
	generate = { data = { path = "data.json", if_exists = "overwrite", contents = "{}", disable_signature = true, other = 1 } }
	dependency "off" {
	  config_path  = "../none"
	  enabled      = false
	  mock_outputs = { "for" = 1 }
	}
	feature "f" { default = "x" }
	exclude {
	  if      = true
	  actions = ["destroy"]
	  no_run  = true
	}
	errors {
	  retry "flaky" {
	    retryable_errors   = ["timeout", "!fatal"]
	    max_attempts       = 4
	    sleep_interval_sec = 0
	  }
	  ignore "known" {
	    ignorable_errors = ["benign"]
	    signals          = { safe = true }
	  }
	}
	catalog { urls = ["../modules"] }
	inputs = { region = local.region }
`

func TestEveryBlock(t *testing.T) {
	r := newRepo(t, "")
	r.write("app/terragrunt.hcl", everyBlock)
	want := &config.Config{
		Path: r.path("app/terragrunt.hcl"), Dir: r.path("app"),
		Settings: config.Settings{
			TerraformBinary: "tofu", TerraformVersionConstraint: ">= 1", DownloadDir: "cache", PreventDestroy: true,
			Role: config.Role{ARN: "arn:role", Duration: 900},
		},
		Inputs: map[string]cty.Value{"region": cty.StringVal("eu-${1}")},
		Terraform: config.Terraform{
			Source: "../modules//app", IncludeInCopy: []string{".keep"},
			ExtraArguments: []config.ExtraArguments{{
				Commands: []string{"plan"}, Arguments: []string{"-parallelism", "2"},
				OptionalVarFiles: []string{"a.tfvars"}, EnvVars: map[string]string{"N": "1"},
			}},
			BeforeHooks: []config.Hook{{Name: "lint", Commands: []string{"plan"}, Execute: []string{"lint"}}},
			ErrorHooks: []config.Hook{{
				Name: "page", Commands: []string{"apply"}, Execute: []string{"page", "me"}, OnErrors: []string{".*"}, SuppressStdout: true, If: true,
			}},
		},
		Generate: []config.Generate{
			{Name: "data", Path: "data.json", Contents: "{}", IfExists: "overwrite", IfDisabled: "skip", CommentPrefix: "# ", DisableSignature: true},
			{Name: "provider", Path: "provider.tf", Contents: "# eu-${1}\n", IfExists: "skip", IfDisabled: "skip", CommentPrefix: "# ", Format: true},
		},
		RemoteState: &config.RemoteState{
			Backend: "local", Config: map[string]cty.Value{"path": cty.StringVal("state")},
			Generate: &config.Generate{Name: "remote_state", Path: "backend.tf", IfExists: "overwrite", IfDisabled: "skip", CommentPrefix: "# ", Format: true},
		},
		Exclude: &config.Exclude{If: true, NoRun: true, Actions: []string{"destroy"}},
		Errors: config.Errors{
			Retry:  []config.Retry{{Name: "flaky", Patterns: []string{"timeout", "!fatal"}, MaxAttempts: 4}},
			Ignore: []config.Ignore{{Name: "known", Patterns: []string{"benign"}, Signals: map[string]cty.Value{"safe": cty.True}}},
		},
	}
	check := func(got *config.Config) {
		t.Helper()
		if diff := cmp.Diff(want, got, cmp.Comparer(cty.Value.RawEquals), cmpopts.IgnoreUnexported(config.Config{}, config.Exclude{})); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		wantEqual(t, []bool{got.Exclude.IsSet("no_run"), got.Exclude.IsSet("exclude_dependencies")}, []bool{true, false})
		catalog, err := r.unit("app").Catalog(t.Context())
		r.check(err)
		wantEqual(t, catalog, &config.Catalog{URLs: []string{"../modules"}})
	}
	resolved := r.resolve("app")
	check(resolved)

	// The configuration printed as HCL means the same.
	printed, err := resolved.HCL()
	r.check(err)
	r.write("app/terragrunt.hcl", string(printed))
	r.made = nil
	check(r.resolve("app"))
}

func TestBlocksCanBeCopiedFromAnotherFile(t *testing.T) {
	r := newRepo(t, `
		locals { common = read_terragrunt_config("../common/terragrunt.hcl") }
		remote_state = local.common.remote_state
		generate     = local.common.generate`)
	r.write("common/terragrunt.hcl", everyBlock)
	wantEqual(t, r.resolve("app").RemoteState, r.resolve("common").RemoteState)
	wantEqual(t, r.resolve("app").Generate, r.resolve("common").Generate)
}

func TestMergeStrategies(t *testing.T) {
	const files = `
		include "root" {
		  path           = "../root.hcl"
		  merge_strategy = %q
		}
		iam_role         = ""
		retryable_errors = ["c"]
		terraform {
		  include_in_copy = ["c"]
		  before_hook "new" {
		    commands = []
		    execute  = ["c"]
		  }
		  before_hook "first" {
		    commands = []
		    execute  = ["c"]
		  }
		}
		remote_state {
		  backend = "local"
		  config  = { c = 1 }
		}
		dependencies { paths = ["../b", "../a"] }
		dependency "d" {
		  config_path  = "../b"
		  mock_outputs = { list = ["c"] }
		}
		errors {
		  retry "r" {
		    retryable_errors   = ["c", "both"]
		    max_attempts       = 5
		    sleep_interval_sec = 0
		  }
		}
		inputs = { list = dependency.d.outputs.list }
-- root.hcl --
		iam_role         = "p"
		skip             = true
		retryable_errors = ["p"]
		terraform {
		  source          = "p"
		  include_in_copy = ["p"]
		  before_hook "first" {
		    commands    = []
		    execute     = ["p"]
		    working_dir = "p"
		  }
		  before_hook "second" {
		    commands = []
		    execute  = ["p"]
		  }
		}
		remote_state {
		  backend = "s3"
		  config  = { p = 1 }
		}
		dependencies { paths = ["../a"] }
		dependency "d" {
		  config_path  = "../a"
		  skip_outputs = true
		  mock_outputs = { list = ["p"] }
		}
		errors {
		  retry "r" {
		    retryable_errors   = ["p", "both"]
		    max_attempts       = 2
		    sleep_interval_sec = 9
		  }
		}
-- a/terragrunt.hcl --
-- b/terragrunt.hcl --`
	for strategy, want := range map[string]string{
		"shallow":  `p p [p] [first:c: second:p: new:c:] [{r [c both] 5 0 false} {default [c] 3 5 true}] ["../a","../b"] ["c"]`,
		"deep":     `p p [c p] [first:c: second:p: new:c:] [{r [both c p] 5 9 false} {default [p c] 3 5 true}] ["../a","../b","../a"] ["p","c"]`,
		"no_merge": `  [c] [new:c: first:c:] [{r [c both] 5 0 false} {default [c] 3 5 true}] ["../b","../a"] ["c"]`,
	} {
		t.Run(strategy, func(t *testing.T) {
			r := newRepo(t, fmt.Sprintf(files, strategy))
			c := r.resolve("app")
			var hooks []string
			for _, hook := range c.Terraform.BeforeHooks {
				hooks = append(hooks, hook.Name+":"+hook.Execute[0]+":"+hook.WorkingDir)
			}
			encode := func(v cty.Value) []byte {
				text, err := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
				r.check(err)
				return text
			}
			text, err := c.JSON(config.JSONOptions{})
			r.check(err)
			var rendered ctyjson.SimpleJSONValue
			r.check(rendered.UnmarshalJSON(text))
			wantEqual(t, fmt.Sprintf("%s %s %v %v %v %s %s", c.Role.ARN, c.Terraform.Source, c.Terraform.IncludeInCopy, hooks,
				c.Errors.Retry, encode(rendered.GetAttr("dependencies").GetAttr("paths")), encode(c.Inputs["list"])), want)
			r.wantValue(cty.ObjectVal(c.RemoteState.Config), `{ c = 1 }`)
			wantEqual(t, c.Skip, false)
		})
	}
}

func TestDefaultRetries(t *testing.T) {
	r := newRepo(t, "inputs = { patterns = get_default_retryable_errors() }\n-- quiet/terragrunt.hcl --\nerrors {\nignore \"i\" { ignorable_errors = [] }\n}")
	c := r.resolve("app")
	retry := c.Errors.Retry[0]
	wantEqual(t, []int{len(c.Errors.Retry), len(retry.Patterns), c.Inputs["patterns"].LengthInt(), retry.MaxAttempts, retry.SleepSeconds}, []int{1, 30, 30, 3, 5})
	wantEqual(t, r.resolve("quiet").Errors.Retry, nil)
}

func TestJSON(t *testing.T) {
	r := newRepo(t, `
		include "root" { path = "../root.hcl" }
		dependency "up" { config_path = "../up" }
		inputs = { own = sensitive("<"), missing = [dependency.up.outputs.id] }
-- root.hcl --
		iam_role = "r"
		dependencies { paths = ["../up"] }
		inputs = { inherited = 9007199254740993, own = 0 }
-- up/terragrunt.hcl --`)
	r.invocation.Command = "render"
	c := r.resolve("app")
	for _, test := range []struct {
		options   config.JSONOptions
		key, want string
	}{
		{config.JSONOptions{}, "inputs", `{"inherited":9007199254740993,"missing":[""],"own":"\u003c"}`},
		{config.JSONOptions{}, "locals", `null`},
		{config.JSONOptions{}, "download_dir", `""`},
		{config.JSONOptions{}, "terraform", ``},
		{config.JSONOptions{}, "skip", ``},
		{config.JSONOptions{Legacy: true}, "skip", `false`},
		{config.JSONOptions{Legacy: true, Dependents: []string{"/a"}}, "dependent_modules", `["/a"]`},
		{config.JSONOptions{Metadata: true}, "iam_role", `{"metadata":{"found_in_file":"root.hcl"},"value":"r"}`},
		{config.JSONOptions{Metadata: true}, "download_dir", `{"metadata":null,"value":""}`},
		{config.JSONOptions{Metadata: true}, "dependencies", `[{"metadata":{"found_in_file":"root.hcl"},"value":"../up"}]`},
		{config.JSONOptions{Metadata: true}, "inputs", `{"inherited":{"metadata":{"found_in_file":"root.hcl"},"value":9007199254740993},` +
			`"missing":{"metadata":{"found_in_file":"app/terragrunt.hcl"},"value":[""]},` +
			`"own":{"metadata":{"found_in_file":"app/terragrunt.hcl"},"value":"\u003c"}}`},
	} {
		text, err := c.JSON(test.options)
		r.check(err)
		var object map[string]json.RawMessage
		r.check(json.Unmarshal(text, &object))
		if got := r.relative(string(object[test.key])); got != test.want {
			t.Errorf("%+v: %s is\n%s, want\n%s", test.options, test.key, got, test.want)
		}
	}
}

func TestAMergeKeepsTheLastOfTwoNamesakes(t *testing.T) {
	r := newRepo(t, `
		include { path = "../root.hcl" }
		terraform {
		  extra_arguments "a" { commands = ["first"] }
		  extra_arguments "a" { commands = ["last"] }
		}
-- root.hcl --
		terraform {}`)
	wantEqual(t, r.resolve("app").Terraform.ExtraArguments, []config.ExtraArguments{{Commands: []string{"last"}}})
}
