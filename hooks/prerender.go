package hooks

import (
	"context"
	"io"
	"log/slog"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/unit/workdir"
	"furrow/render"
	"furrow/render/patch"
)

// PreRender is the built-in hook that turns a root module's templates into Terraform files. Run belongs before init,
// and Patch after.
type PreRender struct {
	// Root is the root module, with the environment of the engine call to come. Args are that call's effective
	// arguments. Together they decide the variables' values.
	module.Root
	Args engine.Args
	// InPlace says that Dir holds the user's own files, which no patch may edit, and not a working copy of them.
	InPlace bool

	// Inputs are a unit's inputs, for their marks and unknown parts. Known values count only if Env or a file has them.
	Inputs      map[string]cty.Value
	Secrets     []string             // variables to treat as secret, whatever gives them their values
	SecretFiles []string             // as in render.Input
	Probed      map[string]cty.Value // as in render.Input
	Unmarked    bool                 // as in render.Input
	State       *state.File          // as in render.Input
	BeforeInit  bool                 // as in render.Input
	Provisional bool                 // as in render.Input

	Log    *slog.Logger // nil discards
	Stderr io.Writer    // that of preprocess programs; nil discards
}

// Rendered is the outcome of a PreRender.
type Rendered struct {
	// Result has only the patches of child modules. Those of the root module have been made, in Written.
	render.Result
	// Written are the files for the root module: rendered ones, programs' outputs and patched ones.
	Written []workdir.File
	// Changed reports that the engine will read something new, so that init and Patch may be due.
	Changed bool
	// Kept reports that nothing was rendered now. The folder has an earlier render, or none, and keeps its patches.
	Kept bool
}

// Run brings the folder up to date with its templates, or fails and leaves it as it was. If the engine needs no
// render, it only removes what earlier renders left, and returns nil.
//
// Only commands that take variables are sure to get a new render. A saved plan holds its own configuration, so the
// folder is given the plan's files. Commands on state keep the last render, and work when the templates are broken.
func (p PreRender) Run(ctx context.Context) (*Rendered, error) {
	written, err := workdir.OpenLedger(p.Dir)
	if err != nil {
		return nil, err
	}
	if needed, err := p.hasWork(written); err != nil {
		return nil, err
	} else if !needed {
		return nil, p.commit(&Rendered{}, written)
	}
	rendered, err := p.forCommand(ctx, written)
	if err != nil || rendered.Kept && rendered.Written == nil {
		return rendered, err
	}
	return rendered, p.commit(rendered, written)
}

// Draft is Run without any writing, and renders whatever the command is. It does run preprocess programs.
func (p PreRender) Draft(ctx context.Context) (*Rendered, error) {
	written, err := workdir.OpenLedger(p.Dir)
	if err != nil {
		return nil, err
	}
	if needed, err := p.hasWork(written); err != nil || !needed {
		return nil, err
	}
	d, err := p.draft(ctx, written)
	if err != nil {
		return nil, err
	}
	return d.Rendered, nil
}

// hasWork reports whether the engine needs a render, as it does for a while after the last template is deleted.
func (p PreRender) hasWork(written *workdir.Ledger) (bool, error) {
	if templates, err := module.TemplateNames(p.Dir); err != nil || len(templates) > 0 {
		return true, err
	}
	mod, diags := p.LoadOver(".", written.Pristine()) // the engine reports what does not parse
	return !diags.HasErrors() && render.Input{Module: mod, Modules: p.Walker(), State: p.State}.HasWork(), nil
}

// commit writes the files and installs the renders of called modules. It sets r.Changed, and takes back patches that
// must not be there when init runs.
func (p PreRender) commit(r *Rendered, written *workdir.Ledger) error {
	changes, err := written.Commit(r.Written)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if change.New == nil {
			p.log().Debug("Removed " + change.Name)
		} else {
			p.log().Debug("Wrote " + change.Name)
		}
	}
	r.Changed = len(changes) > 0
	if r.Kept {
		return nil
	}
	status := patch.Compare(p.Root, r.Renders(), r.Patches)
	r.Changed = r.Changed || status != patch.InEffect
	if status == patch.Outdated || status == patch.Different && (len(r.Patches) == 0 || len(r.Children) > 0) {
		_, err = patch.Install(p.Root, r.Renders(), nil)
	}
	return err
}

func (p PreRender) log() *slog.Logger { return orDiscard(p.Log) }
