package temporal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// checkoutPool keeps the checkouts of one machine. A run takes the first that is free, so that there are no more than ever ran
// at once, a fetch brings only what is new, and paths, which may end up in plans, stay the same from run to run.
type checkoutPool struct {
	Dir string
	Env proc.Env
	Log *slog.Logger
}

// WorkerCheckout is a checkout that no other run uses until it is released.
type WorkerCheckout struct {
	Root string
	slot string // the folder around Root, for the pool's own files
	lock *flock.Flock
}

// The pool's files in a slot.
const (
	lockFile     = ".furrow-lock"
	stampFile    = ".furrow-stamp"    // the commit and purpose of the checkout
	guardFile    = ".furrow-guard"    // an engine may be changing infrastructure from here
	orphanedFile = ".furrow-orphaned" // as old as the discovery that a guard had outlived its worker
)

// orphanLife is how long an interrupted engine may take to finish what it had begun.
const orphanLife = 24 * time.Hour

// Guard keeps the checkout from other runs even if this process dies. Its lock ends with it, but its engines go on, and
// may still need their directory to save a state in.
func (c *WorkerCheckout) Guard() error {
	return os.WriteFile(filepath.Join(c.slot, guardFile), nil, 0o600)
}

// Release lets another run have the checkout.
func (c *WorkerCheckout) Release() {
	_ = os.Remove(filepath.Join(c.slot, guardFile)) // one that stays only sets the checkout aside
	_ = c.lock.Close()
}

// setAside is why a checkout that is not locked must be left as it is, and what ends that.
type setAside string

func (s setAside) Error() string { return string(s) }

// checkNoOrphan fails while an engine may live on in the checkout of a worker that died.
func (c *WorkerCheckout) checkNoOrphan() error {
	guard, orphaned := filepath.Join(c.slot, guardFile), filepath.Join(c.slot, orphanedFile)
	if files.Exists(guard) {
		if err := files.Write(orphaned, nil, 0o600); err != nil {
			return err
		}
		if err := os.Remove(guard); err != nil {
			return err
		}
	}
	if info, err := os.Stat(orphaned); err == nil && time.Since(info.ModTime()) < orphanLife {
		return setAside("its last worker died, and an engine may still be running there. That ends after a day, or when you delete " + orphaned)
	}
	return os.RemoveAll(orphaned)
}

var commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Take returns a checkout of the commit. What the last run left in it, such as initialized working directories, stays
// only if that run had the same commit and purpose.
func (p checkoutPool) Take(ctx context.Context, origin Origin, purpose string) (*WorkerCheckout, error) {
	if !commitHash.MatchString(origin.Commit) || !filepath.IsLocal(origin.Folder) {
		return nil, fmt.Errorf("cannot check out %q into %q", origin.Commit, origin.Folder)
	}
	family := filepath.Join(p.Dir, fmt.Sprintf("%.6x", sha256.Sum256([]byte(origin.Remote+"\n"+origin.Folder))))
	stamp := fmt.Sprintf("1 %s %x\n", origin.Commit, sha256.Sum256([]byte(purpose)))
	for n := 1; ; n++ {
		slot := filepath.Join(family, strconv.Itoa(n))
		c := &WorkerCheckout{Root: filepath.Join(slot, origin.Folder), slot: slot, lock: flock.New(filepath.Join(slot, lockFile))}
		if err := os.MkdirAll(c.Root, 0o700); err != nil {
			return nil, err
		}
		if free, err := c.lock.TryLock(); err != nil {
			return nil, fmt.Errorf("locking %s: %w", slot, err)
		} else if !free {
			continue
		}
		err := c.checkNoOrphan()
		if err == nil {
			err = repository{c.Root, p.Env}.update(ctx, origin, filepath.Join(slot, stampFile), stamp)
		}
		if err == nil {
			return c, nil
		}
		_ = c.lock.Close()
		if _, aside := errors.AsType[setAside](err); !aside {
			return nil, fmt.Errorf("checking out commit %.12s of %s: %w", origin.Commit, origin.Remote, err)
		}
		p.Log.Warn(fmt.Sprintf("The checkout %s is set aside, because %v", c.Root, err))
	}
}
