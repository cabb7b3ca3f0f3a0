package unit

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// PreRender is the hook that renders the session's directory.
func (s *Prepared) PreRender() hooks.PreRender {
	return hooks.PreRender{
		Dir: s.Dir, InPlace: s.Layout.InPlace, OpenTofu: s.Engine.OpenTofu, Env: s.Env, Args: s.Args.List(),
		Inputs: s.Inputs, Secrets: secretVariables(s.Config), Log: s.Out.Log, Stderr: s.Out.Stderr,
	}
}

// Render expands the templates with the given probed values, initializes what that brought in, and applies patches.
func (s *Prepared) Render(ctx context.Context, probed map[string]cty.Value) error {
	if err := s.render(ctx, probed); err != nil {
		return err
	}
	return s.renderingAgain(ctx, probed, s.ready)
}

// render is the part of Render that comes before init.
func (s *Prepared) render(ctx context.Context, probed map[string]cty.Value) error {
	hook := s.PreRender()
	hook.Probed = probed
	rendered, err := hook.Run(ctx)
	if err != nil {
		return err
	}
	if s.Rendered = rendered; rendered != nil {
		s.module = nil
		return s.checkModule()
	}
	// Rendered files go when their last template does.
	isGone := func(file *module.File) bool { return !files.Exists(filepath.Join(s.Dir, file.Name)) }
	if s.module != nil && slices.ContainsFunc(s.module.Files, isGone) {
		s.module = nil
	}
	return nil
}

// renderingAgain calls init, with a second render and a second call if the first downloaded what that render must see.
func (s *Prepared) renderingAgain(ctx context.Context, probed map[string]cty.Value, init func(context.Context) error) error {
	return workdir.WithSecondRender(s.Out.Log, func() error { return init(ctx) }, func() bool {
		return s.Rendered != nil && s.render(ctx, probed) == nil && s.Rendered != nil && s.Rendered.Changed
	})
}

// ready initializes the directory if it needs that, and applies patches.
func (s *Prepared) ready(ctx context.Context) error {
	if err := s.autoInit(ctx, false); err != nil {
		return err
	}
	return s.patch()
}

func (s *Prepared) patch() error { return s.PreRender().Patch(s.Rendered) }

// renderIsPartial reports whether the directory may lack blocks that a later render adds.
func (s *Prepared) renderIsPartial() bool {
	if s.Rendered != nil {
		return s.Rendered.Kept || len(s.Rendered.Deferred) > 0
	}
	return s.awaitsRender()
}

// awaitsRender reports whether there are templates, and no render of this session has succeeded.
func (s *Prepared) awaitsRender() bool {
	templates, _ := module.TemplateNames(s.Dir) // a render reports that
	return len(templates) > 0 && s.Rendered == nil
}
