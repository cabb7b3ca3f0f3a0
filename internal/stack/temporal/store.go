package temporal

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

// ErrNotFound means that the store answered, and has nothing under the key.
var ErrNotFound = errors.New("it does not exist")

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

// Get returns what is under key, or an error that is ErrNotFound.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	data, err := s.objects.get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading the artifact %s in %s: %w", key, s.address, err)
	}
	return data, nil
}
