package patch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/atomicfile"
	"furrow/internal/tfmodule"
)

// A child module is patched in a copy of its Terraform files, inside the engine's data directory, and the engine's
// record of that one call is pointed at the copy. Neither the source nor the engine's download is written to, so links
// among them do not matter. Init keeps the record until it installs the call again.
const (
	copiesDir     = ".furrow-patched"
	originName    = ".furrow-origin.json"
	formatVersion = 1
)

// origin says what a copy was made from.
type origin struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"`     // the record's Dir before
	Files   string `json:"files"`   // a digest of the original
	Patches string `json:"patches"` // a digest
}

func isCopy(record tfmodule.Installed) bool {
	return path.Base(path.Dir(record.Dir)) == copiesDir
}

func readOrigin(root tfmodule.Root, record tfmodule.Installed) (from origin, ok bool) {
	text, err := os.ReadFile(filepath.Join(root.Path(record.Dir), originName))
	ok = err == nil && json.Unmarshal(text, &from) == nil && from.Version == formatVersion
	return from, ok
}

// OriginalDir returns the directory of an installed module's unpatched files, for root.Path.
func OriginalDir(root tfmodule.Root, record tfmodule.Installed) string {
	if isCopy(record) {
		if from, ok := readOrigin(root, record); ok {
			return from.Dir
		}
	}
	return record.Dir
}

func filesDigest(sources Sources) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		_, _ = fmt.Fprintf(hash, "%q %d %s", name, len(sources[name]), sources[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func patchesDigest(patches []Patch) string {
	hash := sha256.New()
	for _, p := range patches {
		_, _ = fmt.Fprintf(hash, "%q %q %q", p.Type, p.Name, p.Body)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Status is how the installed child modules compare with the patches that are wanted.
type Status int

const (
	// InEffect means that exactly those patches are made, from the modules' present files.
	InEffect Status = iota
	// Different means that other patches are made, or none.
	Different
	// Outdated means that a module has changed since it was copied. Undo must precede an init, or the engine would
	// install what the old copy calls.
	Outdated
)

// Compare tells whether Install would change anything.
func Compare(root tfmodule.Root, patches []Patch) Status {
	var records []tfmodule.Installed
	if manifest, err := root.Manifest(); err == nil { // otherwise init reports it
		records = slices.DeleteFunc(manifest.Modules, func(record tfmodule.Installed) bool { return !isCopy(record) })
	}
	wanted, status := ByKey(patches), InEffect
	if len(records) != len(wanted) {
		status = Different
	}
	for _, record := range records {
		from, ok := readOrigin(root, record)
		if !ok {
			return Outdated
		}
		if sources, err := ReadSources(root.Path(from.Dir), root.OpenTofu); err != nil || filesDigest(sources) != from.Files {
			return Outdated
		}
		if patchesDigest(wanted[record.Key]) != from.Patches {
			status = Different
		}
	}
	return status
}

// Undo points every patched call at its original again.
func Undo(root tfmodule.Root) error {
	return Install(root, nil)
}

// Install makes these the only patches of the child modules, which init must have installed.
// If one cannot be made, nothing changes.
func Install(root tfmodule.Root, patches []Patch) error {
	manifest, err := root.Manifest()
	if err != nil {
		return err
	}
	before := slices.Clone(manifest.Modules)
	restoreRecords(root, manifest)

	wanted, copies := ByKey(patches), map[string]Sources{}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if copies[key], err = patchedCopy(root, manifest, wanted[key]); err != nil {
			return err
		}
	}
	base := filepath.Join(root.DataDir(), copiesDir)
	for key, files := range copies {
		dir := filepath.Join(base, key)
		if err := writeCopy(root.Path(dir), files); err != nil {
			return err
		}
		manifest.Find(key).Dir = filepath.ToSlash(dir)
	}
	if !slices.Equal(before, manifest.Modules) {
		if err := manifest.Save(); err != nil {
			return err
		}
	}
	return removeOthers(root.Path(base), copies)
}

// restoreRecords forgets a call whose copy has lost its origin, which makes init install it again.
func restoreRecords(root tfmodule.Root, manifest *tfmodule.Manifest) {
	for i, record := range manifest.Modules {
		manifest.Modules[i].Dir = OriginalDir(root, record)
	}
	manifest.Modules = slices.DeleteFunc(manifest.Modules, isCopy)
}

// patchedCopy returns the files of the copy for one call.
func patchedCopy(root tfmodule.Root, manifest *tfmodule.Manifest, patches []Patch) (Sources, error) {
	key := patches[0].Key
	if used, err := manifest.InUse(key); err != nil {
		return nil, err
	} else if !used {
		return nil, patches[0].NotCalled()
	}
	dir := manifest.Find(key).Dir
	original, err := ReadSources(root.Path(dir), root.OpenTofu)
	if err != nil {
		return nil, err
	}
	files, err := Edit(original, patches)
	if err != nil {
		return nil, err
	}
	for name, source := range files {
		if files[name], err = pinModulePath(name, source, dir); err != nil {
			return nil, fmt.Errorf("patching %s: %w", tfmodule.Address(key), err)
		}
	}
	if mayChange(root, dir) {
		files[guardName] = guard(original, dir, tfmodule.Address(key), root.OpenTofu)
	}
	files[originName], err = json.Marshal(origin{formatVersion, dir, filesDigest(original), patchesDigest(patches)})
	return files, err
}

// mayChange reports whether a module's files can change without init, as all but a download's can.
func mayChange(root tfmodule.Root, dir string) bool {
	resolved, err1 := filepath.EvalSymlinks(root.Path(dir))
	downloads, err2 := filepath.EvalSymlinks(root.Path(root.DataDir()))
	return errors.Join(err1, err2) != nil || !strings.HasPrefix(resolved, downloads+string(filepath.Separator))
}

// writeCopy writes the origin last, so that a copy that was left half done does not count as in effect.
func writeCopy(dir string, files Sources) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if name == originName {
			continue
		}
		if _, err := atomicfile.Update(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	if err := removeOthers(dir, files); err != nil {
		return err
	}
	_, err := atomicfile.Update(filepath.Join(dir, originName), files[originName], 0o644)
	return err
}

func removeOthers[T any](dir string, keep map[string]T) error {
	if len(keep) == 0 {
		return os.RemoveAll(dir)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, kept := keep[entry.Name()]; !kept {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
