package workdir

import (
	"cmp"
	"path/filepath"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const defaultDownloadDir = ".terragrunt-cache"

// A Spec says where a unit's module comes from.
type Spec struct {
	UnitDir     string // absolute; symbolic links not resolved
	Source      string // after Overrides; empty for a unit that is its own module
	DownloadDir string // empty for .terragrunt-cache in UnitDir

	Include, Exclude []string // include_in_copy and exclude_from_copy

	Update bool // --source-update: start from a clean copy, but keep state
	Legacy bool // the 0.67 interface: a unit without a source runs in place
	// Hooked says that the unit has hooks, which may edit the copy once and rely on that later. Edits then
	// last until the source changes. Otherwise each Sync restores the module's files.
	Hooked bool

	Env      proc.Env // for git, registries, buckets and TF_DATA_DIR
	OpenTofu bool     // chooses the default registry and the CLI configuration
}

// A Layout says where a unit runs.
type Layout struct {
	Root    string // the copy of everything before the source's "//"
	WorkDir string // where the engine runs: Root, or a folder in it
	InPlace bool   // Root and WorkDir are the unit's own folder
}

// Locate returns the layout that Sync gives the unit. It downloads and writes nothing.
func Locate(spec Spec) (Layout, error) {
	layout, _, err := locate(spec)
	return layout, err
}

func locate(spec Spec) (Layout, source.Address, error) {
	unitDir := filepath.Clean(spec.UnitDir)
	addr, err := source.ParseAddress(cmp.Or(spec.Source, "."), unitDir)
	if err != nil {
		return Layout{}, source.Address{}, err
	}
	root := filepath.Join(spec.downloadDir(), source.HashName(filepath.ToSlash(unitDir)), addr.FolderName())
	if spec.Source == "" {
		inPlace, err := runsInPlace(unitDir, root, spec.Env, spec.Legacy)
		if err != nil {
			return Layout{}, source.Address{}, err
		}
		if inPlace {
			return Layout{Root: unitDir, WorkDir: unitDir, InPlace: true}, addr, nil
		}
	}
	return Layout{Root: root, WorkDir: filepath.Join(root, addr.Subdir())}, addr, nil
}

func (s Spec) downloadDir() string {
	return files.From(s.UnitDir, cmp.Or(s.DownloadDir, defaultDownloadDir))
}
