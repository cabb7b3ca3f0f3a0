package workdir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/sys/cliconfig"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// This file lets many engines share one provider cache. An engine installs a provider again, over the cached
// copy, unless its lock file has that copy's checksum, and engines that do so side by side fail. So an init that may write
// to the cache runs alone.

// PluginCacheVariable names the environment variable that gives the engine its provider cache.
const PluginCacheVariable = "TF_PLUGIN_CACHE_DIR"

// PluginCacheDir returns the provider cache that an engine would use: that of the variable, or of its CLI configuration.
func PluginCacheDir(env proc.Env, openTofu bool) string {
	if dir := env[PluginCacheVariable]; dir != "" {
		return dir
	}
	config, _ := cliconfig.Load(env, openTofu) // the engine reports a configuration that cannot be read
	return config.PluginCacheDir
}

// PluginCache orders the inits of one run, and through a file lock those of other runs. Its zero value is ready to use.
type PluginCache struct {
	// turn keeps a stream of readers from starving a writer, and lets each init see what the last one chose.
	turn sync.Mutex
	// chosen holds, the lock file that each init which ran alone has left, by what that init needed.
	chosen map[string][]byte
}

// CacheRequest is an init that uses a cache.
type CacheRequest struct {
	Cache   string       // the cache's directory
	Dir     string       // the root module
	Needs   string       // equal for inits that would choose the same providers, given the same lock file
	Upgrade bool         // it chooses versions anew, whatever the lock file says
	Log     *slog.Logger // may be nil
}

func (r CacheRequest) lockFile() string { return filepath.Join(r.Dir, module.LockFile) }

// Do runs init when it is safe. Of equal requests only the first runs alone. The others are given the lock file that it
// left, which they would write themselves, so that they only link to the cache.
func (g *PluginCache) Do(ctx context.Context, r CacheRequest, init func() error) error {
	if err := os.MkdirAll(r.Cache, 0o755); err != nil {
		return fmt.Errorf("creating the provider cache: %w", err)
	}
	own, _ := os.ReadFile(r.lockFile())
	key := fmt.Sprintf("%q %q %q", r.Cache, r.Needs, own)

	g.turn.Lock()
	if chosen := g.chosen[key]; chosen != nil || !r.Upgrade && CacheHolds(r.Cache, r.Dir) {
		g.turn.Unlock()
		err := r.locked(ctx, (*flock.Flock).TryRLockContext, func() error { return r.withLockFile(chosen, own, init) })
		if !mayPassAlone(err, chosen != nil) || ctx.Err() != nil {
			return err
		}
		g.turn.Lock()
	}
	defer g.turn.Unlock()
	if err := r.locked(ctx, (*flock.Flock).TryLockContext, init); err != nil {
		return err
	}
	if g.chosen == nil {
		g.chosen = map[string][]byte{}
	}
	if left, err := os.ReadFile(r.lockFile()); err == nil {
		g.chosen[key] = left
	}
	return nil
}

type acquirer func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (r CacheRequest) locked(ctx context.Context, acquire acquirer, init func() error) error {
	lock := flock.New(filepath.Join(r.Cache, ".furrow-lock"))
	defer func() { _ = lock.Unlock() }()
	// A cache that cannot be locked is read-only, and so needs no lock.
	done := console.WaitingFor(r.Log, "another init to finish with the provider cache "+r.Cache)
	_, err := acquire(lock, ctx, 20*time.Millisecond)
	if done(); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return init()
}

// withLockFile runs init with the chosen lock file, if there is one, and puts the unit's own back if init fails.
func (r CacheRequest) withLockFile(chosen, own []byte, init func() error) error {
	if chosen == nil {
		return init()
	}
	changed, err := files.Update(r.lockFile(), chosen, 0o644)
	if err != nil {
		return err
	}
	switch err = init(); {
	case err == nil || !changed:
		return err
	case own == nil:
		return errors.Join(err, os.Remove(r.lockFile()))
	}
	return errors.Join(err, files.Write(r.lockFile(), own, 0o644))
}

// mayPassAlone reports whether an init failed because it wrote to the cache after all, as it does when the lock file
// lacks a provider or this platform's checksum, or because a lock file that it was given does not suit it.
func mayPassAlone(err error, given bool) bool {
	return errors.Is(err, engine.ErrProviderInstall) || engine.Crashed(err) || given && errors.Is(err, engine.ErrNoProviderVersion)
}

// CacheHolds reports whether the lock file in dir names providers, and the cache has every one of them.
func CacheHolds(cache, dir string) bool {
	pins := module.ReadPins(dir)
	return len(pins) > 0 && !slices.ContainsFunc(pins, func(pin module.Pin) bool {
		return pin.Version == "" || !files.Exists(filepath.Join(cache, pin.Source, pin.Version, runtime.GOOS+"_"+runtime.GOARCH))
	})
}
