package unit

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

// initArgs adds what the unit's configuration gives every init.
func (s *Prepared) initArgs(args engine.Args) engine.Args {
	if state := s.Config.RemoteState; state != nil && state.Generate == nil {
		return args.WithFirst(backend.InitArgs(state.Backend, state.Config)...)
	}
	return args
}

// plainInit describes the init that furrow runs unasked. That reads all local child modules.
func (s *Prepared) plainInit() workdir.Init {
	init := workdir.Init{Root: s.root(), Engine: s.Engine, Args: s.initArgs(s.withExtraArguments(engine.ParseArgs([]string{"init"})))}
	init.Root.Env = s.Env.With(extraEnv(s.Config.Terraform, "init"))
	if module := s.loadModule(); module != nil {
		init.Needs = workdir.ReadNeeds(module)
	}
	return init
}

// autoInit runs init if anything that it depends on has changed, or if force is set.
func (s *Prepared) autoInit(ctx context.Context, force bool) error {
	if err := s.checkKnownForInit(); err != nil {
		return err
	}
	settings := s.runner.settings
	if !settings.Legacy {
		if err := s.bootstrap(ctx); err != nil {
			return err
		}
	}
	init := s.plainInit()
	init.NoBackend = slices.Contains([]string{"validate", "test", "fmt", "get"}, s.Args.Command())
	// The source was copied again, over whatever the hooks of init had done to it.
	force = force || s.hasHooks("init") && files.Exists(filepath.Join(s.Dir, workdir.InitRequiredFile))
	if s.Args.Command() == "version" || !force && init.Done() {
		return nil
	}
	if settings.Init.Disable {
		if !hasDataDir(s.Dir, s.Env) {
			s.Out.Log.Warn("The unit may need init, but auto-init is off")
		}
		return nil
	}
	return s.initUnasked(ctx, init)
}

// initUnasked runs init, and follows a change of the backend's settings where that is safe.
func (s *Prepared) initUnasked(ctx context.Context, init workdir.Init) error {
	shown := slices.Contains([]string{"plan", "apply", "destroy"}, s.Args.Command())
	args := init.Args
	if s.Args.Has("-no-color") {
		args = args.With("-no-color")
	}
	if s.job.Many || !shown || s.Args.TurnsOff("-input") {
		args = args.With("-input=false")
	}
	// A program may be reading standard output, so the hooks of init print beside it.
	if out := s.Out; (!shown || s.withStanding(s.Args).Has("-json")) && out.Stdout != io.Discard {
		aside := *out
		aside.Stdout = out.Stderr
		s.Out = &aside
		defer func() { s.Out = out }()
	}
	return s.runInit(ctx, init, args, init.Root.Env, func(in *Prepared) error {
		err := in.quietInit(ctx, args, shown)
		if changedBackend(err) {
			if err := s.checkBackendChange(ctx); err != nil {
				return err
			}
			err = in.quietInit(ctx, args.With("-reconfigure"), shown)
		}
		return err
	})
}

// quietInit keeps init's text off standard output, which belongs to the user's command.
func (s *Prepared) quietInit(ctx context.Context, args engine.Args, shown bool) error {
	_, stderr, flush := s.engineStreams(args)
	defer flush()
	var problems bytes.Buffer
	command := s.command(args)
	command.Stdin, command.Stderr = s.Out.Stdin, &problems
	if shown {
		aside := s.Out.Aside(s.Engine.Path, args.List())
		defer func() { _ = aside.Close() }()
		command.Stdout = aside
	}
	err := proc.Run(ctx, command)
	if !changedBackend(err) || args.Has("-reconfigure") { // or else the caller deals with it
		_, _ = problems.WriteTo(stderr)
	}
	return err
}

// explicitInit runs the init that the user asked for.
func (s *Prepared) explicitInit(ctx context.Context) error {
	if err := s.render(ctx, nil); err != nil {
		return err
	}
	init, args := s.plainInit(), s.initArgs(s.Args)
	if err := s.runInit(ctx, init, args, s.Env, func(in *Prepared) error { return in.Run(ctx, args) }); err != nil {
		return err
	}
	if s.withStanding(args).TurnsOff("-get") {
		return init.Forget()
	}
	return s.patch()
}

// runInit surrounds a call of init, which has args and env, with the backend's bootstrap, the hooks and the provider
// cache. The session that start is given has the environment for the call.
func (s *Prepared) runInit(ctx context.Context, init workdir.Init, args engine.Args, env proc.Env, start func(*Prepared) error) (err error) {
	all, _ := args.WithStanding(env)
	if init.NoBackend = all.TurnsOff("-backend"); !init.NoBackend {
		if err := s.bootstrap(ctx); err != nil {
			return err
		}
	}
	if s.renderIsPartial() {
		init.HoldPins(s.Args)
	}
	if s.hasHooks("init") {
		defer func() { s.module = nil }()
	}
	if s.hasHooks("init") || init.Downloads() {
		if env, err = s.withProviderCache(ctx, env); err != nil {
			return err
		}
		init.Engine = s.Engine // its version may be known now
	}
	user := s.hooks("init")
	user.Env = env
	return around(ctx, user, func() error {
		if anyApplies(s.Config.Terraform.BeforeHooks, "init") {
			s.module = nil
			changed := s.plainInit()
			init.Args, init.Needs = changed.Args, changed.Needs
		}
		in := *s
		in.Env, in.noRetry = env, true
		if err := init.Run(ctx, s.runner.plugins, workdir.InitCall{Args: args, Env: env, Start: func() error { return start(&in) }}); err != nil {
			return s.suggestBootstrap(err)
		}
		_ = os.Remove(filepath.Join(s.Dir, workdir.InitRequiredFile))
		return s.copyLockFile()
	})
}

var asksForInit = regexp.MustCompile(`Error: (\x1b\[[0-9;]*m)*(Backend initialization required|Inconsistent dependency lock file|` +
	`Required plugins are not installed|Missing required provider|Module not installed|Module source has changed|` +
	`Module version requirements have changed|Unreadable module directory|` +
	`\S+: (there is no package for|the cached package for))`)

// withInit repeats a call that the engine refused for want of init. That catches what no file shows, such as a provider
// that only the state needs, or a cached provider that was deleted, or that another unit's init was just replacing.
func (s *Prepared) withInit(ctx context.Context, call func() error) error {
	err := call()
	if s.noRetry || s.runner.settings.Init.Disable || ctx.Err() != nil || !asksForInit.MatchString(proc.Stderr(err)) {
		return err
	}
	s.noRetry = true
	s.Out.Log.Info("The engine asks for init. Running it, and trying again.")
	if err := s.holdLock(ctx); err != nil {
		return err
	}
	if err := s.autoInit(ctx, true); err != nil {
		return err
	}
	if err := s.patch(); err != nil {
		return err
	}
	return call()
}
