package unit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

// locate says where a call in the working directory finds its state, once auto-init has had its turn.
func (p *Prepared) locate(call engine.Invocation) state.Location {
	l := state.LastUsed(call)
	if tree, err := p.module(); err == nil && l.Backend == "" && tree.Rendered.Backend() != nil { // no init has saved the backend
		init, _ := p.plainInit() // the arguments have parsed before
		evidence := state.Evidence{Call: call, Init: init.Call.Args}
		evidence.Declare(tree.Rendered.Backend())
		return state.Locate(evidence)
	}
	return l
}

// checkReach refuses, on a worker, a state that may be a file there. The client has refused those that it could tell.
func (r *Runner) checkReach(l state.Location) error {
	if !r.settings.OnWorker || l.Kind() == state.Remote {
		return nil
	}
	return forbidden{cmp.Or(l.Err(), errors.New("workers cannot share local state, which this unit has: "+
		"move it to a backend that all workers reach, or run without --temporal"))}
}

// unprepared is what can be told of a job without touching its working directory, or running a hook or the engine.
type unprepared struct {
	runner *Runner
	job    Job
	config *config.Config // as much of it as has been evaluated
	spec   workdir.Spec
	// call has the directory that holds the unit's local state and selected workspace. Its environment has the unit's
	// own credentials, but not its role.
	call, init engine.Invocation
}

// Locate says where the job's command finds its state, without preparing the unit. It fetches the unit's source only if
// remote_state does not tell, and reads the outputs of dependencies only if the job has Outputs.
func (r *Runner) Locate(ctx context.Context, job Job) state.Location {
	if u, err := r.readDeclared(ctx, job); err == nil {
		if l, exact := u.locateDeclared(); exact {
			return l
		}
	}
	cfg, err := job.Unit.Validate(ctx)
	if job.Outputs != nil && (err != nil || len(cfg.Unknown) > 0) {
		if known, knownErr := job.Unit.ResolveKnown(ctx, job.Outputs, config.UnknownWhenEmpty); knownErr == nil {
			cfg, err = known, nil
		}
	}
	if err != nil {
		return state.Location{Why: "the unit cannot be evaluated: " + err.Error()}
	}
	u, err := r.newUnprepared(ctx, job, cfg)
	if err != nil {
		return state.Location{Why: err.Error()}
	}
	code, err := u.readSource(ctx)
	return u.locateIn(ctx, code, err)
}

// readDeclared evaluates only remote_state and what decides the workspace: no inputs, hooks or dependencies.
func (r *Runner) readDeclared(ctx context.Context, job Job) (*unprepared, error) {
	cfg := &config.Config{Path: job.Unit.Path, Dir: job.Unit.Dir}
	var errs [4]error
	cfg.RemoteState, errs[0] = job.Unit.RemoteState(ctx)
	cfg.Settings, errs[1] = job.Unit.Settings(ctx)
	cfg.Terraform.Source, errs[2] = job.Unit.Source(ctx)
	cfg.Terraform.ExtraArguments, errs[3] = job.Unit.ExtraArguments(ctx, job.Args.Command(), "init")
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return r.newUnprepared(ctx, job, cfg)
}

