package unit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// BareModule is a root module that furrow knows nothing about but its directory. Someone else initializes it: Terragrunt,
// before it runs the hook, or the user.
type BareModule struct {
	Dir  string
	Args engine.Args // of the engine call whose variables count
	Out  *console.Unit
	// Hooked says that a wrapper is about to run the engine here.
	Hooked bool
	// Loader reads the unit that a working copy belongs to.
	Loader *config.Loader
	// ConfigFile is the wrapper's --config, or "".
	ConfigFile string

	authored bool           // furrow runs the engine here for the module's author, and so sees to init as well
	unit     *config.Config // set if a hook has evaluated its unit
}

// unitIn reads the unit that the wrapper runs in a folder. In a run of many units, some may have the default name.
func (m BareModule) unitIn(dir string) (*config.Unit, error) {
	if m.ConfigFile != "" {
		for _, path := range []string{files.From(dir, m.ConfigFile), filepath.Join(dir, filepath.Base(m.ConfigFile))} {
			if files.Exists(path) {
				return m.Loader.Unit(path)
			}
		}
	}
	return m.Loader.Unit(dir)
}

// ExpandModule is Expand for a bare module. As a hook it also makes the checks that furrow makes when it runs the engine.
func (r *Runner) ExpandModule(ctx context.Context, m BareModule, mode ExpandMode, w io.Writer) error {
	p, err := r.prepareModule(ctx, m)
	switch {
	case err != nil:
		return err
	case !m.Hooked || mode != ExpandWrite:
		return p.explain(p.expand(ctx, mode, w))
	case m.Args.Command() == "init": // what the render brings in is about to be installed
		return p.render(ctx, nil)
	}
	if _, err := p.renderWhole(ctx, false); err != nil {
		return p.explain(err)
	}
	if err := p.refuseGroupFlags(); err != nil {
		return err
	}
	if command := m.Args.Command(); command == "apply" || command == "plan" && len(p.lastRender().Expanded) > 0 {
		return p.checkCollisions(ctx, p.call.Args)
	}
	return nil
}

func (r *Runner) prepareModule(ctx context.Context, m BareModule) (*Prepared, error) {
	env := r.services.Env
	name, find := cmp.Or(env["TG_CTX_TF_PATH"], r.settings.Engine), r.engines.Locate
	if templates, _ := module.TemplateNames(m.Dir); len(templates) > 0 {
		find = r.engines.Find // a program's name does not prove which engine it is
	}
	found, err := find(ctx, name, m.Dir, env)
	if err != nil { // most renders need no engine
		m.Out.Log.Debug("Rendering without an engine: " + err.Error())
		found = engine.Assumed(name)
	}
	p := &Prepared{
		runner: r, job: Job{Args: m.Args, Out: m.Out}, config: &config.Config{Dir: m.Dir}, env: env, bare: &m,
		inputs: &workdir.Inputs{}, files: &module.Cache{},
	}
	p.layout.InPlace = m.copyRoot() == ""
	p.call, err = found.Invoke(m.Dir, env, m.Args)
	return p, err
}

// copyRoot is the top of the working copy that the module lies in, or "".
func (m BareModule) copyRoot() string {
	if resolved, err := filepath.EvalSymlinks(m.Dir); err != nil || workdir.CopyRoot(resolved) == "" {
		return "" // a link out of a working copy leads to the user's files
	}
	return workdir.CopyRoot(m.Dir)
}

// installRendered is the auto-init of a bare module. It runs init if the render needs more than the handwritten files
// do, and no init has seen to that yet.
func (p *Prepared) installRendered(ctx context.Context) error {
	inFull := p.bare.authored || !p.bare.Hooked && p.hidesTemplates() || len(p.lastRender().Children) > 0
	if p.runner.settings.Init.Disable || p.rendered == nil && !inFull {
		return nil
	}
	tree, err := p.module()
	if err != nil {
		return err
	}
	written, err := workdir.OpenLedger(p.call.Dir)
	if err != nil {
		return err
	}
	handwritten, diags := tree.Rendered.With(written.Pristine())
	if diags.HasErrors() {
		return syntax.Err(diags)
	}
	init := workdir.Init{Needs: workdir.ReadNeeds(tree.Rendered, tree.Children)}
	firstProbe := len(p.lastRender().Probes) > 0 && !files.Exists(p.root().DataPath("."))
	opensBackend := !p.bare.Hooked && (firstProbe || p.requiresState() && p.lacksBackend(tree.Rendered))
	if !inFull && !opensBackend && len(p.rendered.Patches) == 0 && init.Needs.Equal(workdir.ReadNeeds(handwritten, tree.Below(handwritten.Calls()...))) {
		return nil
	}
	args := engine.ParseArgs([]string{"init", "-input=false", "-no-color"})
	// The backend stays as it was initialized, with -backend-config arguments that furrow cannot see.
	if rendersBackend := tree.Rendered.Backend() != nil && handwritten.Backend() == nil; p.bare.authored || !rendersBackend && !opensBackend {
		args = args.With("-backend=false")
	}
	if init.Call, err = p.call.Engine.Invoke(p.call.Dir, p.env, args); err != nil || init.Done() {
		return err
	}
	return p.initModule(ctx, init)
}

func (p *Prepared) initModule(ctx context.Context, init workdir.Init) error {
	p.log().Info("Installing the modules and providers that the templates need")
	// Terragrunt's other units take no lock, so nothing that they may be running is installed over.
	call := init.Call
	if cache := call.Env[workdir.PluginCacheVariable]; cache != "" && p.bare.Hooked && !workdir.CacheHolds(p.root().Path(cache), call.Dir) {
		call.Env = call.Env.With(map[string]string{workdir.PluginCacheVariable: ""})
	}
	lockFile := filepath.Join(call.Dir, module.LockFile)
	before, _ := os.ReadFile(lockFile) // there may be none
	if p.bare.Hooked {
		if err := p.restoreHookedPins(ctx); err != nil {
			return err
		}
	}
	if p.renderIsPartial() {
		init.HoldPins(p.call.Args)
	}
	p.tree, p.installed = nil, true
	ended := p.watchInit(init, call.Args)
	err := init.Run(ctx, p.runner.plugins, call, func() error {
		stderr := render.Explain(p.job.Out.Stderr, p.renderedFiles())
		return errors.Join(call.Run(ctx, engine.Streams{Stderr: stderr}), stderr.Close())
	})
	if err == nil {
		err = ended()
	}
	if after, readErr := os.ReadFile(lockFile); err == nil && readErr == nil && !bytes.Equal(before, after) {
		return p.handBack(ctx, after)
	}
	return err
}

// handBack copies the lock file from a working copy to its unit. Terragrunt does so only after an init of its own, and
// before the next command it would put the unit's old lock file over the new one.
func (p *Prepared) handBack(ctx context.Context, lock []byte) error {
	if !p.bare.Hooked && p.layout.InPlace {
		return nil
	}
	unitDir := p.hookedUnit()
	if unitDir == "" {
		p.log().Warn("Cannot tell which unit this working copy belongs to. Run terragrunt init to update its " + module.LockFile)
		return nil
	}
	if u, err := p.bare.unitIn(unitDir); err == nil {
		if tf, err := u.Terraform(ctx); err == nil && !tf.CopyLockFile {
			return nil
		}
	}
	return errors.Join(module.KeepLockFile(unitDir, lock), p.keepHookedPins(ctx, unitDir, lock))
}
