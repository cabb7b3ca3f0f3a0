package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns when the content is on disk. A symbolic or hard link there is replaced,
// not written through.
func Write(path string, data []byte, mode fs.FileMode) error {
	return writeError(path, writeSynced(path, data, mode))
}

// Update is Write, unless the file already has that content.
func Update(path string, data []byte, mode fs.FileMode) (changed bool, err error) {
	if holds(path, data) {
		return false, nil
	}
	return true, Write(path, data, mode)
}

// UpdateUnsynced is Update without the wait for the disk, so a power cut may leave the file empty. It is for files
// that every run checks, or writes again.
func UpdateUnsynced(path string, data []byte, mode fs.FileMode) error {
	if holds(path, data) {
		return nil
	}
	return writeError(path, replace(path, data, mode, func(*os.File) error { return nil }))
}

func holds(path string, data []byte) bool {
	old, err := os.ReadFile(path)
	return err == nil && bytes.Equal(old, data)
}

// replace writes a temporary file, flushes it, and renames it to path.
func replace(path string, data []byte, mode fs.FileMode, flush func(*os.File) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".furrow-tmp-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(mode), flush(temp), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

// writeError names path in an error, in place of the temporary file.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// Deliver writes a file that the user asked for by name, and the folders that lead to it. A link, a device or a pipe
// there is written through.
func Deliver(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, mode)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return Write(path, data, mode)
}

// Remove deletes the file at path, if there is one.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SyncDir returns when the names in a folder are on disk, so that the original of a file in it may be deleted.
func SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // Windows and some network file systems cannot sync a folder.
	return folder.Close()
}
