package unit

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// Inputs compares what a plan of the unit would be given with the variables of its module.
func (c Checker) Inputs(ctx context.Context, u *config.Unit) (diags hcl.Diagnostics) {
	out := c.Console.Unit(u.Dir)
	defer out.Close()
	out.Stdout = out.Stderr // what hooks print is no part of the report
	job := Job{
		Unit: u, Args: engine.ParseArgs(append([]string{"plan"}, c.PlanArgs...)), Out: out, Many: c.Many,
		Outputs: noOutputs{}, Mocks: config.UnknownWhenEmpty,
	}
	check := func(p *Prepared) error {
		mismatch, err := compareInputs(p)
		diags = describeMismatch(u.Path, mismatch, c.Strict)
		return err
	}
	err := c.Runner.inspect(ctx, job, check)
	if _, unknown := errors.AsType[*config.UnknownError](err); unknown { // the module itself depends on an output
		job.Outputs = nil
		err = c.Runner.inspect(ctx, job, check)
	}
	return append(diags, diagnosticsOf(u.Path, err)...)
}

func compareInputs(p *Prepared) (module.Mismatch, error) {
	var mismatch module.Mismatch
	mod, diags := p.root().Load(".")
	if !diags.HasErrors() {
		mismatch, diags = module.CompareVariables(mod, module.VariableSources{Env: p.call.Env, Args: p.call.Args, Inputs: p.config.Inputs})
	}
	if diags.HasErrors() { // their file names mean something only beside the directory
		return module.Mismatch{}, fmt.Errorf("the module in %s: %s", p.call.Dir, syntax.Err(diags).Error())
	}
	return mismatch, nil
}

func describeMismatch(path string, mismatch module.Mismatch, strict bool) (diags hcl.Diagnostics) {
	at := hcl.Range{Filename: path}
	for _, name := range mismatch.Unused {
		unused := syntax.Errorf(at, "Unused input", "%q is set, but the module has no such variable.", name)
		if !strict {
			unused[0].Severity = hcl.DiagWarning
		}
		diags = append(diags, unused...)
	}
	for _, name := range mismatch.Missing {
		diags = append(diags, syntax.Errorf(at, "Missing input", "The module requires %q. Add it to inputs.", name)...)
	}
	return diags
}

// noOutputs stands for dependencies whose state is not to be read.
type noOutputs struct{}

func (noOutputs) Outputs(context.Context, *config.Unit) (*value.Lazy, error) {
	return value.LazyOf(cty.EmptyObjectVal), nil
}
