package source

import (
	"io/fs"
	"path/filepath"
	"strings"
)

// CopyRoot returns the root of the working copy that dir lies in, whichever tool made it, or "" if it is in none.
func CopyRoot(dir string) string {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if exists(filepath.Join(dir, versionFile)) {
			return dir
		}
	}
	return ""
}

// Owner returns the folder of the unit whose working copy has this root, or "". A hook is told no more than where it
// runs, and the copy's path holds only a hash of the folder, so that is looked for above the copy and below near.
func Owner(root, near string) string {
	hash := filepath.Base(filepath.Dir(root))
	owns := func(dir string) bool { return hashName(filepath.ToSlash(dir)) == hash }
	for _, dir := range []string{root, near} {
		for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
			if owns(dir) {
				return dir
			}
		}
	}
	owner := ""
	_ = filepath.WalkDir(near+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
		case owns(filepath.Clean(path)):
			owner = filepath.Clean(path)
			return filepath.SkipAll
		case strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".terragrunt-stack" && filepath.Clean(path) != near:
			return filepath.SkipDir
		}
		return nil
	})
	return owner
}
