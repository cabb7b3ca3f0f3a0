// Package unit runs one unit, from its configuration to the engine's exit, and reads the state of others.
//
// A [Runner] evaluates a unit and prepares its working directory. The resulting [Prepared] holds the unit's lock, and
// plans, applies or runs any other command between the unit's hooks. Every apply and destroy passes through
// [Prepared.Apply].
package unit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/console"
	"furrow/internal/sys/memo"
	"furrow/internal/sys/telemetry"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/relay"
	"furrow/internal/tf/state"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// Runner runs the units of one invocation. It is safe for concurrent use.
type Runner struct {
	settings Settings
	services Services

	engines *engine.Finder
	plugins *workdir.PluginCache
	relay   *relay.Relay // nil if it is off
	syncer  *workdir.Syncer
	rules   *rules.Finder
	tally   *rules.Tally
	outputs memo.Map[string, *value.Lazy] // by the path of a unit's configuration
	planned preview.Decoded
	// borrowed has a lock for each -out that jobs which observe have written. Several units may name one file.
	borrowed memo.Map[string, *sync.Mutex]
}

// NewRunner returns a Runner that has read no outputs and asked no engine yet.
func NewRunner(settings Settings, services Services) *Runner {
	r := &Runner{
		settings: settings, services: services, syncer: workdir.NewSyncer(services.Fetcher),
		engines: &engine.Finder{VersionFiles: settings.VersionFiles}, plugins: &workdir.PluginCache{},
		rules: &rules.Finder{StartDir: settings.StartDir, Allowed: settings.Allow}, tally: &rules.Tally{Ledger: &rules.MemoryLedger{}},
	}
	if settings.RelayDir != "" {
		r.relay = relay.New(settings.RelayDir)
	}
	return r
}

// ShareTools has a Runner that has not been used yet know what another learns about engines and the provider cache.
func (r *Runner) ShareTools(other *Runner) {
	r.engines, r.plugins, r.relay = other.engines, other.plugins, other.relay
}

// ShareLedger has a Runner that has not been used yet count changes together with the other processes of its run.
func (r *Runner) ShareLedger(ledger rules.Ledger) { r.tally.Ledger = ledger }

// Job is one command on one unit.
type Job struct {
	Unit *config.Unit
	Args engine.Args // as the user typed them
	Out  *console.Unit
	// Many says that other units run too.
	Many bool
	// Home is the unit's place in the user's checkout, if the unit lies in a worktree of another commit.
	Home string
	// Shows is the apply or destroy that the job's plans are to show, in a review. They get its variables too.
	Shows string

	Outputs config.Outputs // of its dependencies; nil for the applied ones
	Mocks   config.MockPolicy

	describes bool     // the job only says where the unit runs
	sequel    *sequel  // set if the job ends the plan of a unit that is deferred as a whole
	scratch   *Scratch // if set, the job runs there
	// observes says that the job only looks, for drift or a move. The unit's flags must not make it write anything.
	observes bool

	anyWorkspace bool // Locate need not tell which workspace the job takes
}

// Result is how a job went, beyond its error.
type Result struct {
	Changes bool // the engine answered -detailed-exitcode with 2
	Skipped bool // the configuration asked for no run
	// Retried and Ignored are the labels of the blocks in errors that came into play.
	Retried, Ignored string
	Deferred         []render.Deferred
	// Findings are what the rules found in a plan. Of an apply they are those that --allow let pass.
	Findings []rules.Finding
}

// Run runs any command in a unit.
func (r *Runner) Run(ctx context.Context, job Job) (Result, error) {
	switch {
	case job.Args.Is(engine.Applies):
		return r.Apply(ctx, job, nil)
	case job.Args.Command() == "plan":
		result, _, err := r.Plan(ctx, job, PlanOptions{Rules: true})
		return result, err
	case state.CanPrint(job.Args):
		if done, err := r.printOutputs(ctx, job); done {
			return Result{}, err
		}
	}
	return r.run(ctx, job, false, func(ctx context.Context, p *Prepared) (Result, error) { return p.Run(ctx) })
}

// Apply applies or destroys a unit. With an approval, it does no more and no less than that shows.
func (r *Runner) Apply(ctx context.Context, job Job, approved *approval.Approval) (Result, error) {
	if approved != nil && approved.Progress == approval.Applied && !approved.HooksOpen {
		if err := r.CheckApproval(ctx, job, approved); err != nil {
			return Result{}, err
		}
		job.Out.Log.Info("This unit's plan has been applied already")
		return Result{}, nil
	}
	return r.run(ctx, job, approved != nil && approved.Destroy, func(ctx context.Context, p *Prepared) (Result, error) {
		return p.Apply(ctx, approved)
	})
}

