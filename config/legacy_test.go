package config_test

import (
	"errors"
	"testing"

	"furrow/config"
)

func TestTheInputsOfADependency(t *testing.T) {
	const files = `
		dependency "up" {
		  config_path  = "../up"
		  skip_outputs = true
		}
		terraform { source = dependency.up.inputs.id }
		inputs = dependency.up.inputs
-- up/terragrunt.hcl --
		include { path = "../root.hcl" }
		dependency "top" {
		  config_path  = "../top"
		  mock_outputs = { id = "mock" }
		}
		inputs = { id = dependency.top.outputs.id, command = get_terraform_command() }
-- root.hcl --
		inputs = { dir = get_original_terragrunt_dir() }
-- top/terragrunt.hcl --`
	r := newRepo(t, files)
	_, err := r.tryResolve("app", config.MocksWhenEmpty)
	r.wantError(err, "--compat 0.67")

	r = newRepo(t, files)
	r.invocation.Legacy = true
	if _, err := r.unit("app").Source(t.Context()); !errors.Is(err, config.ErrNeedsOutputs) {
		t.Errorf("got %v, want ErrNeedsOutputs", err)
	}
	wantEqual(t, r.resolve("app").Mocked, []string{r.path("top")})
	r.outputs.values["top"] = literal(t, `{ id = "real" }`)
	r.wantInputs("app", `{ id = "real", command = "plan", dir = "up" }`)
}

func TestInputsThatDependOnEachOther(t *testing.T) {
	r := withDependency(t, "", `terraform { source = dependency.up.inputs.a }
		inputs = dependency.up.inputs`)
	r.write("up/terragrunt.hcl", "dependency \"app\" { config_path = \"../app\" }\ninputs = dependency.app.inputs")
	r.invocation.Legacy = true
	_, err := r.unit("app").Source(t.Context())
	r.wantError(err, "Dependency cycle")
}

func TestWhatAReadFileHasUnderTheOldInterface(t *testing.T) {
	r := withDependency(t, "", `inputs = { for key in ["inputs", "skip", "retryable_errors"] : key => read_terragrunt_config("../a.hcl")[key] }`)
	r.write("a.hcl", `inputs = dependency.up.outputs`)
	r.invocation.Legacy = true
	r.outputs.values["up"] = literal(t, `{ id = 1 }`)
	r.wantInputs("app", `{ inputs = { id = 1 }, skip = false, retryable_errors = null }`)
}
