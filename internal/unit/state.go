package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
)

// A stateReader reads states without preparing a unit: directly where it can, and otherwise through the engine, in an
// empty module that has only the backend.
type stateReader struct {
	runner *Runner
	engine engine.Engine
	remote *config.RemoteState // for its encryption; may be nil
	// near is a folder below the unit, in which the engine runs so that version managers choose it as for the unit.
	near string
	// outputsOnly says that the file may lack all but its outputs, and needs to be readable.
	outputsOnly bool
}

// read returns state.None where there is no state.
func (s stateReader) read(ctx context.Context, l state.Location) (*state.File, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	if file, done, err := s.readDirectly(ctx, l); done {
		return file, err
	}
	return s.askEngine(ctx, l)
}

// readDirectly reads a state without the engine. done is false if only the engine can read it.
func (s stateReader) readDirectly(ctx context.Context, l state.Location) (_ *state.File, done bool, _ error) {
	if l.Kind() == state.Local && s.runner.checkReach(l) != nil {
		return nil, true, s.runner.checkReach(l)
	}
	if s.outputsOnly && s.runner.settings.NoStateReads {
		return nil, false, nil
	}
	if s.mayUseAnotherServer(ctx, l) {
		return nil, false, nil
	}
	file, err := s.runner.services.Backends.ReadState(ctx, l)
	switch {
	case errors.Is(err, backend.ErrUseEngine), err == nil && file.Opaque() && s.outputsOnly:
		return nil, false, nil
	case err != nil && engine.IsWrapper(s.engine.Path): // it may supply credentials or settings
		return nil, false, nil
	case errors.Is(err, backend.ErrNoState):
		return state.None(), true, nil
	}
	return file, true, err
}

// mayUseAnotherServer reports whether the engine may be a Terraform before 1.6 that ignores an endpoint which furrow would use.
func (s stateReader) mayUseAnotherServer(ctx context.Context, l state.Location) bool {
	if !backend.NeedsNewEngine(l) || s.engine.OpenTofu {
		return false
	}
	dir := l.Dir
	for !files.IsDir(dir) && filepath.Dir(dir) != dir { // the working directory may not have been made yet
		dir = filepath.Dir(dir)
	}
	found, err := s.runner.engines.Find(ctx, s.engine.Path, dir, l.Env)
	return err != nil || !found.AtLeast(1, 6)
}

// askEngine costs one init and one more call.
func (s stateReader) askEngine(ctx context.Context, l state.Location) (*state.File, error) {
	vault := &files.Vault{Parent: s.near}
	defer func() { _ = vault.Close() }()
	call, err := s.initModule(ctx, l, vault)
	if err != nil {
		return nil, err
	}
	return s.decode(call.With(s.question()).Output(ctx))
}

// initModule initializes a module that has only the backend, and returns a call in its directory.
func (s stateReader) initModule(ctx context.Context, l state.Location, vault *files.Vault) (call engine.Invocation, _ error) {
	env := l.Env.With(map[string]string{"TF_DATA_DIR": ".terraform", "TF_WORKSPACE": l.Workspace})
	settings := maps.Clone(l.Config)
	if l.Kind() == state.Local {
		l.Backend, settings, env["TF_WORKSPACE"] = "local", map[string]cty.Value{"path": cty.StringVal(l.Address())}, ""
	}
	if env["TF_WORKSPACE"] == state.DefaultWorkspace {
		env["TF_WORKSPACE"] = ""
	}
	text, err := backend.File(l.Backend, settings, cmp.Or(s.remote, &config.RemoteState{}).Encryption)
	if err != nil {
		return call, err
	}
	dir, err := vault.DirWith("module/backend.tf", text)
	if err != nil {
		return call, err
	}
	call = engine.Invocation{Engine: s.engine, Dir: dir, Env: env}
	_, err = call.Own("init", "-input=false", "-no-color").Output(ctx)
	return call, err
}

// question is the command with which the engine prints what the reader needs.
func (s stateReader) question() engine.Args {
	if s.outputsOnly {
		return engine.ParseArgs([]string{"output", "-json"})
	}
	return engine.ParseArgs([]string{"state", "pull"})
}

func (s stateReader) decode(stdout []byte, err error) (*state.File, error) {
	file := state.None()
	switch {
	case err != nil:
		return nil, err
	case s.outputsOnly:
		file.Outputs, err = state.ParseOutputs(stdout)
	case slices.Contains(stdout, '{'):
		if stdout, err = engine.JSON(stdout); err == nil {
			file, err = state.Parse(stdout)
		}
	}
	return file, err
}

// readState reads the state that a call in the initialized directory uses. An encrypted one may be opaque.
func (p *Prepared) readState(ctx context.Context, call engine.Invocation) (*state.File, error) {
	reader := stateReader{runner: p.runner, engine: call.Engine}
	if file, done, err := reader.readDirectly(ctx, p.locate(call)); done && err == nil {
		return file, nil
	}
	return reader.decode(p.output(ctx, call.With(reader.question())))
}

