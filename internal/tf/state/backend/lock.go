package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"time"

	"github.com/google/uuid"

	"furrow/internal/sys/console"
)

// lockTimeout bounds the taking of a lock, and its release. Neither stops at an interrupt, which could leave it behind.
const lockTimeout = time.Minute

// A stateLock is one place in which the engines record who is changing a state.
type stateLock interface {
	// write fails if there is a record.
	write(ctx context.Context, record []byte) error
	read(ctx context.Context) (record []byte, found bool, err error)
	// erase removes the record that read has just found.
	erase(ctx context.Context, record []byte) error
}

// lockRecord's ID is a UUID, as Azure wants for a lease. It has the engines' fields in their order: force-unlock encodes it again, and expects the same bytes.
type lockRecord struct {
	ID, Operation, Info, Who, Version string
	Created                           time.Time
	Path                              string
}

func newLockRecord(operation string) lockRecord {
	who, _ := os.Hostname() // It only helps whoever meets the lock.
	if account, err := user.Current(); err == nil {
		who = account.Username + "@" + who
	}
	return lockRecord{ID: uuid.NewString(), Operation: operation, Who: who, Created: time.Now().UTC()}
}

// whileLocked does work while it holds the locks that an engine would take on each of the states. It waits for none.
// All get one ID, so that a state which has two names does not keep itself out.
func (c *Client) whileLocked(ctx context.Context, operation string, places []managed, work func() error) (err error) {
	record := newLockRecord(operation)
	for _, place := range places {
		record.Path = place.String()
		for _, lock := range place.locks() {
			if err := record.take(ctx, c.log, lock); err != nil {
				return err
			}
			defer func(held lockRecord) { err = errors.Join(err, held.release(ctx, lock)) }(record)
		}
	}
	return work()
}

func (r lockRecord) take(ctx context.Context, log *slog.Logger, lock stateLock) error {
	defer console.WaitingFor(log, "the backend to lock "+r.Path)()
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	if err = lock.write(ctx, text); err == nil {
		return nil
	}
	switch present, found, _ := lock.read(ctx); {
	case !found:
		return fmt.Errorf("locking the state at %s: %w", r.Path, err)
	case r.is(present): // The request arrived, though its answer did not.
		return nil
	}
	return fmt.Errorf("the state at %s is locked; wait for the run that holds it, or use force-unlock", r.Path)
}

// release leaves alone a lock that someone else has taken after a force-unlock.
func (r lockRecord) release(ctx context.Context, lock stateLock) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	present, found, err := lock.read(ctx)
	if found && r.is(present) {
		err = lock.erase(ctx, present)
	}
	if err != nil {
		return fmt.Errorf("the state at %s may still be locked; if so, use force-unlock: %w", r.Path, err)
	}
	return nil
}

// is reports whether an encoded record has this one's ID.
func (r lockRecord) is(encoded []byte) bool {
	var other struct{ ID string }
	return json.Unmarshal(encoded, &other) == nil && other.ID == r.ID
}
