package workdir

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
)

// CopyRoot returns the root of the working copy that dir lies in, whichever tool made it, or "" if it is in none.
func CopyRoot(dir string) string {
	return findAbove(dir, func(dir string) bool { return files.Exists(filepath.Join(dir, versionFile)) })
}

// Owner returns the folder of the unit whose working copy has this root, or "". A hook is told no more than where it
// runs, and the copy's path holds only a hash of the folder, so that is looked for above the copy and below near.
func Owner(root, near string) string {
	hash := filepath.Base(filepath.Dir(root))
	owns := func(dir string) bool { return source.HashName(filepath.ToSlash(dir)) == hash }
	if owner := cmp.Or(findAbove(root, owns), findAbove(near, owns)); owner != "" {
		return owner
	}
	return findBelow(near, owns)
}

// findAbove returns the nearest folder at or above dir that matches, or "".
func findAbove(dir string, match func(dir string) bool) string {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if match(dir) {
			return dir
		}
	}
	return ""
}

// findBelow returns the first folder under top that matches, or "". Of hidden folders it enters only those of stacks.
func findBelow(top string, match func(dir string) bool) (found string) {
	// With the separator, a top that is a symbolic link is followed.
	_ = filepath.WalkDir(top+string(filepath.Separator), func(dir string, entry fs.DirEntry, err error) error {
		switch dir = filepath.Clean(dir); {
		case err != nil || !entry.IsDir():
		case match(dir):
			found = dir
			return filepath.SkipAll
		case strings.HasPrefix(entry.Name(), ".") && entry.Name() != stackDir && dir != top:
			return filepath.SkipDir
		}
		return nil
	})
	return found
}
