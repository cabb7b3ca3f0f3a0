// Package expand is the expand command: a render by itself, or as a before_hook of another wrapper.
package expand

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/collision"
	"furrow/internal/engine"
	"furrow/internal/ledger"
	"furrow/internal/probe"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
	"furrow/internal/unit"
	"furrow/render"
)

// Folder is a root module to render.
type Folder struct {
	Hook hooks.PreRender

	// Init makes the engine ready for the files that are on disk now. It is called only if a patch or a probe needs
	// that, or if Eager is set, and should cost nothing when there is nothing to do.
	Init  func(ctx context.Context, rendered *hooks.Rendered, probed map[string]cty.Value) error
	Eager bool
}

// UnitFolder returns the working directory of a prepared unit, which furrow initializes as it would for a plan.
func UnitFolder(s *unit.Session) Folder {
	return Folder{Hook: s.PreRender(nil), Init: func(ctx context.Context, _ *hooks.Rendered, probed map[string]cty.Value) error {
		return s.Render(ctx, probed)
	}}
}

func (f Folder) root() tfmodule.Root {
	return tfmodule.Root{Dir: f.Hook.Dir, Env: f.Hook.Env, OpenTofu: f.Hook.Engine.OpenTofu}
}

// Write brings the folder up to date. It returns nil if there are no templates.
func (f Folder) Write(ctx context.Context) (*hooks.Rendered, error) {
	restore, err := f.snapshot()
	if err != nil {
		return nil, err
	}
	rendered, err := f.settle(ctx)
	if err != nil {
		return nil, errors.Join(err, restore())
	}
	return rendered, nil
}

// BeforeEngine is Write for a hook, with the checks that furrow makes when it runs the engine itself.
func (f Folder) BeforeEngine(ctx context.Context) error {
	if f.Hook.Args.Command() == "init" { // what the render brings in is about to be installed
		_, err := f.Hook.Run(ctx)
		return err
	}
	rendered, err := f.Write(ctx)
	if err != nil {
		return err
	}
	check := collision.Check{Root: f.root(), Engine: f.Hook.Engine.Path, Log: f.Hook.Log}
	if rendered != nil {
		check.Expanded = rendered.Expanded
	}
	return check.Before(ctx, f.Hook.Args)
}

// snapshot returns a function that puts furrow's files back as they are now.
func (f Folder) snapshot() (func() error, error) {
	before, err := ledger.Open(f.Hook.Dir)
	if err != nil {
		return nil, err
	}
	return func() error {
		after, err := ledger.Open(f.Hook.Dir)
		if err == nil {
			_, err = after.Commit(before.Files())
		}
		return err
	}, nil
}

// settle renders, and probes for as long as that tells more. It never applies.
func (f Folder) settle(ctx context.Context) (*hooks.Rendered, error) {
	rendered, err := f.render(ctx, nil)
	if err != nil || rendered == nil {
		return nil, err
	}
	args := f.Hook.Args
	if args.Command() == "validate" { // it needs no state and no credentials, and a probe would
		return rendered, nil
	}
	settled, err := probe.Settle(ctx, probe.Unit{
		Args: args, Env: f.Hook.Env, Capture: f.capture,
		Render: func(ctx context.Context, answers map[string]cty.Value) (render.Result, error) {
			if rendered, err = f.render(ctx, answers); err != nil || rendered == nil {
				return render.Result{}, err
			}
			return rendered.Result, nil
		},
	}, rendered.Result)
	if err != nil {
		return nil, err
	}
	// A destroy finds the instances of a deferred block in the state.
	if len(settled.Deferred) > 0 && !args.Destroys() {
		return nil, probe.NeedsApply(settled.Result)
	}
	return rendered, nil
}

func (f Folder) render(ctx context.Context, probed map[string]cty.Value) (*hooks.Rendered, error) {
	f.Hook.Probed = probed
	rendered, err := f.Hook.Run(ctx)
	if err != nil {
		return nil, err
	}
	if rendered == nil {
		return nil, f.Hook.CheckModules()
	}
	if _, patches := rendered.Written(); f.Eager || len(patches)+len(rendered.Probes) > 0 {
		err := f.Init(ctx, rendered, probed)
		if tfmodule.RefusedDependsOn(err) { // a render can see the download now
			if again, failure := f.Hook.Run(ctx); failure == nil && again != nil && again.Changed {
				f.Hook.Log.Info("That module configures providers itself. Running init again, without the guard in its depends_on.")
				rendered, err = again, f.Init(ctx, again, probed)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return rendered, rendered.Patch(ctx)
}

func (f Folder) capture(ctx context.Context, args engine.Args, env proc.Env) ([]byte, error) {
	return proc.Output(ctx, proc.Command{Path: f.Hook.Engine.Path, Args: args.List(), Dir: f.Hook.Dir, Env: env, Durable: true})
}

// draft renders without leaving a trace in the module. Only a probe needs files on disk for a while, and init.
func (f Folder) draft(ctx context.Context) (*hooks.Rendered, error) {
	rendered, err := f.Hook.Draft(ctx)
	if err != nil || rendered == nil || len(rendered.Probes)+len(rendered.Deferred) == 0 {
		return rendered, err
	}
	restore, err := f.snapshot()
	if err != nil {
		return nil, err
	}
	rendered, err = f.settle(ctx)
	return rendered, errors.Join(err, restore())
}

// Summary says what Write did.
func Summary(rendered *hooks.Rendered, dir string) string {
	files, patches := rendered.Written()
	if rendered == nil {
		return "No *" + tfmodule.TemplateSuffix + " templates in " + dir
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	for _, p := range patches {
		names = append(names, fmt.Sprintf("a patch of %s.%s.%s", tfmodule.Address(p.Key), p.Type, p.Name))
	}
	if !rendered.Changed {
		return "Up to date in " + dir + ": " + strings.Join(names, ", ")
	}
	return "Rendered in " + dir + ": " + strings.Join(names, ", ")
}
