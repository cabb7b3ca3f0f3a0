package unit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// withProviderCache points the engine at the machine's provider cache, unless the user has chosen one.
func (s *Prepared) withProviderCache(ctx context.Context, env proc.Env) (proc.Env, error) {
	settings := s.runner.settings.Init
	if settings.ProviderCacheDir == "" || !settings.ProviderCache && (settings.NoAutoProviderCache || env[workdir.PluginCacheVariable] != "") {
		return env, nil
	}
	if err := s.identify(ctx); err != nil {
		return nil, err
	}
	vars := map[string]string{workdir.PluginCacheVariable: settings.ProviderCacheDir}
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

// copyLockFile brings the lock file to the unit's directory, where it can be committed.
func (s *Prepared) copyLockFile() error {
	if s.Layout.InPlace || !s.Config.Terraform.CopyLockFile {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(s.Layout.WorkDir, module.LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return module.KeepLockFile(s.home(), content)
}