// run evaluates the job's unit and calls work with it prepared, once for each try that its errors block allows.
// destroys says that the job destroys even if its arguments do not.
func (r *Runner) run(ctx context.Context, job Job, destroys bool, work func(context.Context, *Prepared) (Result, error)) (_ Result, err error) {
	ctx, end := telemetry.Span(ctx, "unit", "unit.dir", job.Unit.Dir, "command", job.Args.Command())
	defer func() { end(err) }()
	if !job.Args.Is(engine.ReadOnly) {
		defer r.outputs.Forget(job.Unit.Path)
	}
	if settings, err := job.Unit.Settings(ctx); err == nil && settings.Skip {
		job.Out.Log.Info("Skipping the unit, because it sets skip = true")
		return Result{Skipped: true}, nil
	}
	cfg, err := r.resolve(ctx, job)
	if err != nil && (destroys || r.Args(ctx, job).Destroys()) && r.destroyedAlready(ctx, job, err) {
		job.Out.Log.Info("Nothing to destroy: the unit's state is empty, and outputs that it depends on are gone")
		return Result{}, nil
	}
	if err != nil {
		return Result{}, &evaluationError{err}
	}
	return r.attempt(ctx, job, job.sequel.without(cfg), func(p *Prepared) (Result, error) { return work(ctx, p) })
}

// evaluationError is a failure in a unit's configuration, which comes before anything is prepared.
type evaluationError struct{ error }

func (e *evaluationError) Unwrap() error { return e.error }

// resolve evaluates a job's unit. Outside its inputs, only a plan and the commands that need no values allow unknowns.
func (r *Runner) resolve(ctx context.Context, job Job) (*config.Config, error) {
	needsNone := job.describes || job.Args.Is(engine.NeedsNoValues)
	if needsNone && job.Mocks == config.MocksWhenEmpty {
		job.Mocks = config.UnknownWhenEmpty
	}
	cfg, err := job.Unit.Resolve(ctx, r.outputsFor(job), job.Mocks)
	if _, unknown := errors.AsType[*config.UnknownError](err); !unknown || !needsNone && job.Args.Command() != "plan" {
		return cfg, err
	}
	partial, partialErr := job.Unit.ResolveKnown(ctx, r.outputsFor(job), job.Mocks)
	if partialErr != nil {
		return nil, err
	}
	if filled, ok := preview.FillSketches(partial); ok {
		return filled, nil
	}
	if needsNone && !slices.Contains(partial.Unknown, "terraform.source") {
		return knownPart(partial), nil
	}
	return nil, err
}

func (r *Runner) outputsFor(job Job) config.Outputs {
	if job.Outputs == nil {
		return retriedOutputs{r, job.Unit, r}
	}
	return retriedOutputs{r, job.Unit, job.Outputs}
}

// attempt prepares the unit anew for each try that its errors block allows, and calls work.
func (r *Runner) attempt(ctx context.Context, job Job, cfg *config.Config, work func(*Prepared) (Result, error)) (result Result, _ error) {
	base, err := r.newPrepared(ctx, job, cfg)
	if err != nil {
		return result, err
	}
	if err := base.hooks("terragrunt-read-config", base.env).After(ctx, nil); err != nil {
		return result, err
	}
	handling := cfg.Errors
	if r.settings.NoAutoRetry {
		handling.Retry = nil
	}
	outcome, err := withRetries(ctx, handling, job.Out.Log, func() (err error) {
		p := *base
		if p.env, err = r.services.Broker.Assume(ctx, base.env, cloud.Role(cfg.Role)); err != nil {
			return err
		}
		defer func() {
			if closing := p.close(); closing != nil {
				err = errors.Join(err, closing)
			}
		}()
		result = Result{}
		if err = p.open(ctx); err == nil {
			result, err = work(&p)
		}
		return p.explain(err)
	})
	result.Retried = outcome.Retried
	if rule := outcome.Ignored; rule != nil {
		result.Ignored, err = rule.Name, writeSignals(cfg.Dir, rule)
	}
	return result, err
}

// inspect calls work with the job's unit prepared, for a command of furrow's own.
func (r *Runner) inspect(ctx context.Context, job Job, work func(*Prepared) error) error {
	cfg, err := r.resolve(ctx, job)
	if err == nil {
		_, err = r.attempt(ctx, job, cfg, func(p *Prepared) (Result, error) { return Result{}, work(p) })
	}
	return err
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

// Info says where and how a unit runs.
type Info struct {
	Config  *config.Config
	Engine  string // its program
	WorkDir string
}

// Info fills a unit's working directory, and describes it.
func (r *Runner) Info(ctx context.Context, job Job) (info Info, _ error) {
	job.describes = true
	err := r.inspect(ctx, job, func(p *Prepared) error {
		info = Info{Config: p.config, Engine: p.call.Engine.Path, WorkDir: p.call.Dir}
		return nil
	})
	return info, err
}
