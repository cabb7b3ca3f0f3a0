package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// States returns the paths of the state files, and their backups, under dir.
func States(dir string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	var states []string
	err = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || path.Base(path.Dir(name)) == dataDir && d.Name() == backendRecordFile {
			return err
		}
		if info, err := d.Info(); err == nil && info.Size() > 0 && holdsState(root, name) {
			states = append(states, filepath.Join(dir, name))
		}
		return nil
	})
	return states, err
}

// RemoveAllButState deletes dir, or everything in it but the state files, whose paths it returns.
func RemoveAllButState(dir string) ([]string, error) {
	states, err := States(dir)
	if err != nil {
		return nil, fmt.Errorf("looking for state in %s: %w", dir, err)
	}
	if len(states) == 0 {
		return nil, os.RemoveAll(dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if err := wipe(root); err != nil {
		return nil, err
	}
	locks, err := doublestar.Glob(root.FS(), "**/.furrow*lock", doublestar.WithNoFollow()) // which wipe spares
	return states, errors.Join(err, removeFiles(root, locks))
}

// wipe deletes everything in the copy but state and locks.
func wipe(root *os.Root) error {
	var names []string
	err := fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.Name() == dataDir:
			if err := removeIfExists(root, path.Join(name, backendRecordFile)); err != nil { // removeFiles takes it for state
				return err
			}
		case d.Name() == workspacesDir && d.IsDir():
			return fs.SkipDir // an empty folder in it is a workspace
		case strings.HasPrefix(d.Name(), ".furrow") && strings.HasSuffix(d.Name(), "lock"):
			return nil
		}
		names = append(names, name)
		return nil
	})
	if err != nil {
		return err
	}
	return removeFiles(root, names)
}