func (r *Runner) newUnprepared(ctx context.Context, job Job, cfg *config.Config) (*unprepared, error) {
	env, err := r.services.Broker.Provided(ctx, cfg.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	u := &unprepared{runner: r, job: job, config: cfg}
	if u.spec, err = r.sourceSpec(job, cfg, env.With(extraEnv(cfg.Terraform, job.Args.Command()))); err != nil {
		return nil, err
	}
	layout, err := workdir.Locate(u.spec)
	if err != nil {
		return nil, err
	}
	dir, err := layout.StateDir()
	if err != nil {
		return nil, err
	}
	assumed := engine.Assumed(cmp.Or(r.settings.Engine, cfg.TerraformBinary))
	if u.call, err = r.invokeFor(job, assumed, dir, env, cfg.Terraform, job.Args); err != nil {
		return nil, err
	}
	u.init, err = r.invoke(assumed, dir, u.call.Env, cfg.Terraform, engine.ParseArgs([]string{"init"}))
	u.init.Args = initArgs(u.init.Args, cfg.RemoteState)
	return u, err
}

// locateDeclared goes by remote_state alone, as Terragrunt does to read outputs. exact is false if the module may add to
// that, or if there is no remote_state.
func (u *unprepared) locateDeclared() (l state.Location, exact bool) {
	remote, e := u.config.RemoteState, state.Evidence{Call: u.call, Init: u.init.Args}
	switch {
	case remote == nil:
		e.Doubt = "it has no remote_state"
	case remote.DisableDependencyOptimization:
		e.Doubt = "it sets disable_dependency_optimization"
	case remote.Generate != nil && remote.Generate.IfExists == "skip", u.hasBackendOverride():
		e.Doubt = "its module may have another backend than remote_state"
	case remote.Generate != nil:
		e.Declared = state.Backend{Type: remote.Backend, Config: backend.EngineSettings(remote.Backend, remote.Config)}
	default:
		e.Declared.Type = remote.Backend // init is given the settings
	}
	return state.Locate(e), e.Doubt == "" && remote.Generate != nil
}

// hasBackendOverride reports whether an override file of the unit, or of its local source, has a backend.
func (u *unprepared) hasBackendOverride() bool {
	generated := u.config.RemoteState.Generate
	for _, dir := range []string{u.spec.UnitDir, source.LocalDir(u.spec.Source, u.spec.UnitDir)} {
		names, _ := module.ConfigNames(dir, true) // a run reports that
		for _, name := range names {
			if !module.IsOverride(name) || generated != nil && name == filepath.Base(generated.Path) {
				continue
			}
			text, _ := module.Read(filepath.Join(dir, name))
			if file, diags := module.Parse(name, text); diags.HasErrors() || module.BackendIn(file.Body) != nil {
				return true
			}
		}
	}
	return false
}

// locateIn goes by the unit's code, which readSource returned with readErr.
func (u *unprepared) locateIn(ctx context.Context, code *unitSource, readErr error) state.Location {
	e := state.Evidence{Call: u.call, Init: u.init.Args}
	_, extraErr := u.job.Unit.ExtraArguments(ctx, u.job.Args.Command(), "init")
	switch {
	case slices.Contains(u.config.Unknown, "remote_state") || slices.Contains(u.config.Unknown, "terraform") && extraErr != nil:
		e.Doubt = "its remote_state or extra_arguments wait for the outputs of a dependency"
	case readErr != nil:
		e.Doubt = "its module cannot be read: " + readErr.Error()
	case code.backendUnknown:
		e.Doubt = "a generate block that may hold its backend waits for the outputs of a dependency"
	case !u.job.anyWorkspace && u.call.Env["TF_WORKSPACE"] == "" && maySelectWorkspace(u.job.Unit, u.config.Terraform, "init", u.job.Args.Command()):
		e.Doubt = "a hook may select its workspace"
	default:
		e.Declare(code.whole.Backend())
	}
	return state.Locate(e)
}

// maySelectWorkspace reports whether a hook of one of the commands names workspaces in its own command line. The folders
// above the unit do not count, since CI servers and editors often have one of that name.
func maySelectWorkspace(u *config.Unit, tf config.Terraform, commands ...string) bool {
	above := u.Dir
	for strings.Contains(filepath.Dir(above), "workspace") && !strings.Contains(filepath.Base(above), "workspace") {
		above = filepath.Dir(above)
	}
	return slices.ContainsFunc(slices.Concat(tf.BeforeHooks, tf.AfterHooks), func(hook config.Hook) bool {
		line := strings.ReplaceAll(filepath.ToSlash(strings.Join(hook.Execute, " ")), filepath.ToSlash(above), "")
		return slices.ContainsFunc(commands, hook.Applies) && strings.Contains(line, "workspace")
	})
}

// unitSource is a unit's root module, read where it comes from and not in the working directory, which hooks may edit.
type unitSource struct {
	dirs     []string // the unit's folder, and then that of its source
	revision string   // of a source that is downloaded
	// written has the files of those folders, and whole adds the generated files, as far as they are known.
	written, whole *module.Module
	// overlay is what the unit's folder lacks of whole, and of the var files beside it.
	overlay        map[string][]byte
	code           config.Code
	backendUnknown bool
}

// readSource fetches the unit's source, and reads its root module.
func (u *unprepared) readSource(ctx context.Context) (_ *unitSource, err error) {
	if slices.Contains(u.config.Unknown, "terraform.source") {
		return nil, errors.New("terraform.source waits for the outputs of a dependency")
	}
	s := &unitSource{dirs: []string{u.spec.UnitDir}}
	if s.code, err = u.job.Unit.Code(ctx); err != nil {
		return nil, err
	}
	if s.overlay, err = withoutFurrowsFiles(u.spec.UnitDir, u.config, s.code); err != nil {
		return nil, err
	}
	if err := u.addSource(ctx, s); err != nil {
		return nil, err
	}
	root := module.Root{Dir: u.spec.UnitDir, OpenTofu: u.call.Engine.OpenTofu, Cache: &module.Cache{}}
	written, diags := root.LoadOver(".", s.overlay)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	if err := s.addGenerated(u.config, written); err != nil {
		return nil, err
	}
	whole, diags := root.LoadOver(".", s.overlay)
	s.written, s.whole = written, whole
	return s, syntax.Err(diags)
}

// withoutFurrowsFiles is an overlay that hides what was generated and rendered in a unit that runs in its own folder.
func withoutFurrowsFiles(dir string, cfg *config.Config, code config.Code) (map[string][]byte, error) {
	ledger, err := workdir.OpenLedger(dir)
	if err != nil {
		return nil, err
	}
	overlay := ledger.Pristine()
	for _, path := range (workdir.Generated{Path: dir}).Written() {
		overlay[path] = nil
	}
	for _, block := range cfg.Generate {
		if !block.Disable && block.IfExists != "skip" {
			overlay[code.Generate[block.Name].Path] = nil
		}
	}
	if remote := cfg.RemoteState; remote != nil && remote.Generate != nil && remote.Generate.IfExists != "skip" {
		overlay[remote.Generate.Path] = nil
	}
	return overlay, nil
}

// addSource adds the files of the source that the unit's folder does not replace.
func (u *unprepared) addSource(ctx context.Context, s *unitSource) error {
	if u.spec.Source == "" {
		return nil
	}
	address, err := source.ParseAddress(u.spec.Source, u.spec.UnitDir)
	if err != nil {
		return err
	}
	fetched, err := u.runner.services.Fetcher.FetchRoot(ctx, source.Request{
		Address: address, Dir: u.spec.UnitDir, Env: u.spec.Env, OpenTofu: u.call.Engine.OpenTofu, Update: u.spec.Update,
	})
	if err != nil {
		return err
	}
	dir := filepath.Join(fetched.Dir, address.Subdir())
	s.dirs, s.revision = append(s.dirs, dir), fetched.Revision
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		_, hidden := s.overlay[name]
		if !entry.IsDir() && !hidden && (module.IsConfig(name, true) || module.IsTemplate(name) || module.IsVarFile(name)) &&
			!module.IsRenderedFile(path) && !files.Exists(filepath.Join(u.spec.UnitDir, name)) {
			content, diags := module.Read(path)
			s.overlay[name], err = content, errors.Join(err, syntax.Err(diags))
		}
	}
	return err
}

