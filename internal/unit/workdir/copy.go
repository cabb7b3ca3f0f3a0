package workdir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"

	"furrow/internal/source"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
)

// editFolder makes dir, and runs change on it while it holds the lock file of that name in it.
func editFolder(ctx context.Context, log *slog.Logger, dir, lockName string, change func(*os.Root) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	done := console.WaitingFor(log, "another run that is writing to "+dir)
	unlock, err := files.Lock(ctx, filepath.Join(dir, lockName))
	if done(); err != nil {
		return err
	}
	defer unlock()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return change(root)
}

// isPresent reports whether the copy has something of the entry's name.
func isPresent(root *os.Root, e entry) bool {
	_, err := root.Lstat(e.Name)
	return err == nil
}

// isCurrent reports whether the copy has the entry with its content and executable bit.
func isCurrent(root *os.Root, e entry) bool {
	if e.Mode.IsDir() {
		info, err := root.Lstat(e.Name)
		return err == nil && info.IsDir()
	}
	if e.Link != "" {
		target, err := root.Readlink(e.Name)
		return err == nil && target == e.Link
	}
	if info, err := root.Lstat(e.Name); err != nil || !info.Mode().IsRegular() || (info.Mode()^e.Mode)&0o100 != 0 {
		return false
	}
	file, err := root.Open(e.Name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	found, err := source.Describe(file)
	return err == nil && found.Sum == e.Sum
}

// placeAll puts the entries that are not current into the copy. Remove stale files first: where names ignore case,
// a wanted file may go with them.
func placeAll(root *os.Root, files tree) error {
	for _, e := range files {
		if isCurrent(root, e) {
			continue
		}
		if err := place(root, e); err != nil {
			return err
		}
	}
	return nil
}

// place puts an entry into the copy, in place of whatever has its name, unless that is state.
func place(root *os.Root, e entry) error {
	if holdsState(root, e.Name) {
		return conflict(e.Path, filepath.Join(root.Name(), e.Name))
	}
	if err := removeIfExists(root, e.Name); err != nil {
		return err
	}
	if e.Mode.IsDir() {
		return root.MkdirAll(e.Name, 0o777)
	}
	if e.Link != "" {
		return root.Symlink(e.Link, e.Name)
	}
	from, err := os.Open(e.Path)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := createFile(root, e.Name, e.Mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Chmod(e.Mode.Perm()), to.Close()); err != nil {
		_ = root.Remove(e.Name) // half a file may be valid code that lacks resources
	}
	return err
}

func createFile(root *os.Root, name string, mode fs.FileMode) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := root.OpenFile(name, flags, mode)
	if errors.Is(err, fs.ErrNotExist) && root.MkdirAll(path.Dir(name), 0o777) == nil {
		return root.OpenFile(name, flags, mode)
	}
	return file, err
}

func removeIfExists(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeFiles deletes the named files, unless they hold state, and the folders that this leaves empty.
func removeFiles(root *os.Root, names []string) error {
	for _, name := range names {
		info, err := root.Lstat(name)
		if err != nil || holdsState(root, name) {
			continue
		}
		if err := root.Remove(name); err != nil && !info.IsDir() {
			return err
		}
		for dir := path.Dir(name); dir != "." && root.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	return nil
}

// updateFile writes a bookkeeping file whole, if it differs.
func updateFile(root *os.Root, name string, data []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	return files.UpdateUnsynced(filepath.Join(root.Name(), name), data, 0o644)
}
