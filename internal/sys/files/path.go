// Package files works with paths on this machine, decodes text files, and replaces files so that no reader sees half
// of one, even after a crash.
package files

import (
	"os"
	"path/filepath"
)

// Exists reports whether path can be seen, following links. A path that cannot be examined counts as absent, so where
// "absent" would put state at risk, call os.Stat and look at its error.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir is Exists, for a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Same reports whether two paths exist and lead to one file or folder.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// From returns the clean path that name means in dir: name itself if it is absolute.
func From(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// Below returns path relative to dir, and whether it is dir or lies in it. It goes by the names, and follows no link.
func Below(dir, path string) (relative string, ok bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// Within is Below, without the relative path.
func Within(dir, path string) bool {
	_, ok := Below(dir, path)
	return ok
}

// Relative returns the way from base to path, or path itself if there is none. It has slashes on every system.
func Relative(base, path string) string {
	if way, err := filepath.Rel(base, path); err == nil {
		path = way
	}
	return filepath.ToSlash(path)
}

// Resolve follows symbolic links. A path that does not exist, or cannot be examined, stays as it is.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
