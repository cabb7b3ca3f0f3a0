package unit

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/lang/syntax"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/render"
)

// preRender is the hook that renders the working directory for the call.
func (p *Prepared) preRender() hooks.PreRender {
	cfg := p.config
	if p.bare != nil && p.bare.unit != nil {
		cfg = p.bare.unit
	}
	return hooks.PreRender{
		Root: p.root(), Args: p.call.Args, InPlace: p.layout.InPlace, Unmarked: p.bare != nil && p.bare.Hooked,
		Inputs: p.certainInputs(), Secrets: secretVariables(cfg), SecretFiles: secretFiles(cfg, p.call.Dir), Log: p.log(), Stderr: p.job.Out.Stderr,
	}
}

// renderReady expands the templates with the given probed values, initializes what that brought in, and applies patches.
func (p *Prepared) renderReady(ctx context.Context, probed map[string]cty.Value) error {
	if err := p.render(ctx, probed); err != nil {
		return err
	}
	if err := p.withSecondRender(ctx, probed, p.ready); err != nil {
		return err
	}
	return p.finishRender(ctx, probed, p.ready)
}

// maxRerenders allows for one render with the downloads, one with the state, and one with the modules of dropped items.
const maxRerenders = 3

// finishRender follows init. It renders again with what only that has brought within reach, the state and downloaded
// modules, and has init install what those renders add.
func (p *Prepared) finishRender(ctx context.Context, probed map[string]cty.Value, init func(context.Context) error) error {
	for round := 0; round < maxRerenders || round < maxModuleDepth && p.lacksChildRender(); round++ {
		differs, err := p.readRenderState(ctx)
		if err != nil || !differs && !p.lacksChildRender() && (!p.installed || !p.lastRender().ReadsDownloads) {
			return err
		}
		if err := p.render(ctx, probed); err != nil {
			return err
		}
		if err := p.withSecondRender(ctx, probed, init); err != nil {
			return err
		}
	}
	return nil
}

// render is the part of renderReady that comes before init.
func (p *Prepared) render(ctx context.Context, probed map[string]cty.Value) error {
	if err := p.checkPlainFiles(); err != nil {
		return err
	}
	if tree, err := p.module(); err == nil && slices.ContainsFunc(tree.Children, (*module.Child).HasTemplates) { // a program's name does not prove which engine it is
		if err := p.identifyEngine(ctx); err != nil && p.bare == nil {
			return err
		}
	}
	if err := p.markHookedSecrets(ctx); err != nil {
		return err
	}
	hook := p.preRender()
	hook.BeforeInit = !p.initialized
	hook.Probed, hook.State, p.installed = probed, p.stateForRender(ctx), false
	hook.Provisional = p.stored.need == neededAlways && (hook.State == nil || !p.call.Args.Is(engine.Evaluates))
	rendered, err := hook.Run(ctx)
	if err != nil {
		return err
	}
	p.rendered, p.tree = rendered, nil // rendered files also go when their last template does
	if rendered == nil {
		return nil
	}
	return p.checkModule()
}

// withSecondRender calls init, and repeats it if it downloaded a module and then refused the guard in that module's
// call. The render in between can see the download.
func (p *Prepared) withSecondRender(ctx context.Context, probed map[string]cty.Value, init func(context.Context) error) error {
	err := init(ctx)
	if !errors.Is(err, engine.ErrRefusedDependsOn) || p.rendered == nil || p.render(ctx, probed) != nil || p.rendered == nil || !p.rendered.Changed {
		return err
	}
	p.log().Info("That module configures providers itself. Running init again, without the guard in its depends_on.")
	return init(ctx)
}

// ready initializes the directory if it needs that, and applies patches.
func (p *Prepared) ready(ctx context.Context) error {
	if err := p.autoInit(ctx, false); err != nil {
		return err
	}
	return p.patch()
}

// patch applies the patches, once init has installed their modules. It waits if another render has to come first.
func (p *Prepared) patch() error {
	if p.initialized = true; p.lacksChildRender() {
		return nil
	}
	hook := p.preRender() // which may read the module, as it is before the patches
	if p.rendered != nil {
		p.tree = nil
	}
	return hook.Patch(p.rendered)
}

// lastRender is the latest render, which is empty if there was none.
func (p *Prepared) lastRender() render.Result {
	if p.rendered == nil {
		return render.Result{}
	}
	return p.rendered.Result
}

func (p *Prepared) renderedFiles() []render.File { return p.lastRender().AllFiles() }

// renderIsPartial reports whether the directory may lack blocks that a later render adds.
func (p *Prepared) renderIsPartial() bool {
	return p.awaitsRender() || p.rendered != nil && (p.rendered.Kept || len(p.rendered.Deferred) > 0)
}

// awaitsRender reports whether there are templates, and no render of this try has succeeded.
func (p *Prepared) awaitsRender() bool {
	templates, _ := module.TemplateNames(p.call.Dir) // a render reports that
	return len(templates) > 0 && p.rendered == nil
}

// checkPlainFiles refuses what belongs in a template and is not in one. The engine would too, and could not say why.
func (p *Prepared) checkPlainFiles() error {
	if p.rendered != nil || p.call.Args.Is(engine.IgnoresCode) || p.call.Args.SavedPlan() != "" {
		return nil
	}
	tree, err := p.module()
	if err != nil {
		return nil // the render or the engine says why
	}
	return syntax.Err(render.CheckPlainFiles(tree.Written, tree.Children))
}
