package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/engine"
	"furrow/internal/hclfile"
	"furrow/internal/ledger"
	"furrow/internal/patch"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
	"furrow/internal/tfvars"
	"furrow/render"
)

// RenderedVariable is set in the environment of hooks and programs that furrow starts in a folder that it renders
// itself. There `furrow expand` has nothing to do.
const RenderedVariable = "FURROW_RENDERED"

// PreRender is the built-in hook that turns a root module's templates into Terraform files.
type PreRender struct {
	Dir     string // the root module
	InPlace bool   // Dir holds the user's own files, not a working copy of them

	// Engine, Env and Args describe the engine call to come. They decide the variables' values.
	Engine engine.Engine
	Env    proc.Env
	Args   engine.Args

	Inputs  map[string]cty.Value // a unit's inputs, for their marks and unknown parts
	Secrets []string             // variables to treat as secret, whatever gives them their values
	Probed  map[string]cty.Value // as in render.Input

	Log    *slog.Logger
	Stderr io.Writer // for preprocess programs
}

// Rendered is the outcome of a PreRender.
type Rendered struct {
	render.Result
	// Changed reports that the engine will read something new, so that init and Patch may be due.
	Changed bool

	hook    PreRender
	module  *tfmodule.Module
	files   []ledger.File // rendered files, programs' outputs and patched files of the root module
	patches []patch.Patch // of child modules
	frozen  bool          // the folder stays as it is
}

func (p PreRender) root() tfmodule.Root {
	return tfmodule.Root{Dir: p.Dir, Env: p.Env, OpenTofu: p.Engine.OpenTofu}
}

// Run brings the folder up to date with its templates, or fails and leaves it as it was. Without templates it only
// removes what earlier renders left, and returns nil. It belongs before init, and Rendered.Patch after.
//
// Only commands that take variables are sure to get a new render. A saved plan holds its own configuration, so the
// folder is given the plan's files. Commands on state keep the last render, and work when the templates are broken.
func (p PreRender) Run(ctx context.Context) (*Rendered, error) {
	written, err := ledger.Open(p.Dir)
	if err != nil {
		return nil, err
	}
	templates, err := tfmodule.TemplateNames(p.Dir)
	if err != nil {
		return nil, err
	}
	if len(templates) == 0 {
		return nil, (&Rendered{hook: p}).commit(written)
	}
	rendered, err := p.forCommand(ctx, written)
	if err != nil {
		return nil, err
	}
	if rendered.frozen && rendered.files == nil {
		return rendered, nil
	}
	if written.Empty() && rendered.module != nil {
		p.checkTripwire(rendered.module)
	}
	return rendered, rendered.commit(written)
}

// Draft is Run without any writing, and renders whatever the command is.
func (p PreRender) Draft(ctx context.Context) (*Rendered, error) {
	written, err := ledger.Open(p.Dir)
	if err != nil {
		return nil, err
	}
	if templates, err := tfmodule.TemplateNames(p.Dir); err != nil || len(templates) == 0 {
		return nil, err
	}
	return p.draft(ctx, written)
}

func (p PreRender) draft(ctx context.Context, written *ledger.Ledger) (*Rendered, error) {
	overlay := written.Pristine()
	module, diags := tfmodule.LoadOver(p.Dir, p.Engine.OpenTofu, overlay)
	if diags.HasErrors() {
		return nil, hclfile.Err(diags)
	}
	r := &Rendered{hook: p, module: module}
	values, err := r.preprocess(ctx, overlay)
	if err != nil || r.frozen {
		return r, err
	}
	if len(values.Undeclared) > 0 {
		return nil, fmt.Errorf("-var sets %s, which the module does not declare", strings.Join(values.Undeclared, " and "))
	}
	if r.Result, diags = render.Render(r.input(values)); diags.HasErrors() {
		return nil, r.failure(hclfile.Err(diags), values)
	}
	for _, warning := range slices.Concat(values.Problems(), diags) {
		p.Log.Warn(hclfile.Describe(warning))
	}
	for _, file := range r.Files {
		r.files = append(r.files, ledger.File{Name: file.Name, Content: file.Content})
	}
	return r, r.sortPatches(overlay)
}

func (r *Rendered) resolve(overlay map[string][]byte) (tfvars.Values, error) {
	p := r.hook
	values, diags := tfvars.Resolve(r.module, tfvars.Sources{Env: p.Env, Args: p.Args, Inputs: p.Inputs, Secrets: p.Secrets, Overlay: overlay})
	return values, hclfile.Err(diags)
}

func (r *Rendered) input(values tfvars.Values) render.Input {
	return render.Input{
		Module: r.module, Variables: values.Known, Probed: r.hook.Probed,
		Workspace: r.hook.root().Workspace(), DataDir: r.hook.root().DataDir(), OpenTofu: r.hook.Engine.OpenTofu,
	}
}

// unsetError is a render that failed while variables had no value, and may succeed once they have.
type unsetError struct{ error }

func (e unsetError) Unwrap() error { return e.error }

// failure puts the reasons why values were refused before an error that their absence may have caused.
func (r *Rendered) failure(err error, values tfvars.Values) error {
	err = errors.Join(hclfile.Err(values.Problems()), err)
	if len(values.Known)+len(values.Invalid) < len(r.module.Variables) {
		return unsetError{err}
	}
	return err
}

func (r *Rendered) commit(written *ledger.Ledger) error {
	changes, err := written.Commit(r.files)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if change.New == nil {
			r.hook.Log.Debug("Removed " + change.Name)
		} else {
			r.hook.Log.Debug("Wrote " + change.Name)
		}
	}
	r.Changed = len(changes) > 0
	if r.frozen {
		return nil
	}
	status := patch.Compare(r.hook.root(), r.patches)
	r.Changed = r.Changed || status != patch.InEffect
	if status == patch.Outdated || status == patch.Different && len(r.patches) == 0 {
		return patch.Undo(r.hook.root())
	}
	return nil
}

// checkTripwire warns unless a plain file refers to the local that only a render defines.
func (p PreRender) checkTripwire(module *tfmodule.Module) {
	for _, local := range module.Locals {
		if tfmodule.IsTemplate(local.Range.Filename) {
			continue
		}
		for _, used := range local.Expr.Variables() {
			if len(used) > 1 && used.RootName() == "local" {
				if attr, ok := used[1].(hcl.TraverseAttr); ok && attr.Name == "furrow_rendered" {
					return
				}
			}
		}
	}
	p.Log.Warn("Run on a checkout where nothing was rendered, the engine would destroy what the templates declare. " +
		"To make it fail instead, add this line to a .tf file of the module: locals { furrow = local.furrow_rendered }")
}
