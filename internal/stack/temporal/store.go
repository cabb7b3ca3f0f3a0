package temporal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

// errNotFound means that the store answered, and has nothing under the key.
var errNotFound = errors.New("it does not exist")

// requestTimeout bounds one read or write, with the retries of the cloud's SDK.
const requestTimeout = 5 * time.Minute

// Store maps keys, which are paths with slashes, to contents. A reader sees the whole of a write or nothing of it.
// It is safe for concurrent use.
type Store struct {
	address string
	objects objects
}

type objects interface {
	put(ctx context.Context, key string, data []byte) error
	get(ctx context.Context, key string) ([]byte, error)
	remove(ctx context.Context, key string) error // a missing key is no error
	list(ctx context.Context, folder string) (names []string, _ error)
}

// openStore returns the store at s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, file:///FOLDER or a folder's path, which starts at
// base if it is relative. Credentials come from env.
func openStore(ctx context.Context, address, base string, env proc.Env, clouds *backend.Client) (*Store, error) {
	if !strings.Contains(address, "://") {
		return openFolder(address, base), nil
	}
	const forms = "use s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or the path of a shared folder"
	u, err := url.Parse(address)
	switch {
	case err != nil: // neither of these two quotes the address, which may hold a password
		return nil, errors.New("the address of the artifacts is not a URL: " + forms)
	case u.User != nil:
		return nil, errors.New("the address of the artifacts holds credentials: every machine takes its own from its environment")
	case u.Scheme == "file" && u.Host == "" && u.RawQuery == "" && u.Path != "":
		if path := filepath.FromSlash(u.Path[1:]); filepath.VolumeName(path) != "" {
			return openFolder(path, base), nil
		}
		return openFolder(filepath.FromSlash(u.Path), base), nil
	}
	store := &Store{address: address}
	switch prefix := strings.Trim(u.Path, "/"); {
	case u.Scheme == "s3" && u.Host != "":
		store.objects, err = openS3(ctx, u.Host, prefix, u.Query(), env, clouds)
	case u.Scheme == "gs" && u.Host != "" && u.RawQuery == "":
		store.objects, err = openGCS(ctx, u.Host, prefix, env, clouds)
	default:
		err = errors.New(forms)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep artifacts in %s://%s%s: %w", u.Scheme, u.Host, u.Path, err)
	}
	return store, nil
}

// Address opens the same store from any directory. It holds no secret.
func (s *Store) Address() string { return s.address }

// Put replaces what is under key.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.objects.put(ctx, key, data); err != nil {
		return fmt.Errorf("writing the artifact %s in %s: %w", key, s.address, err)
	}
	return nil
}

// Get returns what is under key, or an error that is errNotFound.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	data, err := s.objects.get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading the artifact %s in %s: %w", key, s.address, err)
	}
	return data, nil
}

// Delete removes what is under key, if anything is.
func (s *Store) Delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.objects.remove(ctx, key); err != nil {
		return fmt.Errorf("deleting the artifact %s in %s: %w", key, s.address, err)
	}
	return nil
}

// List returns the names, without the folder's, of the artifacts in a folder that has no subfolders.
func (s *Store) List(ctx context.Context, folder string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	names, err := s.objects.list(ctx, folder)
	if err != nil {
		return nil, fmt.Errorf("listing the artifacts %s in %s: %w", folder, s.address, err)
	}
	return names, nil
}

// folder keeps artifacts in files that only their owner may read.
type folder string

func openFolder(path, base string) *Store {
	path = files.From(base, path)
	return &Store{address: path, objects: folder(path)}
}

func (f folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

func (f folder) put(_ context.Context, key string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(f.path(key)), 0o700); err != nil {
		return err
	}
	return files.Write(f.path(key), data, 0o600)
}

func (f folder) get(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNotFound
	}
	return data, err
}

func (f folder) remove(_ context.Context, key string) error { return files.Remove(f.path(key)) }

func (f folder) list(_ context.Context, key string) (names []string, _ error) {
	entries, err := os.ReadDir(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
