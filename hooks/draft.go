package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// draft is a render in the making. Nothing of it is on disk.
type draft struct {
	*Rendered
	hook     PreRender
	pristine map[string][]byte // an overlay that hides what earlier renders wrote
	module   *module.Module
	values   module.Values
	modules  *module.Walker

	// called and run are set in a draft for a run block of a test.
	called *module.Child
	run    *TestRun
}

func (p PreRender) draft(ctx context.Context, written *workdir.Ledger) (*draft, error) {
	d := &draft{Rendered: &Rendered{}, hook: p, pristine: written.Pristine(), modules: p.Walker()}
	var diags hcl.Diagnostics
	if d.module, diags = p.LoadOver(".", d.pristine); diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	if err := d.resolve(d.pristine); err != nil {
		return nil, err
	}
	if err := d.preprocess(ctx); err != nil || d.Kept {
		return d, err
	}
	if err := d.render(); err != nil {
		return nil, err
	}
	return d, d.patchRoot()
}

// resolve finds the variables' values, as they would be with the files of overlay in the folder.
func (d *draft) resolve(overlay map[string][]byte) error {
	if d.run != nil {
		return d.resolveForRun(overlay)
	}
	p := d.hook
	values, diags := module.ResolveVariables(d.module, module.VariableSources{Env: p.Env, Args: p.Args, Inputs: p.Inputs, Secrets: p.Secrets, Overlay: overlay})
	d.values = values
	return syntax.Err(diags)
}

func (d *draft) input() render.Input {
	root, command := d.hook.Root, d.hook.Args.Command()
	return render.Input{
		Module: d.module, Variables: d.values.Known, Probed: d.hook.Probed, Unmarked: d.hook.Unmarked, SecretFiles: d.hook.SecretFiles,
		Workspace: root.Workspace(), Modules: d.modules, Called: d.called, Copied: d.called != nil, BeforeInit: d.hook.BeforeInit,
		Validating: command == "validate" || command == "test" && d.called == nil, // each run of a test has a render of its own
		State:      d.hook.State, Provisional: d.hook.Provisional, Targeted: d.hook.Args.IsTargeted(), Destroys: d.hook.Args.Destroys(),
	}
}

func (d *draft) render() error {
	if len(d.values.Undeclared) > 0 && d.hook.Args.Command() != "test" { // a test file may use them
		return fmt.Errorf("-var sets %s, which the module does not declare", strings.Join(d.values.Undeclared, " and "))
	}
	var diags hcl.Diagnostics
	if d.Result, diags = render.Render(d.input()); diags.HasErrors() {
		return d.failure(syntax.Err(diags))
	}
	for _, warning := range slices.Concat(d.values.Problems(), diags) {
		d.hook.log().Warn(syntax.Describe(warning))
	}
	for _, file := range d.Files {
		d.Written = append(d.Written, workdir.File{Name: file.Name, Content: file.Content})
	}
	return nil
}

// unsetError is a render that failed while variables had no value, and may succeed once they have.
type unsetError struct{ error }

func (e unsetError) Unwrap() error { return e.error }

// failure puts the reasons why values were refused before an error that their absence may have caused.
func (d *draft) failure(err error) error {
	err = errors.Join(syntax.Err(d.values.Problems()), err)
	if len(d.values.Known)+len(d.values.Invalid) < len(d.module.Variables) {
		return unsetError{err}
	}
	return err
}
