package unit

import (
	"context"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// This file is the expand command: a render by itself, or as a before_hook of another wrapper.

// Folder is a root module to render. UnitFolder and Module.Folder make one.
type Folder struct {
	hook   hooks.PreRender
	engine string
	args   engine.Args // of the engine call whose variables count

	// init makes the engine ready for the files that are on disk now. It is called only if a patch or a probe needs
	// that, or if eager is set, and should cost nothing when there is nothing to do.
	init  func(ctx context.Context, rendered *hooks.Rendered, probed map[string]cty.Value) error
	eager bool
}

// UnitFolder returns the working directory of a prepared unit, which furrow initializes as it would for a plan.
func UnitFolder(s *Prepared) Folder {
	return Folder{
		hook: s.PreRender(), engine: s.Engine.Path, args: s.Args,
		init: func(ctx context.Context, _ *hooks.Rendered, probed map[string]cty.Value) error {
			return s.Render(ctx, probed)
		},
	}
}

func (f Folder) root() module.Root {
	return module.Root{Dir: f.hook.Dir, Env: f.hook.Env, OpenTofu: f.hook.OpenTofu}
}

// Write brings the folder up to date, or fails and leaves its files as they were. The summary says what it did.
func (f Folder) Write(ctx context.Context) (summary string, err error) {
	rendered, err := f.write(ctx)
	if err != nil {
		return "", err
	}
	return f.summary(rendered), nil
}

// write returns nil if there are no templates.
func (f Folder) write(ctx context.Context) (*hooks.Rendered, error) {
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
	if f.args.Command() == "init" { // what the render brings in is about to be installed
		_, err := f.hook.Run(ctx)
		return err
	}
	rendered, err := f.write(ctx)
	if err != nil {
		return err
	}
	check := CollisionCheck{Root: f.root(), Engine: f.engine, Log: f.hook.Log}
	if rendered != nil {
		check.Expanded = rendered.Expanded
	}
	return check.Before(ctx, f.args)
}

// snapshot returns a function that puts furrow's files back as they are now.
func (f Folder) snapshot() (func() error, error) {
	before, err := workdir.OpenLedger(f.hook.Dir)
	if err != nil {
		return nil, err
	}
	return func() error {
		after, err := workdir.OpenLedger(f.hook.Dir)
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
	if f.args.Command() == "validate" { // it needs no state and no credentials, and a probe would
		return rendered, nil
	}
	settled, err := Settle(ctx, ProbeUnit{
		Args: f.args, Env: f.hook.Env, Capture: f.capture,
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
	if len(settled.Deferred) > 0 && !f.args.Destroys() {
		first := settled.Deferred[0]
		return nil, fmt.Errorf("%s cannot be rendered yet: %s. Run `furrow apply`, which applies the unit in stages", first.Address, first.Reason)
	}
	return rendered, nil
}

// render writes the files, initializes what they need, and applies patches.
func (f Folder) render(ctx context.Context, probed map[string]cty.Value) (*hooks.Rendered, error) {
	f.hook.Probed = probed
	rendered, err := f.hook.Run(ctx)
	if err == nil && rendered != nil && (f.eager || len(rendered.Patches)+len(rendered.Probes) > 0) {
		err = workdir.WithSecondRender(f.hook.Log, func() error { return f.init(ctx, rendered, probed) }, func() bool {
			rendered, err = f.hook.Run(ctx)
			return err == nil && rendered != nil && rendered.Changed
		})
	}
	if err != nil {
		return nil, err
	}
	return rendered, f.hook.Patch(rendered)
}

func (f Folder) capture(ctx context.Context, args engine.Args, env proc.Env) ([]byte, error) {
	return proc.Output(ctx, proc.Command{Path: f.engine, Args: args.List(), Dir: f.hook.Dir, Env: env, Durable: true})
}

// draft renders without leaving a trace in the module. Only a probe needs files on disk for a while, and init.
func (f Folder) draft(ctx context.Context) (*hooks.Rendered, error) {
	rendered, err := f.hook.Draft(ctx)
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
