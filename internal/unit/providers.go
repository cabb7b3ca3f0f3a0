package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/engine"
	"furrow/internal/initstamp"
	"furrow/internal/plugincache"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
)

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

// withCacheLock calls init when the provider cache, if it uses one, is safe to use.
func (s *Session) withCacheLock(ctx context.Context, needs initstamp.Needs, args engine.Args, init func() error) error {
	cache := s.Env["TF_PLUGIN_CACHE_DIR"]
	if cache == "" || needs.Providers == "" {
		return init()
	}
	all, _ := args.WithStanding(s.Env)
	return s.runner.plugins.Do(ctx, plugincache.Request{
		Cache: tfmodule.Root{Dir: s.Dir}.Path(cache), LockFile: filepath.Join(s.Dir, initstamp.LockFile), Upgrade: all.Has("-upgrade"),
		Needs: fmt.Sprintf("%q %v %q %q %q", s.Engine.Path, s.Engine.Version, s.Env["TF_CLI_CONFIG_FILE"],
			all.Only("-upgrade", "-lockfile", "-plugin-dir", "-get").List(), needs.Providers),
	}, init)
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
	return initstamp.KeepLockFile(s.home(), content)
}
