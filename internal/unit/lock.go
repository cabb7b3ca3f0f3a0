package unit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// heldLocks names the environment variable that lets a hook run furrow on its own unit without waiting for itself.
const heldLocks = "FURROW_HELD_LOCKS"

// lock keeps other runs out of the unit's working directory until the returned function is called. It locks the unit's
// directory itself, which leaves no file behind; where that is impossible, a file in the temporary directory stands in.
func (s *Session) lock(ctx context.Context) (unlock func(), err error) {
	dir := s.Config.Dir
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	id := fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir)))
	if slices.Contains(strings.Fields(s.Env[heldLocks]), id) {
		return func() {}, nil
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		lock = flock.New(filepath.Join(os.TempDir(), "furrow-"+id+".lock"))
		locked, err = lock.TryLock()
	}
	if err == nil && !locked {
		s.Out.Log.Info("Waiting for another run in this unit to finish")
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	s.Env = s.Env.With(map[string]string{heldLocks: strings.TrimSpace(s.Env[heldLocks] + " " + id)})
	return func() { _ = lock.Unlock() }, nil
}
