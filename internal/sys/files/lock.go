package files

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits for a file lock, which the system releases if the process dies.
func Lock(ctx context.Context, file string) (unlock func(), err error) {
	held := flock.New(file)
	if _, err := held.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = held.Unlock() }, nil
}
