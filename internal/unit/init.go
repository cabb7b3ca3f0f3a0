package unit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/unit/workdir"
)

// plainInit describes the init that furrow runs unasked.
func (p *Prepared) plainInit() (init workdir.Init, err error) {
	init.Call, err = p.initCall()
	init.Log = p.log()
	if tree, err := p.module(); err == nil {
		init.Needs, init.Implied = workdir.ReadNeeds(tree.Rendered, tree.Children), impliedProviders(tree.Written)
	}
	return init, err
}

func (p *Prepared) initCall() (engine.Invocation, error) {
	call, err := p.runner.invoke(p.call.Engine, p.call.Dir, p.call.Env, p.config.Terraform, engine.ParseArgs([]string{"init"}))
	return call.With(p.job.confine(initArgs(call.Args, p.config.RemoteState))), err
}

// autoInit runs init if anything that it depends on has changed, or if force is set.
func (p *Prepared) autoInit(ctx context.Context, force bool) error {
	if p.bare != nil {
		return p.installRendered(ctx)
	}
	noBackend, err := p.backendWaits()
	if err != nil {
		return err
	}
	settings := p.runner.settings
	if !settings.Legacy && !noBackend {
		if err := p.bootstrap(ctx); err != nil {
			return err
		}
	}
	init, err := p.plainInit()
	if err != nil {
		return err
	}
	if init.NoBackend = noBackend || p.call.Args.Is(engine.NoBackend); noBackend {
		init.Call.Args = init.Call.Args.With("-backend=false")
	}
	// The source was copied again, over whatever the hooks of init had done to it.
	force = force || p.hasHooks("init") && files.Exists(filepath.Join(p.call.Dir, workdir.InitRequiredFile))
	switch {
	case p.call.Args.Command() == "version" || !force && init.Done():
		return nil
	case !settings.Init.Disable:
		return p.initUnasked(ctx, init)
	case !files.Exists(p.root().DataPath(".")):
		p.log().Warn("The unit may need init, but auto-init is off")
	}
	return nil
}

// initUnasked runs init, and follows a change of the backend's settings where that is safe.
func (p *Prepared) initUnasked(ctx context.Context, init workdir.Init) error {
	shown, call := p.call.Args.Is(engine.Plans), init.Call
	if p.call.Args.Has("-no-color") {
		call.Args = call.Args.With("-no-color")
	}
	if p.call.Args.TurnsOff("-backend") || init.NoBackend && init.LeftBackendOut() {
		call.Args = call.Args.With("-backend=false")
	}
	if p.job.Many || !shown || p.call.Args.TurnsOff("-input") {
		call.Args = call.Args.With("-input=false")
	}
	// A program may be reading standard output, so the hooks of init print beside it.
	if out := p.job.Out; (!shown || p.call.Args.Has("-json")) && out.Stdout != io.Discard {
		aside := *out
		aside.Stdout = out.Stderr
		p.job.Out = &aside
		defer func() { p.job.Out = out }()
	}
	return p.runInit(ctx, init, call, func(call engine.Invocation) error {
		err := p.quietInit(ctx, call, shown)
		if !errors.Is(err, engine.ErrBackendChanged) {
			return err
		}
		if err := p.checkBackendChange(ctx, call); err != nil {
			return err
		}
		return p.quietInit(ctx, call.With(call.Args.With("-reconfigure")), shown)
	})
}

// quietInit keeps init's text off standard output, which belongs to the user's command.
func (p *Prepared) quietInit(ctx context.Context, call engine.Invocation, shown bool) error {
	user, flush := p.streams(call)
	defer flush()
	var problems bytes.Buffer
	streams := engine.Streams{Stdin: user.Stdin, Stderr: &problems}
	if shown {
		aside := p.job.Out.Aside(call.Engine.Path, call.Args.CommandLine().List())
		defer func() { _ = aside.Close() }()
		streams.Stdout = aside
	}
	err := call.Run(ctx, streams)
	if !errors.Is(err, engine.ErrBackendChanged) || call.Args.Has("-reconfigure") { // or else the caller deals with it
		_, _ = problems.WriteTo(user.Stderr)
	}
	return err
}

// explicitInit runs the init that the user asked for.
func (p *Prepared) explicitInit(ctx context.Context) error {
	if err := p.render(ctx, nil); err != nil {
		return err
	}
	init, err := p.plainInit()
	if err != nil {
		return err
	}
	p.reinitialized = true
	call := p.call.With(initArgs(p.call.Args, p.config.RemoteState))
	if noBackend, err := p.backendWaits(); err != nil {
		return err
	} else if noBackend {
		p.log().Info("Initializing without the backend, whose settings may wait for the outputs of a dependency")
		call.Args = call.Args.With("-backend=false")
	}
	if err := p.runInit(ctx, init, call, func(call engine.Invocation) error { return p.runShown(ctx, call, nil) }); err != nil {
		return err
	}
	if call.Args.TurnsOff("-get") {
		return init.Forget()
	}
	if err := p.patch(); err != nil || !p.usesState() && !p.lacksChildRender() {
		return err
	}
	return p.finishRender(ctx, nil, p.initAgain)
}