// addGenerated adds the generated files of the root module to the overlay. In one that waits for outputs, a placeholder
// stands for those.
func (s *unitSource) addGenerated(cfg *config.Config, written *module.Module) error {
	blocks, err := generateBlocks(cfg)
	if slices.Contains(cfg.Unknown, "remote_state") {
		blocks, err = cfg.Generate, nil
	}
	s.backendUnknown = slices.Contains(cfg.Unknown, "generate") && len(cfg.Generate) == 0
	added := map[string][]byte{}
	for _, block := range blocks {
		name := filepath.Clean(cmp.Or(block.Path, "unknown.tf"))
		isCode := module.IsConfig(name, true) || module.IsTemplate(name)
		if block.Disable || name != filepath.Base(name) || block.IfExists == "skip" && written.File(name) != nil {
			continue
		}
		text := []byte(cmp.Or(block.Contents, s.code.Generate[block.Name].Contents))
		if block.Contents != "" {
			added[name] = text
		} else if file, diags := module.Parse(name, text); isCode && !diags.HasErrors() && module.BackendIn(file.Body) == nil {
			added[name] = text
		} else if isCode {
			s.backendUnknown = s.backendUnknown || cfg.RemoteState == nil || module.IsOverride(name)
		} else if strings.HasSuffix(name, ".tfvars") {
			added[name] = []byte{}
		} else if strings.HasSuffix(name, ".tfvars.json") {
			added[name] = []byte("{}")
		}
	}
	maps.Copy(s.overlay, added)
	return err
}
