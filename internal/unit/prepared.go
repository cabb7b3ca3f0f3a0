package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/hooks"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/workdir"
)

// Prepared is a unit whose working directory holds its source and generated files, during one try at a job. It holds
// the unit's lock.
type Prepared struct {
	runner *Runner
	job    Job
	config *config.Config
	env    proc.Env // with the unit's credentials, and without its inputs
	lock   unitLock
	layout workdir.Synced
	bare   *BareModule // set in place of a unit for a module that someone else initializes

	// call is the engine call that the directory is kept ready for, and inputs is how the unit's inputs reach it.
	call   engine.Invocation
	inputs *workdir.Inputs

	rendered *hooks.Rendered // nil without templates, and before the first render
	files    *module.Cache
	tree     *module.Tree // nil when the directory has to be read again

	stored renderState
	// borrowedOut is the unit's -out while a job that observes may write it.
	borrowedOut string

	installed     bool // init has run since the latest render
	initialized   bool // init has run in this try, or was not needed
	planSeen      bool // the user has approved all that the unit's plans may show
	reinitialized bool // init has run because the engine asked for it
}

func (r *Runner) newPrepared(ctx context.Context, job Job, cfg *config.Config) (*Prepared, error) {
	cfg, err := job.scratch.adapt(cfg)
	if err != nil {
		return nil, err
	}
	env, err := r.services.Broker.Provided(ctx, cfg.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	chosen, err := r.chooseEngine(ctx, cfg.Path, cfg.Settings, env)
	return &Prepared{
		runner: r, job: job, config: cfg, env: env, call: engine.Invocation{Engine: chosen, Dir: cfg.Dir}, files: &module.Cache{},
	}, err
}

// open takes the lock, fills the working directory and sets the inputs. close must follow, even after an error.
func (p *Prepared) open(ctx context.Context) (err error) {
	p.lock = newUnitLock(p.home(), p.env)
	if err := p.holdLock(ctx); err != nil {
		return err
	}
	if err := p.fill(ctx); err != nil {
		return err
	}
	return p.setCommand(ctx, p.job.Args)
}

func (p *Prepared) close() error {
	defer p.lock.release()
	err := p.layout.Release()
	if p.inputs == nil || !p.lock.owned() { // the run that has the lock needs the files, and removes them
		return err
	}
	return errors.Join(err, workdir.RemoveInputs(p.call.Dir))
}

// explain adds a remedy to a failure of the engine that furrow knows more about.
func (p *Prepared) explain(err error) error {
	if errors.Is(err, engine.ErrNoBucket) && p.config.RemoteState != nil {
		return fmt.Errorf("%w\nThe state's bucket does not exist: check its name, or create it with `furrow backend bootstrap` or --backend-bootstrap", err)
	}
	if errors.Is(err, engine.ErrDamagedRecord) {
		_, damage := state.ReadRecord(p.root().DataPath("."))
		return errors.Join(err, damage)
	}
	return err
}

func (p *Prepared) log() *slog.Logger { return p.job.Out.Log }

// home is the directory whose files are the unit's own, and in which its cache lies.
func (p *Prepared) home() string { return p.runner.home(p.job.Unit) }

func (p *Prepared) root() module.Root {
	return module.Root{Dir: p.call.Dir, Env: p.call.Env, OpenTofu: p.call.Engine.OpenTofu, Cache: p.files}
}

// argumentPath returns the file that the engine takes a path among the call's arguments for.
func (p *Prepared) argumentPath(path string) string {
	if dirs := p.call.Args.Values("-chdir"); len(dirs) > 0 {
		return files.From(p.root().Path(dirs[0]), path)
	}
	return p.root().Path(path)
}

// module returns the module as it is on disk now.
func (p *Prepared) module() (_ *module.Tree, err error) {
	if p.tree == nil {
		p.tree, err = p.root().Tree()
	}
	return p.tree, err
}

// fill puts the source, the unit's files and the generated files into the working directory.
func (p *Prepared) fill(ctx context.Context) error {
	env := p.env.With(extraEnv(p.config.Terraform, p.job.Args.Command()))
	spec, err := p.runner.sourceSpec(p.job, p.config, env)
	if err == nil {
		spec, err = p.job.scratch.place(spec)
	}
	if err != nil {
		return err
	}
	spec.OpenTofu = p.call.Engine.OpenTofu
	blocks, err := generateBlocks(p.config)
	if err != nil {
		return err
	}
	if p.layout.Layout, err = workdir.Locate(spec); err != nil {
		return err
	}
	if err := p.generated().Prune(blocks); err != nil {
		return err
	}
	if err := p.sync(ctx, spec); err != nil {
		return err
	}
	// Hooks that run only now and then may have put a signed file there for good.
	if !p.layout.InPlace && !p.hasHooks("init") && !p.hasHooks("init-from-module") {
		if err := p.generated().Sweep(blocks, p.layout.Copied); err != nil {
			return err
		}
	}
	if err := p.generated().Write(blocks); err != nil {
		return fmt.Errorf("%s: %w", p.config.Path, err)
	}
	for _, path := range p.generated().Outdated(blocks) {
		p.log().Warn(path + ` no longer matches its generate block, and stays because if_exists or if_disabled is "skip". ` +
			"Delete it to get what a new checkout would.")
	}
	return nil
}

// sync copies the source, between the hooks of init-from-module, and then the unit's own files.
func (p *Prepared) sync(ctx context.Context, spec workdir.Spec) error {
	update, err := p.runner.syncer.Start(ctx, spec, p.log())
	if err == nil && update.NeedsSource {
		user := p.hooks("init-from-module", p.env)
		user.Dir = p.home()
		err = around(ctx, user, func() error { return update.CopySource(ctx) })
	}
	if err != nil {
		return err
	}
	p.layout, err = update.Finish(ctx)
	p.call.Dir = p.layout.WorkDir
	return err
}

func (p *Prepared) generated() workdir.Generated {
	return workdir.Generated{Path: p.layout.WorkDir, Copy: !p.layout.InPlace}
}

// generateBlocks are the unit's generate blocks, followed by that of remote_state.
func generateBlocks(cfg *config.Config) ([]config.Generate, error) {
	remote := cfg.RemoteState
	if remote == nil || remote.Generate == nil {
		return cfg.Generate, nil
	}
	contents, err := backend.File(remote.Backend, remote.Config, remote.Encryption)
	if err != nil {
		return nil, fmt.Errorf("%s: remote_state: %w", cfg.Path, err)
	}
	block := *remote.Generate
	block.Name, block.Contents = "remote_state", string(contents)
	return append(slices.Clone(cfg.Generate), block), nil
}

// setCommand makes the call for a command line, with the unit's extra_arguments and inputs.
func (p *Prepared) setCommand(ctx context.Context, commandLine engine.Args) (err error) {
	if p.call, err = p.runner.invokeFor(p.job, p.call.Engine, p.call.Dir, p.env, p.config.Terraform, commandLine); err != nil {
		return err
	}
	p.call.Route, p.inputs = p.route(), nil
	return p.setInputs(ctx)
}

// setInputs hands the inputs to the module as it is now. It may be called again when hooks have run.
func (p *Prepared) setInputs(ctx context.Context) error {
	env := maps.Clone(p.call.Env)
	if p.inputs != nil {
		maps.DeleteFunc(env, func(name, _ string) bool { _, isInput := p.inputs.Env[name]; return isInput })
	}
	if templates, _ := module.TemplateNames(p.call.Dir); len(templates) > 0 { // a program's name does not prove which engine it is
		if err := p.identifyEngine(ctx); err != nil {
			return err
		}
	}
	var variables map[string]*module.Variable // a module that does not parse has none, and the engine says why
	if written, diags := p.root().Load("."); !diags.HasErrors() {
		variables = written.Variables
	}
	inputs, err := workdir.EncodeInputs(p.config.Inputs, variables, env, p.runner.settings.Legacy)
	if err != nil {
		return fmt.Errorf("%s: %w", p.config.Path, err)
	}
	p.inputs, p.call.Env = inputs, env.With(inputs.Env)
	if p.runner.settings.InputsDebug {
		if err := p.writeDebugInputs(variables); err != nil {
			return err
		}
	}
	return inputs.Write(p.call.Dir)
}

// writeDebugInputs saves the known inputs that the module declares, so that the engine can be run by hand.
func (p *Prepared) writeDebugInputs(variables map[string]*module.Variable) error {
	declared := map[string]cty.Value{}
	for name, input := range p.inputs.Effective {
		if variables[name] != nil && input.IsWhollyKnown() {
			declared[name] = value.Plain(input)
		}
	}
	return workdir.WriteVarFile(filepath.Join(p.config.Dir, "terragrunt-debug.tfvars.json"), declared)
}

// variableSources is all that gives the call's variables their values, besides the files in the directory.
func (p *Prepared) variableSources() module.VariableSources {
	return module.VariableSources{Env: p.call.Env, Args: p.call.Args, Inputs: p.certainInputs(), Secrets: secretVariables(p.config)}
}

// certainInputs are the inputs as far as the module and its templates may rely on them.
func (p *Prepared) certainInputs() map[string]cty.Value {
	if len(p.inputs.Unknown) > 0 {
		if tree, err := p.module(); err == nil { // or else whoever reads the module reports that
			return preview.WithCertainNames(tree, p.inputs.Effective)
		}
	}
	return p.inputs.Effective
}

// checkModule refuses a working directory in which the engine would not use the unit's state, or has nothing to read.
func (p *Prepared) checkModule() error {
	if p.bare != nil {
		return nil
	}
	if !hasCode(p.call.Dir) {
		return fmt.Errorf("%s: the unit has no Terraform files: set terraform.source, or add a .tf file", p.config.Path)
	}
	remote := p.config.RemoteState
	if remote == nil || remote.Generate != nil && remote.Generate.IfExists != "skip" || p.awaitsRender() { // a template may hold the block
		return nil
	}
	tree, err := p.module()
	if err != nil {
		return nil // the engine says why
	}
	if declared := tree.Rendered.Backend(); declared != nil && (declared.Type == remote.Backend || remote.Generate != nil) {
		return nil
	}
	return fmt.Errorf("%s: remote_state would have no effect, because the module has no `backend %q {}` block: "+
		"add one to its terraform block, or have remote_state.generate write one", p.config.Path, remote.Backend)
}

// hasCode reports whether there is a Terraform file or template at any depth below dir.
func hasCode(dir string) bool {
	found := false
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".terra") && entry.Name() != filepath.Base(dir):
			return filepath.SkipDir
		case !entry.IsDir() && (module.IsConfig(entry.Name(), true) || module.IsTemplate(entry.Name())):
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}
