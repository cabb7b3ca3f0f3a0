// Package unit runs one unit, from its configuration to the engine's exit, and reads the outputs of others.
package unit

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/console"
	"furrow/internal/sys/memo"
	"furrow/internal/sys/telemetry"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// Runner runs the units of one invocation. It is safe for concurrent use.
type Runner struct {
	settings Settings
	services Services

	engines *engine.Finder
	plugins *workdir.PluginCache
	syncer  *workdir.Syncer
	outputs memo.Map[string, cty.Value] // by the path of a unit's configuration
}

// NewRunner returns a Runner that has read no outputs and asked no engine yet.
func NewRunner(settings Settings, services Services) *Runner {
	return &Runner{
		settings: settings, services: services, syncer: workdir.NewSyncer(services.Fetcher),
		engines: &engine.Finder{VersionFiles: settings.VersionFiles}, plugins: &workdir.PluginCache{},
	}
}

// ShareTools has a Runner that has not been used yet know what another learns about engines and the provider cache.
func (r *Runner) ShareTools(other *Runner) { r.engines, r.plugins = other.engines, other.plugins }

// Job is one command on one unit.
type Job struct {
	Unit *config.Unit
	Args engine.Args
	Out  *console.Unit
	// Many says that other units run too.
	Many bool

	Outputs config.Outputs // nil: the applied ones
	Mocks   config.MockPolicy
	Step    Step // nil: Session.Execute
}

// Step stands where the engine call stands: after render, init and the before hooks, and inside retries.
type Step func(context.Context, *Prepared) error

// Result is how a job went, beyond its error.
type Result struct {
	Changes bool // the engine answered -detailed-exitcode with 2
	Skipped bool // the configuration asked for no run
	// Retried and Ignored are the labels of the blocks in errors that came into play.
	Retried, Ignored string
	Deferred         []render.Deferred
	Config           *config.Config // nil if it could not be evaluated

	skipAfterHooks bool // see Session.SkipAfterHooks
}

// Run evaluates the job's unit, prepares its working directory, and runs the command between the unit's hooks.
func (r *Runner) Run(ctx context.Context, job Job) (_ Result, err error) {
	ctx, end := telemetry.Span(ctx, "unit", "unit.dir", job.Unit.Dir, "command", job.Args.Command())
	defer func() { end(err) }()
	if mayChangeState(job.Args) {
		defer r.outputs.Forget(job.Unit.Path)
	}
	settings, err := job.Unit.Settings(ctx)
	if err == nil && settings.Skip {
		job.Out.Log.Info("Skipping the unit, because it sets skip = true")
		return Result{Skipped: true}, nil
	}
	cfg, err := r.resolve(ctx, job)
	if err != nil && job.Args.Destroys() && r.destroyedAlready(ctx, job, err) {
		job.Out.Log.Info("Nothing to destroy: the unit's state is empty, and outputs that it depends on are gone")
		return Result{}, nil
	}
	if err != nil {
		return Result{}, err
	}
	return r.attempt(ctx, job, cfg, func(s *Prepared) error {
		if done, err := s.printOutputs(ctx); done {
			return err
		}
		return s.prepared(ctx, func() error { return s.runCommand(ctx) })
	})
}

// Prepare calls use when the unit's working directory holds its source and generated files, and its inputs are set.
// Nothing is rendered or initialized.
func (r *Runner) Prepare(ctx context.Context, job Job, use func(*Prepared) error) error {
	cfg, err := r.resolve(ctx, job)
	if err != nil {
		return err
	}
	_, err = r.attempt(ctx, job, cfg, func(s *Prepared) error {
		return s.prepared(ctx, func() error { return use(s) })
	})
	return err
}

func (r *Runner) resolve(ctx context.Context, job Job) (*config.Config, error) {
	if job.Outputs == nil {
		job.Outputs = r
	}
	return job.Unit.Resolve(ctx, job.Outputs, job.Mocks)
}

// attempt calls work with a new session for each try that the unit's errors block allows.
func (r *Runner) attempt(ctx context.Context, job Job, cfg *config.Config, work func(*Prepared) error) (Result, error) {
	result := &Result{Config: cfg}
	base, err := r.newSession(ctx, job, cfg, result)
	if err != nil {
		return *result, err
	}
	if err := base.hooks("terragrunt-read-config").After(ctx, nil); err != nil {
		return *result, err
	}
	rules := cfg.Errors
	if r.settings.NoAutoRetry {
		rules.Retry = nil
	}
	outcome, err := withRetries(ctx, rules, job.Out.Log, func() (err error) {
		*result = Result{Config: cfg}
		s := *base
		if s.Env, err = r.services.Broker.Assume(ctx, base.Env, cloud.Role(cfg.Role)); err != nil {
			return err
		}
		return work(&s)
	})
	result.Retried = outcome.Retried
	if rule := outcome.Ignored; rule != nil {
		result.Ignored, err = rule.Name, writeSignals(cfg.Dir, rule)
	}
	return *result, err
}

func writeSignals(unitDir string, rule *config.Ignore) error {
	if len(rule.Signals) == 0 {
		return nil
	}
	if err := workdir.WriteVarFile(filepath.Join(unitDir, "error-signals.json"), rule.Signals); err != nil {
		return fmt.Errorf("ignore %q: %w", rule.Name, err)
	}
	return nil
}

func mayChangeState(args engine.Args) bool {
	switch args.Command() {
	case "plan", "output", "show", "validate", "graph", "providers", "fmt", "version":
		return false
	}
	return true
}
