package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"furrow/internal/sys/files"
	"furrow/internal/tf/state"
)

// A Store is one state that furrow locks, reads and replaces without the engine.
type Store struct {
	client *Client
	place  writable
	ref    state.Location
}

// writable is the place of a state that can be changed in one step.
type writable interface {
	object
	locks() []stateLock
	// replace leaves the former state or the new one, whenever it is interrupted.
	replace(ctx context.Context, state []byte) error
	remove(ctx context.Context) error
}

// OpenStore gives ErrUseEngine unless furrow is sure to use the state as the engine would.
func (c *Client) OpenStore(ctx context.Context, ref state.Location) (*Store, error) {
	if err := ref.Err(); err != nil {
		return nil, err
	}
	opened, err := c.open(ctx, ref)
	if err != nil {
		return nil, err
	}
	place, ok := opened.(writable)
	if !ok {
		return nil, useEngine("changing the " + ref.Backend + " backend")
	}
	return &Store{c, place, ref}, nil
}

func (s *Store) String() string { return s.place.String() }

// Read returns state.None where there is no state. The state may be opaque.
func (s *Store) Read(ctx context.Context) (*state.File, error) {
	file, err := s.client.readWhole(ctx, s.place)
	if errors.Is(err, ErrNoState) {
		return state.None(), nil
	}
	return file, err
}

// Replace writes the state, whether or not there is one.
func (s *Store) Replace(ctx context.Context, content []byte) error {
	if err := s.place.replace(ctx, content); err != nil {
		return fmt.Errorf("writing the state to %s: %w", s, err)
	}
	return nil
}

// Remove deletes the state, if there is one.
func (s *Store) Remove(ctx context.Context) error {
	if err := s.place.remove(ctx); err != nil {
		return fmt.Errorf("deleting the state at %s: %w", s, err)
	}
	return nil
}

// Workspaces lists those of the unit that may have a state.
func (s *Store) Workspaces(ctx context.Context) ([]string, error) {
	if remote, ok := s.place.(managed); ok {
		return remote.workspaces(ctx)
	}
	other := s.ref
	other.Workspace = "other"
	entries, err := os.ReadDir(filepath.Dir(filepath.Dir(other.Address())))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{state.DefaultWorkspace}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Lock takes the locks that an engine would, and waits for none. It takes over a lock that has the same id, which is a
// UUID, so that a caller who noted the id can go on after it was killed.
func (s *Store) Lock(ctx context.Context, operation, id string) (unlock func() error, _ error) {
	if file, local := s.place.(localFile); local {
		return file.lock()
	}
	record := newLockRecord(operation)
	record.ID, record.Path = id, s.String()
	var held []stateLock
	unlock = func() (err error) {
		for _, lock := range slices.Backward(held) {
			err = errors.Join(err, record.release(ctx, lock))
		}
		return err
	}
	for _, lock := range s.place.locks() {
		if err := record.take(ctx, s.client.log, lock); err != nil {
			return nil, errors.Join(err, unlock())
		}
		held = append(held, lock)
	}
	return unlock, nil
}

// locks is empty, since the lock of a file has no record and ends with its process.
func (f localFile) locks() []stateLock { return nil }

func (f localFile) errLocked() error {
	return fmt.Errorf("the state at %s is locked; wait for the run that holds it", f)
}

func (f localFile) replace(_ context.Context, content []byte) error {
	path, mode := files.Resolve(string(f)), fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := files.Write(path, content, mode); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(path))
}

func (f localFile) remove(context.Context) error { return files.Remove(string(f)) }

// replace drops the digest first, for the reason that remove has.
func (s *s3State) replace(ctx context.Context, content []byte) error {
	if s.table != nil {
		if err := s.table.dropDigest(ctx, s.lockID()); err != nil {
			return err
		}
	}
	err := s.unlessChanged(ctx, func(etag *string) error { return s.put(ctx, s.key, content, s.config.table("state_tags"), etag) })
	if err != nil || s.table == nil {
		return err
	}
	return s.table.setDigest(ctx, s.lockID(), digest(content))
}

func (s *gcsState) replace(ctx context.Context, content []byte) error {
	return writeObject(ctx, s.state, content, s.kmsKey)
}

// replace keeps the blob's metadata, which holds the record of its lock.
func (s *azureState) replace(ctx context.Context, content []byte) error {
	return s.withBlob(ctx, func(b *blockblob.Client) error {
		options := &blockblob.UploadOptions{AccessConditions: s.underLease(), HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new("application/json")}}
		if present, err := b.GetProperties(ctx, nil); err == nil {
			options.Metadata = present.Metadata
		} else if !errors.Is(azureError(err), ErrNoState) {
			return err
		}
		_, err := b.Upload(ctx, streaming.NopCloser(bytes.NewReader(content)), options)
		return err
	})
}
