package discovery

import (
	"path/filepath"
	"strings"
)

const separator = string(filepath.Separator)

// below returns the part of a clean, absolute path that follows dir, which is "." for dir itself.
func below(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator))
	if !ok {
		return "", false
	}
	return strings.CutPrefix(rest, separator)
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

// relative returns the way from base to path, with slashes, or path itself if there is none.
func relative(base, path string) string {
	if rest, ok := below(base, path); ok {
		path = rest
	} else if way, err := filepath.Rel(base, path); err == nil {
		path = way
	}
	return filepath.ToSlash(path)
}

// resolve follows symbolic links. A path that does not exist stays as it is.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
