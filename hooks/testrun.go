package hooks

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// TestRun is one run block of a test.
type TestRun struct {
	module.Test
	Run module.Run
	// Call has the run's key for its name, and the source that the engine will see.
	Call module.Call
	// VarFiles are the variable files of the test's directory, by name.
	VarFiles map[string][]byte
}

// DraftRun renders the module of a run block with that block's variables, into a copy. It writes nothing, and returns an
// empty result if the module needs no render or is not downloaded yet.
func (p PreRender) DraftRun(ctx context.Context, modules *module.Walker, run TestRun) (render.Result, error) {
	written, err := workdir.OpenLedger(p.Dir)
	if err != nil {
		return render.Result{}, err
	}
	d := &draft{Rendered: &Rendered{}, hook: p, modules: modules, called: &module.Child{Call: run.Call, Key: run.Call.Name, Dir: ".", Local: true}}
	d.hook.State, d.hook.Provisional = state.None(), false // each test begins with an empty state
	if run.Run.Call.Block == nil {
		d.pristine = written.Pristine()
		d.called.Module, d.called.Faults = p.LoadOver(".", d.pristine)
	} else if below := modules.Below(nil, run.Call); len(below) > 0 {
		d.called = below[0]
	}
	if d.module = d.called.Module; d.module == nil || !d.input().HasWork() {
		return render.Result{}, syntax.Err(d.called.Faults)
	}
	if d.run = &run; d.pristine == nil {
		d.pristine = map[string][]byte{}
	}
	if err := d.resolve(d.pristine); err != nil {
		return render.Result{}, err
	}
	if err = d.preprocess(ctx); err == nil && !d.Kept {
		err = d.render()
	}
	if err == nil && len(d.Deferred) > 0 {
		err = fmt.Errorf("%s cannot be rendered: %s. A test has no stages, so its keys can come neither from resources nor from an earlier run",
			d.Deferred[0].Address, d.Deferred[0].Reason)
	}
	if err != nil {
		return render.Result{}, fmt.Errorf("%s:%d: run %q: %w", run.Name, run.Run.TypeRange.Start.Line, run.Run.Labels[0], err)
	}
	own := &d.Children[0]
	own.Overlay = maps.Clone(d.pristine)
	for _, output := range d.Written {
		if module.IsConfig(output.Name, p.OpenTofu) {
			own.Overlay[output.Name] = output.Content
		}
	}
	return d.Result, nil
}

// resolveForRun is resolve for a run block, whose own values beat all others.
func (d *draft) resolveForRun(overlay map[string][]byte) error {
	p, overlay := d.hook, maps.Clone(overlay)
	for name, content := range d.run.VarFiles { // the engine reads these after the root module's, so they get names that sort last
		if name == "terraform.tfvars" || name == "terraform.tfvars.json" {
			name = "!.auto" + name[len("terraform"):]
		}
		overlay["~"+name] = content
	}
	inRoot := *d.module
	inRoot.Dir = p.Dir // where the engine looks for variable files
	values, diags := module.ResolveVariables(&inRoot, module.VariableSources{Env: p.Env, Args: p.Args, Inputs: p.Inputs, Secrets: p.Secrets, Overlay: overlay})
	if diags.HasErrors() {
		return syntax.Err(diags)
	}
	global := maps.Clone(values.Known)
	maps.DeleteFunc(global, func(name string, _ cty.Value) bool { return values.Origins[name] == "" })
	set := d.run.Variables(p.Root, d.run.Run, global)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		declared := d.module.Variables[name]
		if declared == nil {
			continue
		}
		delete(values.Invalid, name)
		val, err := declared.Accept(set[name])
		if err != nil { // the engine reports it
			val = cty.DynamicVal
		}
		if declared.Sensitive || declared.Ephemeral {
			val = val.Mark(value.Sensitive)
		}
		values.Known[name] = val
	}
	d.values = values
	return nil
}
