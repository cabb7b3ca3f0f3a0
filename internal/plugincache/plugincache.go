// Package plugincache lets many engines share one provider cache. Engines that fill it side by side can crash, so an
// init that may add to the cache runs alone.
package plugincache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/tfmodule"
)

// Guard orders the inits of one run, and through a file lock those of other runs. Its zero value is ready to use.
type Guard struct {
	filled sync.Map // requests that have succeeded, and so have their providers in the cache
	turn   sync.Mutex
}

// Request is an init that uses a cache.
type Request struct {
	Cache    string
	LockFile string // the path of the unit's lock file
	Needs    string // equal for inits that require the same providers
	Upgrade  bool
}

// Do runs init when it is safe.
func (g *Guard) Do(ctx context.Context, request Request, init func() error) error {
	if err := os.MkdirAll(request.Cache, 0o755); err != nil {
		return fmt.Errorf("creating the provider cache: %w", err)
	}
	locked, _ := os.ReadFile(request.LockFile)
	key := fmt.Sprintf("%q %q %q", request.Cache, request.Needs, locked)
	lock := flock.New(filepath.Join(request.Cache, ".furrow-lock"))
	defer func() { _ = lock.Unlock() }()

	// Waiting in turn keeps a stream of readers from starving a writer, and lets each see what the last one filled.
	g.turn.Lock()
	acquire := lock.TryLockContext
	if _, filled := g.filled.Load(key); filled || !request.Upgrade && holdsAll(request.Cache, request.LockFile) {
		acquire = lock.TryRLockContext
		g.turn.Unlock()
	} else {
		defer g.turn.Unlock()
	}
	// A cache that cannot be locked is read-only, and so needs no lock.
	if _, err := acquire(ctx, 20*time.Millisecond); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := init()
	if err == nil {
		g.filled.Store(key, true)
	}
	return err
}

// holdsAll reports whether the lock file names providers, and the cache has every one of them.
func holdsAll(cache, lockFile string) bool {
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
