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
)

// heldLocks names the environment variable that lists the locks of the runs whose hooks started this one. It lets a
// hook run furrow on its own unit without waiting for itself.
const heldLocks = "FURROW_HELD_LOCKS"

// unitLock keeps other runs out of a unit's working directory. The zero value stands for one of the outer locks.
type unitLock struct {
	file    *flock.Flock
	dir, id string
	outer   []string // the ids in heldLocks
}

// takeLock locks the unit's directory itself, which leaves no file behind. Where that is impossible, a file in the
// temporary directory stands in.
func (s *Prepared) takeLock(ctx context.Context) error {
	dir := files.Resolve(s.home())
	id, outer := fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir))), strings.Fields(s.Env[heldLocks])
	if slices.Contains(outer, id) {
		return nil
	}
	s.lock = unitLock{file: flock.New(dir, flock.SetFlag(os.O_RDONLY)), dir: dir, id: id, outer: outer}
	if _, err := s.lock.file.TryLock(); err != nil {
		s.lock.file = flock.New(filepath.Join(os.TempDir(), "furrow-"+id+".lock"))
	}
	return s.holdLock(ctx)
}

// holdLock waits for the lock, unless it is held, and tells the programs that the session starts of it.
func (s *Prepared) holdLock(ctx context.Context) error {
	if s.lock.file == nil {
		return nil
	}
	if err := s.lock.acquire(ctx, s.Out.Log); err != nil {
		return fmt.Errorf("locking %s: %w", s.lock.dir, err)
	}
	s.Env = s.Env.With(map[string]string{heldLocks: strings.Join(append([]string{s.lock.id}, s.lock.outer...), " ")})
	return nil
}

// letOthersIn gives the lock up early, for a program that may wait for another run of the same unit, as each end of
// "furrow state pull | furrow state push -" does.
func (s *Prepared) letOthersIn() {
	if s.lock.file != nil {
		s.lock.release()
		s.Env = s.Env.With(map[string]string{heldLocks: strings.Join(s.lock.outer, " ")})
	}
}

// acquire returns when this run has the lock, or when the run that has it cannot go on before this one ends. That run
// is then as still as one whose own hook started this.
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
