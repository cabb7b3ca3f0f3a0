package files

import "path/filepath"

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