// Outputs returns a unit's applied outputs. They are read once, and again after this Runner has changed the unit.
func (r *Runner) Outputs(ctx context.Context, target *config.Unit) (*value.Lazy, error) {
	return r.outputs.Do(target.Path, func() (*value.Lazy, error) {
		job := Job{Unit: target, Args: engine.ParseArgs([]string{"output", "-json"}), Many: true}
		file, err := r.readState(ctx, job, true)
		if err != nil {
			return nil, fmt.Errorf("reading the outputs of %s: %w", target.Dir, err)
		}
		return file.Outputs.Lazy(), nil
	})
}

// readState reads the state that a job would use, in the cheapest way that is exact: by remote_state alone if that is
// enough, and otherwise in the unit's working directory.
func (r *Runner) readState(ctx context.Context, job Job, outputsOnly bool) (*state.File, error) {
	if err := r.checkNotMoving(job.Unit.Dir); err != nil {
		return nil, err
	}
	if r.settings.CreatesNoState && r.wouldCreateState(ctx, job) {
		return state.None(), nil
	}
	if u, err := r.readDeclared(ctx, job); err == nil { // or else evaluating the whole unit gives the answer, or the error
		if file, done, err := u.readDeclaredState(ctx, outputsOnly); done {
			return file, err
		}
	}
	if job.Out == nil {
		job.Out = r.services.Console.Unit(job.Unit.Dir)
		defer job.Out.Close()
		job.Out.Stdout = io.Discard // what a dependency's hooks print there was meant for a program, and may hold its outputs
	}
	var file *state.File
	err := r.onState(ctx, job, func(p *Prepared) (err error) {
		file, err = p.readOwnState(ctx, outputsOnly)
		return err
	})
	return file, err
}

// readDeclaredState reads the state that remote_state names. done is false if that block is not enough to find it.
func (u *unprepared) readDeclaredState(ctx context.Context, outputsOnly bool) (_ *state.File, done bool, _ error) {
	l, exact := u.locateDeclared()
	if l.Kind() == state.Unknown || backend.HasRelativePaths(l) || !exact && l.Kind() == state.Local && !filepath.IsAbs(l.Setting("path")) {
		return nil, false, nil
	}
	reader, err := u.reader(ctx, &l, outputsOnly)
	if err != nil {
		return nil, true, err
	}
	file, done, err := reader.readDirectly(ctx, l)
	if errors.Is(err, backend.ErrNoBucket) && u.runner.settings.Init.Bootstrap {
		if err := u.runner.bootstrap(ctx, reader.remote, engine.Invocation{Dir: l.Dir, Env: l.Env}, u.runner.services.Console.Confirm); err != nil {
			return nil, true, err
		}
		file, done, err = reader.readDirectly(ctx, l)
	}
	if !done {
		if reader.engine, err = u.runner.chooseEngine(ctx, u.config.Path, u.config.Settings, l.Env); err != nil {
			return nil, true, err
		}
		if file, err = reader.askEngine(ctx, l); err != nil { // the module, or a hook of init, may supply what is missing
			u.runner.services.Console.Log.Debug("The remote_state of " + u.config.Dir + " is not enough to read its state")
			return nil, ctx.Err() != nil, err
		}
	}
	// The module's own backend block may hold further settings, which lead to another place.
	return file, err != nil || exact || !file.IsEmpty() || u.isAt(ctx, l), err
}

// isAt reports whether the unit's code leads to a location too. It reads no outputs to tell.
func (u *unprepared) isAt(ctx context.Context, l state.Location) bool {
	job := u.job
	job.Outputs = nil
	return u.runner.Locate(ctx, job).Address() == l.Address()
}

// reader returns a reader for the unit's state, and gives its location the unit's role.
func (u *unprepared) reader(ctx context.Context, l *state.Location, outputsOnly bool) (_ stateReader, err error) {
	l.Env, err = u.runner.services.Broker.Assume(ctx, u.init.Env, cloud.Role(u.config.Role))
	near := files.From(u.spec.UnitDir, cmp.Or(u.spec.DownloadDir, ".terragrunt-cache"))
	return stateReader{runner: u.runner, engine: u.call.Engine, remote: u.config.RemoteState, near: near, outputsOnly: outputsOnly}, err
}

// onState calls work with a unit prepared only to reach its state. No skip, exclude or ignore block holds for that.
func (r *Runner) onState(ctx context.Context, job Job, work func(*Prepared) error) error {
	resolved, err := job.Unit.Resolve(ctx, r, config.UnknownWhenEmpty)
	if err != nil {
		return &evaluationError{err}
	}
	cfg := *resolved
	cfg.Errors.Ignore = nil
	if cfg.RemoteState != nil && !cfg.RemoteState.DisableDependencyOptimization || job.Args.Is(engine.Plans) { // then Terragrunt runs none of them
		tf := &cfg.Terraform
		tf.BeforeHooks, tf.AfterHooks, tf.ErrorHooks = onlyOfInit(tf.BeforeHooks), onlyOfInit(tf.AfterHooks), onlyOfInit(tf.ErrorHooks)
	}
	_, err = r.attempt(ctx, job, &cfg, func(p *Prepared) (Result, error) { return Result{}, work(p) })
	return err
}

