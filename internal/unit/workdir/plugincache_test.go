package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"

	"github.com/gofrs/flock"
)

const locked = `provider "example.test/a/b" { version = "1.0.0" }`

func request(t *testing.T, cache, needs string) CacheRequest {
	return CacheRequest{Cache: cache, Needs: needs, Dir: t.TempDir()}
}

// isAlone reports whether the caller holds the cache so that not even a reader gets in.
func isAlone(cache string) bool {
	lock := flock.New(filepath.Join(cache, ".furrow-lock"))
	defer func() { _ = lock.Unlock() }()
	shared, _ := lock.TryRLock()
	return !shared
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestOnlyTheFirstOfEqualInitsInstalls(t *testing.T) {
	var guard PluginCache
	var installs atomic.Int32
	var all sync.WaitGroup
	cache := t.TempDir()
	for _, needs := range []string{"a", "a", "a", "a", "b", "b", "b"} {
		r := request(t, cache, needs)
		all.Go(func() {
			mustSucceed(t, guard.Do(t.Context(), r, func() error {
				given, err := os.ReadFile(r.lockFile())
				if alone := isAlone(cache); alone != (err != nil) || err == nil && string(given) != needs {
					t.Errorf("needs %s: alone is %v with the lock file %q", needs, alone, given)
				}
				if err != nil {
					installs.Add(1)
				}
				return os.WriteFile(r.lockFile(), []byte(needs), 0o644)
			}))
		})
	}
	all.Wait()
	if installs.Load() != 2 {
		t.Errorf("%d inits installed", installs.Load())
	}
}

func TestAFailedInitKeepsNoBorrowedLockFile(t *testing.T) {
	var guard PluginCache
	first := request(t, t.TempDir(), "a")
	mustSucceed(t, guard.Do(t.Context(), first, func() error { return os.WriteFile(first.lockFile(), []byte(locked), 0o644) }))
	second, failure := request(t, first.Cache, "a"), errors.New("no backend")
	if err := guard.Do(t.Context(), second, func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(second.lockFile()); err == nil {
		t.Error("the lock file stayed")
	}
}

func TestCachedProvidersAreSharedUnlessThatFails(t *testing.T) {
	for _, c := range []struct {
		cached, upgrade bool
		stderr, want    string
	}{
		{want: "alone"},
		{cached: true, want: "shared"},
		{cached: true, upgrade: true, want: "alone"},
		{cached: true, stderr: "Error: Failed to install provider", want: "sharedalone"},
		{cached: true, stderr: "Error: Failed to query available provider packages", want: "shared"},
	} {
		r := request(t, t.TempDir(), "a")
		r.Upgrade = c.upgrade
		mustSucceed(t, os.WriteFile(r.lockFile(), []byte(locked), 0o644))
		if c.cached {
			mustSucceed(t, os.MkdirAll(filepath.Join(r.Cache, "example.test/a/b/1.0.0", runtime.GOOS+"_"+runtime.GOARCH), 0o755))
		}
		got := ""
		_ = new(PluginCache).Do(t.Context(), r, func() error {
			got += map[bool]string{true: "alone", false: "shared"}[isAlone(r.Cache)]
			failing := engine.Invocation{Engine: engine.Engine{Path: "/bin/sh"}, Args: engine.ParseArgs([]string{"-s"})}
			return failing.Run(t.Context(), engine.Streams{Stdin: strings.NewReader("echo '" + c.stderr + "' >&2; exit 1")})
		})
		if got != c.want {
			t.Errorf("%+v: ran %s", c, got)
		}
	}
}

func TestTheCacheMayComeFromTheCLIConfiguration(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cli.tfrc")
	if err := os.WriteFile(file, []byte(`plugin_cache_dir = "$HOME/plugins"`), 0o600); err != nil {
		t.Fatal(err)
	}
	env := proc.Env{"TF_CLI_CONFIG_FILE": file, "HOME": "/home/ann"}
	if got := PluginCacheDir(env, true); got != "/home/ann/plugins" {
		t.Errorf("got %q, want the directory that the file names", got)
	}
	if got := PluginCacheDir(env.With(proc.Env{PluginCacheVariable: "/other"}), true); got != "/other" {
		t.Errorf("got %q, want the directory of the variable", got)
	}
}
