package workdir

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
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
		if err != nil || d.IsDir() || IsBackendRecord(filepath.Join(dir, name)) {
			return err
		}
		if info, err := d.Info(); err == nil && info.Size() > 0 && holdsState(root, name) {
			states = append(states, filepath.Join(dir, name))
		}
		return nil
	})
	return states, err
}

// IsBackendRecord tells the engine's record of its backend from a state, which has the same name.
func IsBackendRecord(file string) bool {
	return filepath.Base(file) == state.RecordFile && isDataDir(filepath.Dir(file))
}

func isSelection(file string) bool {
	return filepath.Base(file) == selectionFile && isDataDir(filepath.Dir(file))
}

// RemoveAllButState deletes dir, except for the state files and the files that select a workspace, whose paths it
// returns. A unit that has one of those also keeps what furrow needs to find it: its backend record and bookkeeping.
func RemoveAllButState(dir string) ([]string, error) {
	kept, err := States(dir)
	if err == nil {
		err = filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
			if err == nil && isSelection(file) && selectedWorkspace(filepath.Dir(file)) != state.DefaultWorkspace {
				kept = append(kept, file)
			}
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("looking for state in %s: %w", dir, err)
	}
	if len(kept) == 0 {
		return nil, os.RemoveAll(dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	keeps := func(dir string) bool {
		return slices.ContainsFunc(kept, func(file string) bool { return files.Within(dir, file) })
	}
	return kept, wipe(root, func(file string) bool {
		switch filepath.Base(file) {
		case unitRecordFile: // The working directory may be in another download directory.
			record, _ := unitRecordFormat.Read(file)
			return keeps(filepath.Dir(file)) || len(record.DownloadDirs) > 0
		case unitManifest:
			return keeps(filepath.Dir(file))
		}
		return (IsBackendRecord(file) || isSelection(file)) && keeps(filepath.Dir(filepath.Dir(file)))
	})
}

// clean empties the copy for --source-update. The state, the selected workspace and the backend's record stay.
func (c *workCopy) clean() error {
	data := filepath.Join(c.layout.WorkDir, module.Root{Env: c.spec.Env}.DataDir())
	return wipe(c.root, func(file string) bool {
		base := filepath.Base(file)
		return base == syncLock || base == borrowLock || IsBackendRecord(file) || isSelection(file) ||
			file == filepath.Join(data, selectionFile) || base == unitManifest && filepath.Dir(file) != c.layout.WorkDir
	})
}

// wipe deletes everything in root but state, and the files whose absolute paths keep chooses.
func wipe(root *os.Root, keep func(file string) bool) error {
	var names, records []string
	err := fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		switch file := filepath.Join(root.Name(), name); {
		case err != nil || name == ".":
			return err
		case d.Name() == workspacesDir && d.IsDir():
			return fs.SkipDir // An empty folder in it is a workspace.
		case keep(file):
		case IsBackendRecord(file): // removeFiles would take it for state.
			records = append(records, name)
		default:
			names = append(names, name)
		}
		return nil
	})
	for _, name := range records {
		err = cmp.Or(err, root.Remove(name))
	}
	if err != nil {
		return err
	}
	return removeFiles(root, names)
}
