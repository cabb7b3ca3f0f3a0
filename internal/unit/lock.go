package unit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// heldLocks names the environment variable that lists the locks of the runs whose hooks started this one. It lets a
// hook run furrow on its own unit without waiting for itself.
const heldLocks = "FURROW_HELD_LOCKS"

// unitLock keeps other runs out of a unit's working directory. The zero value stands for a lock in heldLocks.
type unitLock struct {
	file    *flock.Flock
	dir, id string
	outer   []string // the ids in heldLocks
}

// newUnitLock returns the lock of the unit in a folder, for a run with that environment. It locks the folder itself,
// which leaves no file behind. Where that is impossible, a file in the temporary directory stands in.
func newUnitLock(dir string, env proc.Env) unitLock {
	dir = files.Resolve(dir)
	id, outer := lockID(dir), strings.Fields(env[heldLocks])
	if slices.Contains(outer, id) {
		return unitLock{}
	}
	lock := unitLock{file: flock.New(dir, flock.SetFlag(os.O_RDONLY)), dir: dir, id: id, outer: outer}
	if _, err := lock.file.TryLock(); err != nil {
		lock.file = flock.New(filepath.Join(os.TempDir(), "furrow-"+id+".lock"))
	}
	return lock
}

func lockID(resolvedDir string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(resolvedDir)))
}

// holdLock waits for the lock, unless it is held, and tells the programs that the unit starts of it.
func (p *Prepared) holdLock(ctx context.Context) error {
	if p.lock.file == nil {
		return nil
	}
	if err := p.lock.acquire(ctx, p.log()); err != nil {
		return fmt.Errorf("locking %s: %w", p.lock.dir, err)
	}
	p.announceLocks(append([]string{p.lock.id}, p.lock.outer...))
	return nil
}

// letOthersIn gives the lock up early, for a program that may wait for another run of the same unit, as each end of
// "furrow state pull | furrow state push -" does.
func (p *Prepared) letOthersIn() {
	if p.lock.file != nil {
		p.lock.release()
		p.announceLocks(p.lock.outer)
	}
}

func (p *Prepared) announceLocks(ids []string) {
	held := map[string]string{heldLocks: strings.Join(ids, " ")}
	p.env, p.call.Env = p.env.With(held), p.call.Env.With(held)
}

// acquire returns when this run has the lock, or when the run that has it is waiting for a hook that cannot end before
// this run does. That run will not touch the directory meanwhile, so sharing its lock is safe.
func (l unitLock) acquire(ctx context.Context, log *slog.Logger) error {
	if locked, err := l.file.TryLock(); locked || err != nil {
		return err
	}
	log.Info("Waiting for another run in " + l.dir + ", or a read of its outputs, to finish")
	waits := waitBoard(os.TempDir())
	defer waits.Announce(l.id, l.outer)()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
		if locked, err := l.file.TryLock(); locked || err != nil {
			return err
		}
		if waits.GoesFirst(l.id, l.outer) {
			log.Info("Going on, because a hook of that run is waiting for this one")
			return nil
		}
	}
}

// owned takes the lock back if it is free, and reports whether the directory is now this run's alone.
func (l unitLock) owned() bool {
	if l.file == nil {
		return false
	}
	locked, _ := l.file.TryLock()
	return locked
}

func (l unitLock) release() {
	if l.file != nil {
		_ = l.file.Unlock()
	}
}
