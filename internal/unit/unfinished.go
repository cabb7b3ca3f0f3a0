package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// MoveRecord is the file that lies in the folders of two units while a move between them is under way. Until that has
// finished, a resource may be in both states, or a folder may lack its state.
const MoveRecord = ".furrow-move.json"

// MoveRecordVersion is the version of that file's format.
const MoveRecordVersion = 1

// checkNotMoving refuses to use a unit whose move has not finished, except on behalf of that move.
func (r *Runner) checkNotMoving(dir string) error {
	path := filepath.Join(dir, MoveRecord)
	record, err := files.Format[struct{ Command string }]{Version: MoveRecordVersion}.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), slices.Contains(strings.Fields(r.services.Env[heldLocks]), lockID(files.Resolve(dir))):
		return nil
	case err != nil:
		return forbidden{fmt.Errorf("%s says that a move has not finished, and cannot be read: %w", path, err)}
	}
	return forbidden{fmt.Errorf("a move of this unit has not finished. To finish it, run: %s", record.Command)}
}

// LockFolders keeps other runs out of some units until release is called. A Runner with the returned environment may
// still use them.
func LockFolders(ctx context.Context, env proc.Env, log *slog.Logger, dirs ...string) (_ proc.Env, release func(), _ error) {
	var held []unitLock
	release = func() {
		for _, lock := range held {
			lock.release()
		}
	}
	for _, dir := range slices.Sorted(slices.Values(dirs)) { // in one order, or two callers could wait for each other
		lock := newUnitLock(dir, env)
		if lock.file == nil {
			continue
		}
		if err := lock.acquire(ctx, log); err != nil {
			release()
			return nil, nil, fmt.Errorf("locking %s: %w", dir, err)
		}
		held, env = append(held, lock), env.With(map[string]string{heldLocks: strings.Join(append(lock.outer, lock.id), " ")})
	}
	return env, release, nil
}
