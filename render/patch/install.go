package patch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A child module is patched in a copy of its Terraform files, inside the engine's data directory, and the engine's
// record of that one call is pointed at the copy. Neither the source nor the engine's download is written to, so links
// among them do not matter. Init keeps the record until it installs the call again.
const (
	copiesDir  = ".furrow-patched"
	originName = ".furrow-origin.json"
)

// Undo points every patched call at its original again.
func Undo(root module.Root) error {
	return Install(root, nil)
}

// Install makes these the only patches of the child modules, which init must have installed.
// If one cannot be made, nothing changes.
func Install(root module.Root, patches []Patch) error {
	manifest, err := root.Manifest()
	if err != nil {
		return err
	}
	before := slices.Clone(manifest.Modules)
	restoreRecords(root, manifest)

	wanted, copies := ByKey(patches), map[string]moduleCopy{}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if copies[key], err = patchedCopy(root, manifest, wanted[key]); err != nil {
			return err
		}
	}
	base := filepath.Join(root.DataDir(), copiesDir)
	for key, patched := range copies {
		dir := filepath.Join(base, key)
		if err := writeCopy(root.Path(dir), patched); err != nil {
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
func restoreRecords(root module.Root, manifest *module.Manifest) {
	for i, record := range manifest.Modules {
		manifest.Modules[i].Dir = OriginalDir(root, record)
	}
	manifest.Modules = slices.DeleteFunc(manifest.Modules, isCopy)
}

// A moduleCopy is the patched files of one call.
type moduleCopy struct {
	files Sources
	from  origin
}

// patchedCopy returns the copy for one call.
func patchedCopy(root module.Root, manifest *module.Manifest, patches []Patch) (moduleCopy, error) {
	key := patches[0].Key
	if used, err := manifest.InUse(key); err != nil {
		return moduleCopy{}, err
	} else if !used {
		return moduleCopy{}, NotCalled(patches[0])
	}
	dir := manifest.Find(key).Dir
	original, err := ReadSources(root.Path(dir), root.OpenTofu)
	if err != nil {
		return moduleCopy{}, err
	}
	files, err := Edit(original, patches)
	if err != nil {
		return moduleCopy{}, err
	}
	for name, source := range files {
		if files[name], err = pinModulePath(name, source, dir); err != nil {
			return moduleCopy{}, fmt.Errorf("patching %s: %w", module.CallAddress(key), err)
		}
	}
	if mayChange(root, dir) {
		files[guardName] = copyGuard(original, dir, module.CallAddress(key), root.OpenTofu)
	}
	return moduleCopy{files, origin{dir, filesDigest(original), patchesDigest(patches), sums(files)}}, nil
}

// mayChange reports whether a module's files can change without init, as all but a download's can.
func mayChange(root module.Root, dir string) bool {
	resolved, err1 := filepath.EvalSymlinks(root.Path(dir))
	downloads, err2 := filepath.EvalSymlinks(root.Path(root.DataDir()))
	return err1 != nil || err2 != nil || !files.Within(downloads, resolved)
}

// writeCopy writes the origin last, so that a copy that was left half done does not count as in effect.
func writeCopy(dir string, patched moduleCopy) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range patched.files {
		if _, err := files.Update(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	kept := maps.Clone(patched.files)
	kept[originName] = nil
	if err := removeOthers(dir, kept); err != nil {
		return err
	}
	return originFormat.Write(filepath.Join(dir, originName), patched.from)
}

// removeOthers leaves only the named entries in dir, and no dir if there are none.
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