// initAgain installs what a render has added since the init that the user asked for, even if auto-init is off.
func (p *Prepared) initAgain(ctx context.Context) error {
	init, err := p.plainInit()
	if err == nil && !init.Done() {
		err = p.initUnasked(ctx, init)
	}
	if err != nil {
		return err
	}
	return p.patch()
}

// runInit surrounds a call of init with the backend's bootstrap, the hooks and the provider cache.
func (p *Prepared) runInit(ctx context.Context, init workdir.Init, call engine.Invocation, start func(engine.Invocation) error) (err error) {
	if init.NoBackend = call.Args.TurnsOff("-backend"); !init.NoBackend {
		if err := p.bootstrap(ctx); err != nil {
			return err
		}
	}
	if p.renderIsPartial() {
		init.HoldPins(p.call.Args)
	}
	if p.hasHooks("init") || init.Downloads() {
		if call.Env, err = p.withProviderCache(ctx, call.Env); err != nil {
			return err
		}
		call.Engine = p.call.Engine // its version may be known now
	}
	defer func() { p.tree, p.installed = nil, true }()
	return around(ctx, p.hooks("init", call.Env), func() error {
		if anyApplies(p.config.Terraform.BeforeHooks, "init") {
			p.tree = nil
			changed, _ := p.plainInit() // the arguments have parsed before
			init.Call.Args, init.Needs = changed.Call.Args, changed.Needs
		}
		before, ended := state.LastUsed(call), p.watchInit(init, call.Args)
		if err := init.Run(ctx, p.runner.plugins, call, func() error { return start(call) }); err != nil {
			return err
		}
		if err := ended(); err != nil {
			return err
		}
		_ = os.Remove(filepath.Join(p.call.Dir, workdir.InitRequiredFile))
		// A state that was migrated away is an old copy, to which the directory must not go back unasked.
		if before.Backend != "" && before.Address() != state.LastUsed(call).Address() && !call.Args.Has("-migrate-state") && !call.Args.Has("-force-copy") {
			err = workdir.NoteUse(p.root(), before)
		}
		return errors.Join(err, p.copyLockFile())
	})
}

// withInit repeats a call that the engine refused for want of init. That catches what no file shows, such as a provider
// that only the state needs, or a cached provider that was deleted, or that another unit's init was just replacing.
func (p *Prepared) withInit(ctx context.Context, call func() error) error {
	err := call()
	if !errors.Is(err, engine.ErrNeedsInit) || p.reinitialized || p.bare != nil || p.runner.settings.Init.Disable || ctx.Err() != nil {
		return err
	}
	p.reinitialized = true
	p.log().Info("The engine asks for init. Running it, and trying again.")
	if err := p.holdLock(ctx); err != nil {
		return err
	}
	if err := p.autoInit(ctx, true); err != nil {
		return err
	}
	if err := p.patch(); err != nil {
		return err
	}
	return call()
}

// checkBackendChange allows new backend settings unasked if that cannot lose or mix up a state: the old state is empty,
// the new one is the same or continues it, or the directory has used the new place before. It never copies state, since
// settings that differ by environment would carry one environment's state into another.
func (p *Prepared) checkBackendChange(ctx context.Context, init engine.Invocation) error {
	const remedy = "Run `furrow init -migrate-state` to move the state, or `furrow init -reconfigure` to use the new settings as they are"
	tree, err := p.module()
	if err != nil {
		return err
	}
	evidence := state.Evidence{Call: init, Init: init.Args.With("-reconfigure")}
	evidence.Declare(tree.Rendered.Backend())
	last, next := state.LastUsed(init), state.Locate(evidence)
	if next.Kind() != state.Unknown && last.Address() == next.Address() || workdir.HasUsed(p.root(), next) {
		return nil
	}
	reader := stateReader{runner: p.runner, engine: init.Engine, remote: p.config.RemoteState, near: p.call.Dir}
	old, err := reader.read(ctx, last)
	if err == nil && old.IsEmpty() {
		return nil
	}
	var present *state.File
	if err == nil {
		present, err = reader.read(ctx, next)
	}
	switch {
	case err != nil:
		return forbidden{fmt.Errorf("the backend settings changed, and the states cannot be compared (%s). %s", err.Error(), remedy)}
	case present.Lineage == old.Lineage && present.Serial >= old.Serial, !old.HasResources() && !present.HasResources():
		return nil
	case present.IsEmpty():
		return forbidden{errors.New("the backend settings changed: the old state has resources, and the new one is empty. " + remedy)}
	}
	return forbidden{errors.New("the backend settings changed: the old state has resources, and the new one does not continue it. " + remedy)}
}