// onlyOfInit returns hooks that apply to no command but init and init-from-module.
func onlyOfInit(all []config.Hook) (kept []config.Hook) {
	for _, hook := range all {
		hook.Commands = slices.DeleteFunc(slices.Clone(hook.Commands), func(command string) bool { return command != "init" && command != "init-from-module" })
		kept = append(kept, hook)
	}
	return kept
}

// readOwnState reads the state in a filled working directory, and initializes that only if it has to.
func (p *Prepared) readOwnState(ctx context.Context, outputsOnly bool) (file *state.File, err error) {
	if p.config.Skip && !hasCode(p.call.Dir) { // as in Terragrunt 0.67, where such a file only holds settings for others
		return state.None(), nil
	}
	if err := p.checkModule(); err != nil {
		return nil, err
	}
	reader := stateReader{runner: p.runner, engine: p.call.Engine, outputsOnly: outputsOnly}
	init, initErr := p.plainInit()
	// A hook may select a workspace or write the backend.
	if tree, err := p.module(); err == nil && initErr == nil && !p.hasHooks("init") && !p.hasHooks(p.job.Args.Command()) {
		evidence := state.Evidence{Call: p.call, Init: init.Call.Args}
		evidence.Declare(tree.Written.Backend())
		if file, done, err := reader.readDirectly(ctx, state.Locate(evidence)); done {
			return file, err
		}
	}
	if !outputsOnly {
		p.call.Args = reader.question()
	}
	err = p.withHooks(ctx, func() (err error) {
		file, err = reader.decode(p.output(ctx, p.call))
		return err
	})
	return file, err
}

// printOutputs answers "output -json" and "output -raw" from the state, where that gives just what the engine would.
func (r *Runner) printOutputs(ctx context.Context, job Job) (done bool, _ error) {
	cfg, err := r.resolve(ctx, job)
	if err != nil || cfg.Skip || cfg.Exclude.Applies("output") ||
		slices.ContainsFunc([]string{"output", "init", "terragrunt-read-config"}, func(command string) bool { return hasHooks(cfg.Terraform, command) }) {
		return false, nil
	}
	u, err := r.newUnprepared(ctx, job, cfg)
	if err != nil || !state.CanPrint(u.call.Args) {
		return false, nil
	}
	l, exact := u.locateDeclared()
	if backend.HasRelativePaths(l) || !exact && l.Kind() == state.Local && !filepath.IsAbs(l.Setting("path")) {
		return false, nil
	}
	reader, err := u.reader(ctx, &l, true)
	if _, engineErr := r.chooseEngine(ctx, cfg.Path, cfg.Settings, l.Env); err != nil || engineErr != nil {
		return false, nil
	}
	file, done, err := reader.readDirectly(ctx, l)
	if !done || err != nil {
		return false, nil // the engine has its own words for a state that cannot be read
	}
	text, ok := file.Outputs.Print(u.call.Args)
	if ok {
		_, err = job.Out.Stdout.Write(text)
	}
	return ok, err
}

// destroyedAlready reports whether a unit that cannot be evaluated manages nothing, and lacks only the outputs of
// dependencies, as when a destroy has removed some or all of those.
func (r *Runner) destroyedAlready(ctx context.Context, job Job, cause error) bool {
	outline, invalid := job.Unit.Validate(ctx)
	if invalid == nil && maySelectWorkspace(job.Unit, outline.Terraform, job.Args.Command()) {
		return false
	}
	if _, missing := errors.AsType[*config.NoOutputsError](cause); invalid != nil && !missing || r.Args(ctx, job).Has("-state") {
		return false
	}
	job.Args, job.Outputs = job.Args.Only(), r
	file, err := r.readState(ctx, job, false)
	if _, unevaluated := errors.AsType[*evaluationError](err); unevaluated {
		file, err = r.readLocated(ctx, job)
	}
	return err == nil && !file.HasResources()
}

// readLocated reads the state of a unit that cannot be evaluated far enough to prepare it.
func (r *Runner) readLocated(ctx context.Context, job Job) (*state.File, error) {
	l := r.Locate(ctx, job)
	if err := l.Err(); err != nil {
		return nil, err
	}
	u, err := r.readDeclared(ctx, job)
	if err != nil {
		return nil, err
	}
	return u.readAt(ctx, l)
}

// readAt reads the unit's state at a known location.
func (u *unprepared) readAt(ctx context.Context, l state.Location) (*state.File, error) {
	reader, err := u.reader(ctx, &l, false)
	if err != nil {
		return nil, err
	}
	if reader.engine, err = u.runner.chooseEngine(ctx, u.config.Path, u.config.Settings, l.Env); err != nil {
		return nil, err
	}
	return reader.read(ctx, l)
}
