package workdir

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/tf/module"
)

// A filter chooses what is copied from a user's folder. Names are slash-separated paths from that folder.
type filter struct {
	include, exclude []string
	hiddenToo        bool     // hidden files count without being included
	omitted          []string // base names that are left out at any depth
	destination      string   // the folder of the copy, which is never copied into itself
}

func newFilter(spec Spec, alsoInclude ...string) (filter, error) {
	include, err := cleanGlobs("include_in_copy", slices.Concat(spec.Include, alsoInclude))
	if err != nil {
		return filter{}, err
	}
	exclude, err := cleanGlobs("exclude_from_copy", spec.Exclude)
	return filter{include: include, exclude: exclude, destination: spec.downloadDir()}, err
}

func cleanGlobs(attribute string, globs []string) ([]string, error) {
	cleaned := make([]string, len(globs))
	for i, glob := range globs {
		cleaned[i] = path.Clean(strings.TrimLeft(filepath.ToSlash(glob), "/"))
		if !doublestar.ValidatePattern(cleaned[i]) {
			return nil, fmt.Errorf("%s holds %q, which is not a valid glob: check its brackets and braces", attribute, glob)
		}
	}
	return cleaned, nil
}

// children returns the sorted names in dir that nothing excludes. As in Terragrunt, an excluded name takes
// with it the names that start with it: copying more would change the plans of existing repositories.
func (f filter) children(dir, name string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var kept []string
	excluded := ""
	for _, file := range files {
		child := file.Name()
		switch {
		case excluded != "" && strings.HasPrefix(child, excluded):
		case matchesAny(f.exclude, path.Join(name, child)):
			excluded = child
		case child == defaultDownloadDir || isBookkeeping(child) || slices.Contains(f.omitted, child):
		case filepath.Join(dir, child) == f.destination:
		default:
			kept = append(kept, child)
		}
	}
	return kept, nil
}

// isVisible reports whether a path is copied without being included.
func (f filter) isVisible(name string) bool {
	if path.Base(name) == module.LockFile {
		name = strings.TrimSuffix(name, module.LockFile)
	}
	return !strings.HasPrefix(name, ".") && !strings.Contains(name, "/.")
}

func (f filter) includes(name string) bool { return matchesAny(f.include, name) }

// mayIncludeBelow reports whether a hidden folder must be searched, which spares reading .git and .terraform.
func (f filter) mayIncludeBelow(dir string) bool {
	depth := strings.Count(dir, "/") + 1
	return slices.ContainsFunc(f.include, func(glob string) bool {
		if strings.Contains(glob, "{") { // alternatives may hold slashes
			return true
		}
		parts := strings.Split(glob, "/")
		if i := slices.Index(parts, "**"); i >= 0 && i < depth {
			return doublestar.MatchUnvalidated(path.Join(parts[:i+1]...), dir)
		}
		return len(parts) > depth && doublestar.MatchUnvalidated(path.Join(parts[:depth]...), dir)
	})
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}