// bootstrap creates the bucket and table of the unit's remote_state, if the invocation asks for that.
func (p *Prepared) bootstrap(ctx context.Context) error {
	return p.runner.bootstrap(ctx, p.config.RemoteState, p.call, p.job.Out.Confirm)
}

// withProviderCache points the engine at the machine's provider cache, unless the user has chosen one.
func (p *Prepared) withProviderCache(ctx context.Context, env proc.Env) (proc.Env, error) {
	settings := p.runner.settings.Init
	if settings.ProviderCacheDir == "" || !settings.ProviderCache && (settings.NoAutoProviderCache || workdir.PluginCacheDir(env, p.call.Engine.OpenTofu) != "") {
		return env, nil
	}
	if err := p.identifyEngine(ctx); err != nil {
		return nil, err
	}
	vars := map[string]string{workdir.PluginCacheVariable: settings.ProviderCacheDir}
	switch {
	case p.call.Engine.OpenTofu && p.call.Engine.AtLeast(1, 10):
	case settings.ProviderCache:
		// Otherwise a unit without a lock file downloads its providers again, over the copies that others are running.
		vars["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	default:
		return env, nil
	}
	if err := os.MkdirAll(settings.ProviderCacheDir, 0o755); err != nil {
		p.log().Warn("Running without a provider cache: " + err.Error())
		return env, nil
	}
	return env.With(vars), nil
}

// copyLockFile brings the lock file to the unit's directory, where it can be committed.
func (p *Prepared) copyLockFile() error {
	if p.layout.InPlace || !p.config.Terraform.CopyLockFile {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(p.layout.WorkDir, module.LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return module.KeepLockFile(p.home(), content)
}

// backendWaits reports whether init has to leave the backend out, because its settings may be unknown. That is an error
// for a command that needs values.
func (p *Prepared) backendWaits() (bool, error) {
	err := p.checkKnownForInit()
	unknown, waits := errors.AsType[*config.UnknownError](err)
	if p.job.Args.Is(engine.NeedsNoValues) && (err == nil || unknown.What == backendSetting) {
		return waits || len(p.config.Unknown) > 0, nil
	}
	return false, err
}

// backendSetting is what readByInit calls the settings of a terraform block.
const backendSetting = "a setting of its backend or encryption"

// checkKnownForInit refuses an init that reads an unknown input. The engine is not given those, so it would take the
// variable's default, and tie the directory to a backend that is not the unit's.
func (p *Prepared) checkKnownForInit() error {
	if len(p.inputs.Unknown) == 0 {
		return nil
	}
	tree, err := p.module()
	if err != nil {
		return nil // the engine says why
	}
	values, _ := module.ResolveVariables(tree.Written, p.variableSources()) // the engine reports a bad var file
	awaiting := maps.Clone(p.inputs.Unknown)
	maps.Copy(awaiting, values.Awaiting)
	blocks := slices.Concat(tree.Rendered.Blocks, tree.Rendered.Overrides)
	graph := module.NewGraph(blocks)
	for _, block := range blocks {
		what, reads := readByInit(block)
		for _, address := range graph.Needs(module.Subjects(reads)...) {
			name, isVariable := strings.CutPrefix(address, "var.")
			if input, unknown := awaiting[name]; isVariable && unknown {
				return &config.UnknownError{What: what, Range: block.DefRange, Awaited: value.AwaitedBy(input)}
			}
		}
	}
	return nil
}

// readByInit lists what init evaluates in a block, and names that for a message.
func readByInit(block *hcl.Block) (what string, reads []hcl.Traversal) {
	switch block.Type {
	case "terraform":
		return backendSetting, module.References(block.Body)
	case "variable": // Terraform may hand such a variable down to the source of any module
		if attr := module.Attribute(block.Body, "const"); attr != nil {
			if set, _ := attr.Expr.Value(nil); set.RawEquals(cty.True) {
				return "the const variable " + block.Labels[0], []hcl.Traversal{{hcl.TraverseRoot{Name: "var"}, hcl.TraverseAttr{Name: block.Labels[0]}}}
			}
		}
	case "module":
		for _, name := range []string{"source", "version"} {
			if attr := module.Attribute(block.Body, name); attr != nil {
				reads = append(reads, attr.Expr.Variables()...)
			}
		}
	}
	return "the source of " + module.BlockAddress(block), reads
}
