package unit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/atomicfile"
	"furrow/internal/backend"
	"furrow/internal/engine"
	"furrow/internal/initstamp"
	"furrow/internal/plugincache"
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
	settings := s.runner.settings
	if !settings.Legacy {
		if err := s.bootstrap(ctx); err != nil {
			return err
		}
	}
	init := s.plainInit()
	force = force || exists(filepath.Join(s.Dir, source.InitRequiredFile))
	if s.Args.Command() == "version" || !force && init.Done() {
		return nil
	}
	if settings.Init.Disable {
		if !exists(s.dataDir()) {
			s.Out.Log.Warn("The unit may need init, but auto-init is off")
		}
		return nil
	}
	shown := slices.Contains([]string{"plan", "apply", "destroy"}, s.Args.Command())
	args := init.Args
	if s.Args.Has("-no-color") {
		args = args.With("-no-color")
	}
	if s.job.Many || !shown || slices.Contains(s.Args.Values("-input"), "false") {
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
	if isPartial(args) {
		return s.plainInit().Forget()
	}
	return s.patch(ctx)
}

func isPartial(args engine.Args) bool {
	return slices.Contains(slices.Concat(args.Values("-backend"), args.Values("-get")), "false") || args.Has("-help") || args.Has("-h")
}

// runInit surrounds a call of init with the backend's bootstrap, the hooks, the provider cache's lock and the record.
func (s *Session) runInit(ctx context.Context, env proc.Env, args engine.Args, call func(*Session) error) error {
	if !isPartial(args) {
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
	s.initialized = true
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
		var err error
		if cache := env["TF_PLUGIN_CACHE_DIR"]; cache == "" || init.Needs.Providers == "" {
			err = call(in)
		} else {
			err = s.runner.plugins.Do(ctx, plugincache.Request{
				Cache: cache, LockFile: filepath.Join(s.Dir, initstamp.LockFile), Needs: init.Needs.Providers, Upgrade: args.Has("-upgrade"),
			}, func() error { return call(in) })
		}
		if err != nil {
			return fmt.Errorf("init: %w", err)
		}
		_ = os.Remove(filepath.Join(s.Dir, source.InitRequiredFile))
		return errors.Join(s.copyLockFile(), init.Record())
	})
	if around.Any() {
		s.module = nil
	}
	return err
}

// withProviderCache points the engine at the machine's provider cache, unless the user has chosen one.
func (s *Session) withProviderCache(ctx context.Context, env proc.Env) (proc.Env, error) {
	settings := s.runner.settings.Init
	if settings.ProviderCacheDir == "" || !settings.ProviderCache && (settings.NoAutoProviderCache || env["TF_PLUGIN_CACHE_DIR"] != "") {
		return env, nil
	}
	if err := s.Identify(ctx); err != nil {
		return nil, err
	}
	vars := map[string]string{"TF_PLUGIN_CACHE_DIR": settings.ProviderCacheDir}
	switch {
	case s.Engine.OpenTofu && s.Engine.AtLeast(1, 10):
	case settings.ProviderCache:
		// Otherwise a unit without a lock file downloads its providers again, over the copies that others are running.
		vars["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	default:
		return env, nil
	}
	if err := os.MkdirAll(settings.ProviderCacheDir, 0o755); err != nil {
		s.Out.Log.Warn("Running without a provider cache: " + err.Error())
		return env, nil
	}
	return env.With(vars), nil
}

var asksForInit = regexp.MustCompile(`Error: (\x1b\[[0-9;]*m)*(Backend initialization required|Inconsistent dependency lock file|` +
	`Required plugins are not installed|Missing required provider|Module not installed|Module source has changed|` +
	`Module version requirements have changed|Unreadable module directory)`)

// withInit repeats a call that the engine refused for want of init. That catches what no file shows, such as a provider
// that only the state needs, or a cache that was deleted.
func (s *Session) withInit(ctx context.Context, call func() error) error {
	err := call()
	exit, failed := errors.AsType[*proc.ExitError](err)
	if !failed || s.initialized || s.runner.settings.Init.Disable || ctx.Err() != nil || !asksForInit.MatchString(exit.Stderr) {
		return err
	}
	s.Out.Log.Info("The engine asks for init. Running it, and trying again.")
	if err := s.autoInit(ctx, true); err != nil {
		return err
	}
	if err := s.patch(ctx); err != nil {
		return err
	}
	return call()
}

// copyLockFile brings the lock file to the unit's directory, where it can be committed.
func (s *Session) copyLockFile() error {
	if s.Layout.InPlace || !s.Config.Terraform.CopyLockFile {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(s.Layout.WorkDir, initstamp.LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	target := filepath.Join(s.Config.Dir, initstamp.LockFile)
	if shared, err := filepath.EvalSymlinks(target); err == nil { // units often link to one lock file
		target = shared
	}
	_, err = atomicfile.Update(target, content, 0o644)
	return err
}
