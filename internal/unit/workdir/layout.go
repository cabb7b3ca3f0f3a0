package workdir

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const defaultDownloadDir = ".terragrunt-cache"

// A Spec says where a unit's module comes from.
type Spec struct {
	UnitDir     string // absolute; symbolic links not resolved
	ConfigFile  string // absolute; it tells apart units that share UnitDir through --config. Empty for terragrunt.hcl
	Source      string // after Overrides; empty for a unit that is its own module
	Replaced    bool   // Source comes from --source or --source-map, and is not the unit's own
	DownloadDir string // empty for .terragrunt-cache in UnitDir

	Include, Exclude []string // include_in_copy and exclude_from_copy

	Update bool // --source-update: start from a clean copy, but keep state and workspace
	Legacy bool // the 0.67 interface: a unit without a source runs in place
	// Hooked says that the unit has hooks, which may edit the copy once and rely on that later. Edits then
	// last until the source changes. Otherwise each Update restores the module's files.
	Hooked bool

	Env      proc.Env // for git, registries, buckets and TF_DATA_DIR
	OpenTofu bool     // chooses the default registry and the CLI configuration

	scratch bool   // the copy is only read, so no state moves to it
	root    string // of a scratch copy whose place is given
}

// At returns the spec of a scratch copy with the given root, which a unit gets even if it would run in place.
func (s Spec) At(root string) Spec {
	s.scratch, s.root = true, root
	return s
}

// A Layout says where a unit runs.
type Layout struct {
	Root    string // the copy of everything before the source's "//"
	WorkDir string // where the engine runs: Root, or a folder in it
	InPlace bool   // Root and WorkDir are the unit's own folder

	spec *Spec
}

// Locate returns the layout that an Update gives the unit. It downloads and writes nothing.
func Locate(spec Spec) (Layout, error) {
	layout, _, err := locate(spec)
	return layout, err
}

func locate(spec Spec) (Layout, source.Address, error) {
	spec.UnitDir = filepath.Clean(spec.UnitDir)
	unitDir := spec.UnitDir
	addr, err := source.ParseAddress(cmp.Or(spec.Source, "."), unitDir)
	if err != nil {
		return Layout{}, source.Address{}, err
	}
	root := cmp.Or(spec.root, filepath.Join(spec.downloadDir(), unitHash(unitDir), addr.FolderName()))
	if spec.Source == "" && spec.root == "" {
		inPlace, err := runsInPlace(unitDir, root, spec.Env, spec.Legacy)
		if err != nil {
			return Layout{}, source.Address{}, err
		}
		if inPlace {
			return Layout{Root: unitDir, WorkDir: unitDir, InPlace: true, spec: &spec}, addr, nil
		}
	}
	return Layout{Root: root, WorkDir: filepath.Join(root, addr.Subdir()), spec: &spec}, addr, nil
}

func (s Spec) downloadDir() string {
	return files.From(s.UnitDir, cmp.Or(s.DownloadDir, defaultDownloadDir))
}

// CopyRoot returns the root of the working copy that dir lies in, whichever tool made it, or "" if it is in none.
func CopyRoot(dir string) string {
	return findAbove(dir, func(dir string) bool { return files.Exists(filepath.Join(dir, versionFile)) })
}

// Owner returns the folder of the unit whose working copy has this root, or "". A hook is told no more than where it
// runs, and the copy's path holds only a hash of the folder, so that is looked for above the copy and below near.
func Owner(root, near string) string {
	hash := filepath.Base(filepath.Dir(root))
	owns := func(dir string) bool { return unitHash(dir) == hash }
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
