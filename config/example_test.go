package config_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
)

// appliedOutputs gives every dependency the same outputs. A real one would read the target's state.
type appliedOutputs struct{}

func (appliedOutputs) Outputs(context.Context, *config.Unit) (cty.Value, error) {
	return cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal("vpc-123")}), nil
}

func Example() {
	dir, err := os.MkdirTemp("", "live")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = os.CopyFS(dir, fstest.MapFS{
		"root.hcl":           {Data: []byte(`inputs = { region = get_env("REGION") }`)},
		"vpc/terragrunt.hcl": {},
		"app/terragrunt.hcl": {Data: []byte(`
			include "root"   { path = find_in_parent_folders("root.hcl") }
			dependency "vpc" { config_path = "../vpc" }
			inputs = { vpc_id = dependency.vpc.outputs.id }`)},
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	invocation := config.Invocation{Command: "plan", ProcessDir: dir, Env: map[string]string{"REGION": "eu-west-1"}}
	app, err := config.NewLoader(invocation, config.Services{}).Unit("app")
	if err != nil {
		log.Fatal(err)
	}

	// Edges evaluates only what the order of units needs.
	edges, err := app.Edges(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("runs after", filepath.Base(edges[0]))

	resolved, err := app.Resolve(ctx, appliedOutputs{}, config.MocksWhenEmpty)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resolved.Inputs["region"].AsString(), resolved.Inputs["vpc_id"].AsString())
	// Output:
	// runs after vpc
	// eu-west-1 vpc-123
}
