package unit

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/hooks"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// Prepared is one try at a job.
type Prepared struct {
	Config *config.Config
	Engine engine.Engine
	Layout workdir.Synced
	Dir    string // where the engine runs
	Env    proc.Env
	Args   engine.Args // the user's, with the unit's extra_arguments
	Out    *console.Unit

	// Rendered is nil without templates, and before the first render.
	Rendered *hooks.Rendered
	// Inputs are the inputs that the environment does not override, with their marks.
	Inputs map[string]cty.Value
	// Unknown are those of them that have unknown parts. The engine is not given these.
	Unknown map[string]cty.Value

	// Launch starts the engine for Run and Capture, but not for auto-init. A Step may wrap it.
	Launch func(context.Context, proc.Command) error

	runner *Runner
	job    Job
	result *Result
	lock   unitLock

	exported map[string]string // the variables of Env that carry inputs

	// module is what the engine would read in Dir; nil when that has to be loaded again.
	module  *module.Module
	noRetry bool // a call that the engine refuses for want of init is not repeated
}

func (r *Runner) newSession(ctx context.Context, job Job, cfg *config.Config, result *Result) (*Prepared, error) {
	env, err := r.services.Broker.Provided(ctx, cfg.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	s := &Prepared{Config: cfg, Dir: cfg.Dir, Env: env, Args: job.Args, Out: job.Out, Launch: proc.Run, runner: r, job: job, result: result}
	return s, s.chooseEngine(ctx)
}

// SkipAfterHooks says that the Step leaves no plan file, so that hooks which would read it must not run.
func (s *Prepared) SkipAfterHooks() { s.result.skipAfterHooks = true }

// loadModule returns what the engine would read, or nil if that does not parse: the engine then says why.
func (s *Prepared) loadModule() *module.Module {
	if s.module == nil {
		if module, diags := module.LoadRendered(s.Dir, s.Engine.OpenTofu); !diags.HasErrors() {
			s.module = module
		}
	}
	return s.module
}

func (s *Prepared) root() module.Root {
	return module.Root{Dir: s.Dir, Env: s.Env, OpenTofu: s.Engine.OpenTofu}
}

// withStanding adds the arguments that the engine takes from the environment. It is the engine that reports any that
// do not parse.
func (s *Prepared) withStanding(args engine.Args) engine.Args {
	all, _ := args.WithStanding(s.Env)
	return all
}

// home is the directory whose files are the unit's own, and in which its cache lies.
func (s *Prepared) home() string { return s.runner.home(s.job.Unit) }
