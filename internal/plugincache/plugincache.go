// Package plugincache lets many engines share one provider cache. An engine installs a provider again, over the cached
// copy, unless its lock file vouches for that copy, and engines that do so side by side fail. So an init that may write
// to the cache runs alone.
package plugincache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/atomicfile"
	"furrow/internal/hclfile"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
)

// Guard orders the inits of one run, and through a file lock those of other runs. Its zero value is ready to use.
type Guard struct {
	// turn keeps a stream of readers from starving a writer, and lets each init see what the last one chose.
	turn sync.Mutex
	// chosen holds, for each kind of request that ran alone, the lock file that it left.
	chosen map[string][]byte
}

// Request is an init that uses a cache.
type Request struct {
	Cache    string
	LockFile string // the path of the unit's lock file
	Needs    string // equal for inits that would choose the same providers, given the same lock file
	Upgrade  bool
}

// Do runs init when it is safe. Of equal requests only the first runs alone. The others are given the lock file that it
// left, which they would write themselves, so that they only link to the cache.
func (g *Guard) Do(ctx context.Context, r Request, init func() error) error {
	if err := os.MkdirAll(r.Cache, 0o755); err != nil {
		return fmt.Errorf("creating the provider cache: %w", err)
	}
	own, _ := os.ReadFile(r.LockFile)
	key := fmt.Sprintf("%q %q %q", r.Cache, r.Needs, own)

	g.turn.Lock()
	if chosen := g.chosen[key]; chosen != nil || !r.Upgrade && Holds(r.Cache, r.LockFile) {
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
	if left, err := os.ReadFile(r.LockFile); err == nil {
		g.chosen[key] = left
	}
	return nil
}

type acquirer func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (r Request) locked(ctx context.Context, acquire acquirer, init func() error) error {
	lock := flock.New(filepath.Join(r.Cache, ".furrow-lock"))
	defer func() { _ = lock.Unlock() }()
	// A cache that cannot be locked is read-only, and so needs no lock.
	if _, err := acquire(lock, ctx, 20*time.Millisecond); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return init()
}

// withLockFile runs init with the chosen lock file, if there is one, and puts the unit's own back if init fails.
func (r Request) withLockFile(chosen, own []byte, init func() error) error {
	if chosen == nil {
		return init()
	}
	changed, err := atomicfile.Update(r.LockFile, chosen, 0o644)
	if err != nil {
		return err
	}
	switch err = init(); {
	case err == nil || !changed:
		return err
	case own == nil:
		return errors.Join(err, os.Remove(r.LockFile))
	}
	return errors.Join(err, atomicfile.Write(r.LockFile, own, 0o644))
}

var (
	collision = regexp.MustCompile(`Failed to install provider|Failed to validate installed provider|text file busy|\ngoroutine `)
	badChoice = regexp.MustCompile(`Failed to (query available|resolve) provider packages`)
)

// mayPassAlone reports whether an init failed because it wrote to the cache after all, as it does when the lock file
// lacks a provider or this platform's checksum, or because a lock file that it was given does not suit it.
func mayPassAlone(err error, given bool) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && (collision.MatchString(exit.Stderr) || given && badChoice.MatchString(exit.Stderr))
}

// Holds reports whether the lock file names providers, and the cache has every one of them.
func Holds(cache, lockFile string) bool {
	file, diags := hclfile.ParseFile(lockFile)
	if diags.HasErrors() {
		return false
	}
	body, _ := file.Body.(*hclsyntax.Body)
	for _, block := range body.Blocks {
		attr := tfmodule.Attribute(block.Body, "version")
		if len(block.Labels) != 1 || attr == nil {
			return false
		}
		version, _ := attr.Expr.Value(nil)
		if version.Type() != cty.String || !version.IsKnown() || version.IsNull() {
			return false
		}
		if _, err := os.Stat(filepath.Join(cache, block.Labels[0], version.AsString(), runtime.GOOS+"_"+runtime.GOARCH)); err != nil {
			return false
		}
	}
	return len(body.Blocks) > 0
}
