// Package unit runs one unit, from its configuration to the engine's exit, and reads the outputs of others.
package unit

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/console"
	"furrow/internal/creds"
	"furrow/internal/engine"
	"furrow/internal/memo"
	"furrow/internal/plugincache"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/telemetry"
	"furrow/internal/tfinput"
	"furrow/internal/unit/retry"
	"furrow/render"
)

// Settings are the choices of one invocation that hold for every unit.
type Settings struct {
	Engine       string   // --tf-path; absolute if it has a directory
	VersionFiles []string // --version-manager-file-name
	// TerragruntVersion is what terragrunt_version_constraint is checked against.
	TerragruntVersion string
	Legacy            bool // the 0.67 interface was used
	ProcessDir        string
	// ConfigFile is the --config of a single run. Wherever it lies, that unit's files and cache are those of StartDir.
	ConfigFile, StartDir string

	Source SourceSettings
	Init   InitSettings

	NoAutoRetry  bool
	InputsDebug  bool
	NoStateReads bool // ask the engine for all outputs
}

// SourceSettings say where modules come from and go to.
type SourceSettings struct {
	Overrides   source.Overrides
	DownloadDir string // absolute
	Update      bool
}

// InitSettings say how units are initialized.
type InitSettings struct {
	Disable bool // --no-auto-init

	Bootstrap, RequireBootstrap, NoBucketUpdate bool

	// ProviderCacheDir is used by OpenTofu 1.10 and later unless NoAutoProviderCache, and by any engine with ProviderCache.
	ProviderCacheDir                   string
	ProviderCache, NoAutoProviderCache bool
}

// Services are the outside things that units share.
type Services struct {
	Env      proc.Env
	Console  *console.Console
	Fetcher  *source.Fetcher
	Backends *backend.Client
	Broker   *creds.Broker
}

// Runner runs the units of one invocation. It is safe for concurrent use.
type Runner struct {
	settings Settings
	services Services

	engines *engine.Finder
	plugins *plugincache.Guard
	outputs memo.Map[string, cty.Value]
}

// NewRunner returns a Runner.
func NewRunner(settings Settings, services Services) *Runner {
	return &Runner{
		settings: settings, services: services,
		engines: &engine.Finder{VersionFiles: settings.VersionFiles}, plugins: &plugincache.Guard{},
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
type Step func(context.Context, *Session) error

// Result is how a job went, beyond its error.
type Result struct {
	Changes bool // the engine answered -detailed-exitcode with 2
	Skipped bool // the configuration asked for no run
	// Retried and Ignored are the labels of the blocks in errors that came into play.
	Retried, Ignored string
	Deferred         []render.Deferred
	Config           *config.Config // nil if it could not be evaluated

	withheld bool // see Session.SkipAfterHooks
}

// Run runs an engine command.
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
	return r.attempt(ctx, job, cfg, func(s *Session) error {
		if done, err := s.printOutputs(ctx); done {
			return err
		}
		return s.prepared(ctx, func() error { return s.runCommand(ctx) })
	})
}

// Prepare calls use when the unit's working directory holds its source and generated files, and its inputs are set.
// Nothing is rendered or initialized.
func (r *Runner) Prepare(ctx context.Context, job Job, use func(*Session) error) error {
	cfg, err := r.resolve(ctx, job)
	if err != nil {
		return err
	}
	_, err = r.attempt(ctx, job, cfg, func(s *Session) error {
		return s.prepared(ctx, func() error { return use(s) })
	})
	return err
}

// Exec runs a program with the unit's inputs: in the unit's directory, or in its initialized working directory.
func (r *Runner) Exec(ctx context.Context, job Job, argv []string, inWorkDir bool) error {
	job.Args = engine.ParseArgs([]string{"exec"})
	return r.Prepare(ctx, job, func(s *Session) error {
		command := proc.Command{
			Path: argv[0], Args: argv[1:], Dir: s.home(),
			Stdin: s.Out.Stdin, Stdout: s.Out.Stdout, Stderr: s.Out.Stderr, Durable: true,
		}
		if inWorkDir {
			command.Dir = s.Dir
			if err := s.Render(ctx, nil); err != nil {
				return err
			}
		}
		return s.hooks("exec", s.Dir, s.Env).Around(ctx, func() error {
			if !inWorkDir { // it may be a shell or a tunnel, and stay for hours
				s.letOthersIn()
			}
			command.Env = s.Env
			return proc.Run(ctx, command)
		})
	})
}

func (r *Runner) resolve(ctx context.Context, job Job) (*config.Config, error) {
	if job.Outputs == nil {
		return job.Unit.Resolve(ctx, r, job.Mocks)
	}
	return job.Unit.Resolve(ctx, job.Outputs, job.Mocks)
}

// attempt calls work with a new session for each try that the unit's errors block allows.
func (r *Runner) attempt(ctx context.Context, job Job, cfg *config.Config, work func(*Session) error) (Result, error) {
	result := &Result{Config: cfg}
	base, err := r.newSession(ctx, job, cfg, result)
	if err != nil {
		return *result, err
	}
	if err := base.hooks("terragrunt-read-config", cfg.Dir, base.Env).After(ctx); err != nil {
		return *result, err
	}
	rules := cfg.Errors
	if r.settings.NoAutoRetry {
		rules.Retry = nil
	}
	outcome, err := retry.Do(ctx, rules, job.Out.Log, func() error {
		*result = Result{Config: cfg}
		s := *base
		if s.Env, err = r.services.Broker.Assume(ctx, base.Env, creds.Role(cfg.Role)); err != nil {
			return err
		}
		return work(&s)
	})
	result.Retried = outcome.Retried
	if rule := outcome.Ignored; rule != nil {
		result.Ignored = rule.Name
		if len(rule.Signals) > 0 {
			if err = tfinput.WriteFile(filepath.Join(cfg.Dir, "error-signals.json"), rule.Signals); err != nil {
				err = fmt.Errorf("ignore %q: %w", rule.Name, err)
			}
		}
	}
	return *result, err
}

func mayChangeState(args engine.Args) bool {
	switch args.Command() {
	case "plan", "output", "show", "validate", "graph", "providers", "fmt", "version":
		return false
	}
	return true
}
