package temporal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/sys/files"
)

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
		return nil, ErrNotFound
	}
	return data, err
}
