package unit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/backend"
	"furrow/internal/engine"
	"furrow/internal/initstamp"
	"furrow/internal/proc"
	"furrow/internal/source"
)

// initArgs adds what the unit's configuration gives every init.
func (s *Session) initArgs(args engine.Args) engine.Args {
	if state := s.Config.RemoteState; state != nil && state.Generate == nil {
		return args.WithFirst(backend.InitArgs(state.Backend, state.Config)...)
	}
	return args
}

// plainInit describes the init that furrow runs unasked.
func (s *Session) plainInit() initstamp.Init {
	init := initstamp.Init{
		Dir: s.Dir, Engine: s.Engine.Path, Env: s.Env.With(extraEnv(s.Config.Terraform, "init")),
		Args: s.initArgs(s.withExtraArguments(engine.ParseArgs([]string{"init"}))),
	}
	if module := s.loadModule(); module != nil {
		init.Needs = initstamp.Read(module, s.Engine.OpenTofu)
	}
	return init
}

// autoInit runs init if anything that it depends on has changed, or if force is set.
func (s *Session) autoInit(ctx context.Context, force bool) error {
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
	force = force || s.hooks("init", s.Dir, s.Env).Any() && exists(filepath.Join(s.Dir, source.InitRequiredFile))
	if s.Args.Command() == "version" || !force && init.Done() {
		return nil
	}
	if settings.Init.Disable {
		if !exists(dataDir(s.Dir, s.Env)) {
			s.Out.Log.Warn("The unit may need init, but auto-init is off")
		}
		return nil
	}
	shown := slices.Contains([]string{"plan", "apply", "destroy"}, s.Args.Command())
	args := init.Args
	if s.Args.Has("-no-color") {
		args = args.With("-no-color")
	}
	if s.job.Many || !shown || s.Args.TurnsOff("-input") {
		args = args.With("-input=false")
	}
	return s.runInit(ctx, init.Env, args, func(in *Session) error {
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
func (s *Session) quietInit(ctx context.Context, args engine.Args, shown bool) error {
	stdout, stderr := s.Out.Engine(s.Engine.Path, args.List())
	defer func() { _, _ = stdout.Close(), stderr.Close() }()
	var problems bytes.Buffer
	command := s.command(args)
	command.Stdin, command.Stderr = s.Out.Stdin, &problems
	if shown {
		aside := s.Out.Aside(s.Engine.Path, args.List())
		defer func() { _ = aside.Close() }()
		command.Stdout = aside
	}
	err := proc.Run(ctx, command)
	if !changedBackend(err) || args.Has("-reconfigure") {
		report := stderr
		if s.Rendered != nil {
			report = s.Rendered.Explain(stderr)
			defer func() { _ = report.Close() }()
		}
		_, _ = problems.WriteTo(report)
	}
	return err
}

func (s *Session) explicitInit(ctx context.Context) error {
	if err := s.render(ctx, nil); err != nil {
		return err
	}
	args := s.initArgs(s.Args)
	if err := s.runInit(ctx, s.Env, args, func(in *Session) error { return in.Run(ctx, args) }); err != nil {
		return err
	}
	if leavesOut(args, s.Env, "-get") {
		return s.plainInit().Forget()
	}
	return s.patch(ctx)
}

// leavesOut reports whether an init is told to skip one of its parts.
func leavesOut(args engine.Args, env proc.Env, part string) bool {
	all, _ := args.WithStanding(env)
	return all.TurnsOff(part)
}

// runInit surrounds a call of init with the backend's bootstrap, the hooks, the provider cache's lock and the record.
func (s *Session) runInit(ctx context.Context, env proc.Env, args engine.Args, call func(*Session) error) error {
	noBackend := leavesOut(args, env, "-backend")
	if !noBackend {
		if err := s.bootstrap(ctx); err != nil {
			return err
		}
	}
	around := s.hooks("init", s.Dir, env)
	if around.Any() || s.plainInit().Needs.Providers != "" {
		var err error
		if env, err = s.withProviderCache(ctx, env); err != nil {
			return err
		}
		around = s.hooks("init", s.Dir, env)
	}
	err := around.Around(ctx, func() error {
		if around.AnyBefore() {
			s.module = nil
		}
		init := s.plainInit()
		if err := init.Forget(); err != nil {
			return err
		}
		in := s.In(s.Dir)
		in.Env = env
		if err := in.withCacheLock(ctx, init.Needs, args, func() error { return call(in) }); err != nil {
			return fmt.Errorf("init: %w", err)
		}
		_ = os.Remove(filepath.Join(s.Dir, source.InitRequiredFile))
		init.NoBackend = noBackend
		return errors.Join(s.copyLockFile(), init.Record())
	})
	if around.Any() {
		s.module = nil
	}
	return err
}

var asksForInit = regexp.MustCompile(`Error: (\x1b\[[0-9;]*m)*(Backend initialization required|Inconsistent dependency lock file|` +
	`Required plugins are not installed|Missing required provider|Module not installed|Module source has changed|` +
	`Module version requirements have changed|Unreadable module directory|` +
	`\S+: (there is no package for|the cached package for))`)

// withInit repeats a call that the engine refused for want of init. That catches what no file shows, such as a provider
// that only the state needs, or a cached provider that was deleted, or that another unit's init was just replacing.
func (s *Session) withInit(ctx context.Context, call func() error) error {
	err := call()
	exit, failed := errors.AsType[*proc.ExitError](err)
	if !failed || s.noRetry || s.runner.settings.Init.Disable || ctx.Err() != nil || !asksForInit.MatchString(exit.Stderr) {
		return err
	}
	s.noRetry = true
	s.Out.Log.Info("The engine asks for init. Running it, and trying again.")
	if err := s.lock.acquire(ctx); err != nil {
		return err
	}
	if err := s.autoInit(ctx, true); err != nil {
		return err
	}
	if err := s.patch(ctx); err != nil {
		return err
	}
	return call()
}
