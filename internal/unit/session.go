package unit

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/hooks"
	"furrow/internal/console"
	"furrow/internal/engine"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/tfmodule"
	"furrow/render"
)

// Session is one try at a job.
type Session struct {
	Config *config.Config
	Engine engine.Engine
	Layout source.Layout
	Dir    string // where the engine runs
	Env    proc.Env
	Args   engine.Args // the user's, with the unit's extra_arguments
	Out    *console.Unit

	// Rendered is nil without templates.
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
	module  *tfmodule.Module
	noRetry bool // a call that the engine refuses for want of init is not repeated
}

func (r *Runner) newSession(ctx context.Context, job Job, cfg *config.Config, result *Result) (*Session, error) {
	env, err := r.services.Broker.Provided(ctx, cfg.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	s := &Session{Config: cfg, Dir: cfg.Dir, Env: env, Args: job.Args, Out: job.Out, Launch: proc.Run, runner: r, job: job, result: result}
	return s, s.chooseEngine(ctx)
}

// In returns the session as it would be in another directory, which is never initialized unasked.
func (s *Session) In(dir string) *Session {
	other := *s
	other.Dir, other.module, other.noRetry = dir, nil, true
	return &other
}

// Defer reports work that the job leaves for later.
func (s *Session) Defer(deferred ...render.Deferred) {
	s.result.Deferred = append(s.result.Deferred, deferred...)
}

// SkipAfterHooks says that the Step leaves no plan file, so that hooks which would read it must not run.
func (s *Session) SkipAfterHooks() { s.result.withheld = true }

// Run calls the engine and shows what it prints. An exit code of 2 under -detailed-exitcode is a success with changes.
func (s *Session) Run(ctx context.Context, args engine.Args) error {
	if err := s.checkCollisions(ctx, args); err != nil {
		return err
	}
	defer s.keepPlanPrivate(args)()
	err := s.withInit(ctx, func() error {
		stdout, stderr := s.Out.Engine(s.Engine.Path, args.List())
		defer func() { _, _ = stdout.Close(), stderr.Close() }()
		command := s.command(args)
		command.Stdin, command.Stdout, command.Stderr = s.Out.Stdin, stdout, stderr
		if s.Rendered != nil {
			explained := s.Rendered.Explain(stderr)
			defer func() { _ = explained.Close() }()
			command.Stderr = explained
		}
		if terminal, ok := s.Out.Stdin.(*os.File); ok && args.Command() == "console" && console.IsTerminal(terminal) && s.runner.services.Console.Width() > 0 {
			command.Stdout, command.Terminal = terminal, true // line editing needs the terminal itself
		}
		return s.Launch(ctx, command)
	})
	if proc.ExitCode(err) == 2 && ctx.Err() == nil && s.detailedExitCode(args) && !crashed(err) {
		s.result.Changes = true
		return nil
	}
	return err
}

// keepPlanPrivate makes sure that only its owner can read a plan that the engine is about to save, secrets and all. The
// returned function removes the file if the engine did not fill it.
func (s *Session) keepPlanPrivate(args engine.Args) (tidy func()) {
	all, _ := args.WithStanding(s.Env)
	names := all.Values("-out")
	if args.Command() != "plan" || len(names) == 0 || all.Has("-chdir") {
		return func() {}
	}
	path := tfmodule.Root{Dir: s.Dir}.Path(names[len(names)-1])
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil { // the engine reports a path that it cannot write
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			_ = os.Chmod(path, 0o600)
		}
		return func() {}
	}
	_ = file.Close()
	return func() {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path)
		}
	}
}

// Capture calls the engine and returns its standard output. Its standard error is in the message of a failure.
func (s *Session) Capture(ctx context.Context, args engine.Args) ([]byte, error) {
	var stdout bytes.Buffer
	err := s.withInit(ctx, func() error {
		stdout.Reset()
		command := s.command(args)
		command.Stdout = &stdout
		return s.Launch(ctx, command)
	})
	return stdout.Bytes(), err
}

func (s *Session) command(args engine.Args) proc.Command {
	s.Out.Log.Debug("Running " + s.Engine.Path + " " + strings.TrimSpace(args.Command()+" "+args.Subcommand()) + " in " + s.Dir)
	return proc.Command{Path: s.Engine.Path, Args: args.List(), Dir: s.Dir, Env: s.Env, Durable: true}
}

func (s *Session) detailedExitCode(args engine.Args) bool {
	all, _ := args.WithStanding(s.Env)
	return all.Has("-detailed-exitcode")
}

// crashed tells an exit code of 2 that the Go runtime gave from one that means changes.
func crashed(err error) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && strings.Contains(exit.Stderr, "\ngoroutine ")
}

func (s *Session) hooks(command, dir string, env proc.Env) hooks.User {
	return hooks.User{
		Unit: s.Config, Command: command, Engine: s.Engine.Path,
		Dir: dir, ProcessDir: s.runner.settings.ProcessDir, Out: s.Out,
		Env: env.With(map[string]string{hooks.RenderedVariable: "1"}),
	}
}

// loadModule returns what the engine would read, or nil if that does not parse: the engine then says why.
func (s *Session) loadModule() *tfmodule.Module {
	if s.module == nil {
		if module, diags := tfmodule.LoadRendered(s.Dir, s.Engine.OpenTofu); !diags.HasErrors() {
			s.module = module
		}
	}
	return s.module
}

// home is the directory whose files are the unit's own, and in which its cache lies.
func (s *Session) home() string { return s.runner.home(s.job.Unit) }

// dataDir is where the engine keeps what init leaves for a working directory.
func dataDir(dir string, env proc.Env) string {
	root := tfmodule.Root{Dir: dir, Env: env}
	return root.Path(root.DataDir())
}
