package workdir

import (
	"bytes"
	"encoding/gob"
	"os"
	"path"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
)

// Terragrunt's bookkeeping. furrow keeps it true, so that each tool removes the files that the other copied.
const (
	sourceManifest = ".terragrunt-source-manifest" // in the root: what came from the source
	unitManifest   = ".terragrunt-module-manifest" // in the working directory: what came from the unit's folder
	versionFile    = ".terragrunt-source-version"  // in the root: without it Terragrunt fetches again
)

// InitRequiredFile is Terragrunt's mark, in a working directory, that init must run. An Update leaves it when
// it replaces files of a unit with hooks. Whoever runs init removes it.
const InitRequiredFile = ".terragrunt-init-required"

// furrow's own bookkeeping, in the root.
const (
	stampFile = ".furrow-source"
	syncLock  = ".furrow-source.lock"
)

func isBookkeeping(base string) bool {
	return slices.Contains([]string{sourceManifest, unitManifest, versionFile, InitRequiredFile, stampFile, syncLock, borrowLock, unitRecordFile}, base)
}

// A manifestRecord is one item of a manifest's gob stream. A folder's record points at a manifest inside it.
type manifestRecord struct {
	Path  string // absolute
	IsDir bool
}

// readManifest returns the names that the manifest in dir lists, each folder and its own manifest after its
// contents. It leaves out what is not below dir.
func readManifest(root *os.Root, dir, manifest string) []string {
	data, err := root.ReadFile(path.Join(dir, manifest))
	if err != nil {
		return nil
	}
	var names []string
	for _, record := range decodeManifest(data) {
		below, ok := files.Below(filepath.Join(root.Name(), dir), record.Path)
		if !ok || below == "." {
			continue
		}
		name := path.Join(dir, filepath.ToSlash(below))
		if record.IsDir {
			names = append(append(names, readManifest(root, name, manifest)...), path.Join(name, manifest))
		}
		names = append(names, name)
	}
	return names
}

// decodeManifest returns the records before the first damaged one.
func decodeManifest(data []byte) (records []manifestRecord) {
	for decoder := gob.NewDecoder(bytes.NewReader(data)); ; {
		var record manifestRecord
		if decoder.Decode(&record) != nil {
			return records
		}
		records = append(records, record)
	}
}

// Copied reports whether the last Update brought a file of the working directory, from the source or the unit's folder.
// If the copy cannot be opened, it says yes.
func (l Layout) Copied(name string) bool {
	root, err := os.OpenRoot(l.Root)
	if err != nil {
		return true
	}
	defer func() { _ = root.Close() }()
	subdir, _ := filepath.Rel(l.Root, l.WorkDir) // one is in the other
	subdir = filepath.ToSlash(subdir)
	listed := slices.Concat(readManifest(root, ".", sourceManifest), readManifest(root, subdir, unitManifest))
	return slices.Contains(listed, path.Join(subdir, name))
}

// replaceListed removes the stale files, lists those that are to be in the copy in the manifest in dir, and places
// the wanted ones. In that order no copied file is left unlisted, wherever it stops.
func replaceListed(root *os.Root, dir, manifest string, stale []string, listed, wanted tree) error {
	if err := removeFiles(root, stale); err != nil {
		return err
	}
	if err := writeManifest(root, dir, manifest, listed); err != nil {
		return err
	}
	return placeAll(root, wanted)
}

// writeManifest lists all files of a tree in one manifest, which Terragrunt reads as well as its own nested ones.
func writeManifest(root *os.Root, dir, manifest string, files tree) error {
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	for _, e := range files {
		if e.Mode.IsDir() {
			continue
		}
		if err := encoder.Encode(manifestRecord{Path: filepath.ToSlash(filepath.Join(root.Name(), e.Name))}); err != nil {
			return err
		}
	}
	return updateFile(root, path.Join(dir, manifest), data.Bytes())
}
