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
)

// heldLocks names the environment variable that lets a hook run furrow on its own unit without waiting for itself.
const heldLocks = "FURROW_HELD_LOCKS"

// unitLock keeps other runs out of a unit's working directory. The zero value stands for a lock that belongs to the run
// whose hook started this one.
type unitLock struct {
	file  *flock.Flock
	log   *slog.Logger
	outer string // what heldLocks was before
}

// takeLock locks the unit's directory itself, which leaves no file behind. Where that is impossible, a file in the
// temporary directory stands in.
func (s *Session) takeLock(ctx context.Context) error {
	dir := s.home()
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	id := fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir)))
	if slices.Contains(strings.Fields(s.Env[heldLocks]), id) {
		return nil
	}
	s.lock = unitLock{file: flock.New(dir, flock.SetFlag(os.O_RDONLY)), log: s.Out.Log, outer: s.Env[heldLocks]}
	if _, err := s.lock.file.TryLock(); err != nil {
		s.lock.file = flock.New(filepath.Join(os.TempDir(), "furrow-"+id+".lock"))
	}
	if err := s.lock.acquire(ctx); err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	s.Env = s.Env.With(map[string]string{heldLocks: strings.TrimSpace(s.lock.outer + " " + id)})
	return nil
}

// letOthersIn gives the lock up early, for a program that may wait for another run of the same unit, as each end of
// "furrow state pull | furrow state push -" does.
func (s *Session) letOthersIn() {
	if s.lock.file != nil {
		s.lock.release()
		s.Env = s.Env.With(map[string]string{heldLocks: s.lock.outer})
	}
}

// acquire waits for the lock, unless it is held.
func (l unitLock) acquire(ctx context.Context) error {
	if l.file == nil {
		return nil
	}
	locked, err := l.file.TryLock()
	if err == nil && !locked {
		l.log.Info("Waiting for another run in this unit to finish")
		_, err = l.file.TryLockContext(ctx, 50*time.Millisecond)
	}
	return err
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
