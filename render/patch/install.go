package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/lang/syntax"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A child module is rendered and patched in a copy of its Terraform files, inside the engine's data directory, and the
// engine's record of that one call is pointed at the copy. Neither the source nor the engine's download is written to, so
// links among them do not matter. Init keeps the record until it installs the call again.

// Render is what the templates of a called module were rendered to.
type Render struct {
	Key   string  // of the call
	Dir   string  // of the module's own files, for module.Root.Path
	Files Sources // they take the place of any rendered files that the module comes with
	// Records are those of the local calls that lead to the module, and of those that it makes. Init would look for
	// the latter beside the copy.
	Records []module.Installed
	// Root says that the engine runs the copy as a root module, as it does in a test.
	Root bool
	// Overlay has files that differ from those in Dir, such as the outputs of programs. A nil content stands for no file.
	Overlay Sources
}

// CopyDir is the directory of the copy for a call, for root.Path.
func CopyDir(root module.Root, key string) string {
	return filepath.Join(root.DataDir(), module.CopiesDir, key)
}

// Install makes these the only renders and patches of the child modules, and reports whether that changed anything.
// Init must have installed the modules that are only patched. If a patch cannot be made, nothing changes.
func Install(root module.Root, renders []Render, patches []Patch) (changed bool, _ error) {
	manifest, err := root.Manifest()
	if err != nil {
		return false, err
	}
	before := slices.Clone(manifest.Modules)
	restoreRecords(root, manifest)
	copies, err := makeCopies(root, manifest, renders, ByKey(patches))
	if err != nil {
		return false, err
	}
	for i, record := range manifest.Modules {
		if made, found := copies[record.Key]; found {
			manifest.Modules[i].Dir = filepath.ToSlash(CopyDir(root, record.Key))
			was, _ := readOrigin(root, manifest.Modules[i])
			changed = changed || !maps.Equal(was.Sums, made.from.Sums)
			if err := writeCopy(root.Path(CopyDir(root, record.Key)), made); err != nil {
				return false, err
			}
		}
	}
	if !slices.Equal(before, manifest.Modules) {
		if err := manifest.Save(); err != nil {
			return false, err
		}
		changed = true
	}
	return changed, removeOthers(root.Path(CopyDir(root, "")), copies)
}

func makeCopies(root module.Root, manifest *module.Manifest, renders []Render, patches map[string][]Patch) (map[string]moduleCopy, error) {
	addRecords(manifest, renders)
	wanted := map[string]Render{}
	for _, render := range renders {
		wanted[render.Key] = render
	}
	for _, key := range slices.Sorted(maps.Keys(patches)) {
		if _, rendered := wanted[key]; rendered {
			continue
		}
		if err := assumeCallers(root, manifest, wanted, key); err != nil {
			return nil, err
		}
		if used, err := manifest.InUse(key); err != nil {
			return nil, err
		} else if !used {
			return nil, NotCalled(patches[key][0])
		}
		wanted[key] = Render{Key: key, Dir: manifest.Find(key).Dir}
	}
	// Init never drops the record of a call that is gone, which the guard would take for a module without its render.
	var gone []module.Installed
	for _, record := range unrendered(root, manifest.Modules) {
		if _, copied := wanted[record.Key]; !copied && assumeCallers(root, manifest, wanted, record.Key) == nil {
			if used, err := manifest.InUse(record.Key); err == nil && !used {
				gone = append(gone, record)
			}
		}
	}
	manifest.Modules = slices.DeleteFunc(manifest.Modules, func(record module.Installed) bool { return slices.Contains(gone, record) })

	copies := map[string]moduleCopy{}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		var err error
		if copies[key], err = makeCopy(root, wanted[key], patches[key]); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// unrendered lists the records that lead the engine to a folder with templates.
func unrendered(root module.Root, records []module.Installed) (found []module.Installed) {
	hasTemplates := map[string]bool{}
	for _, record := range records {
		if _, seen := hasTemplates[record.Dir]; !seen {
			templates, _ := module.TemplateNames(root.Path(record.Dir)) // the engine reports a missing module
			hasTemplates[record.Dir] = len(templates) > 0
		}
		if hasTemplates[record.Dir] && record.Key != "" && !strings.HasPrefix(record.Key, module.TestKeys) {
			found = append(found, record)
		}
	}
	return found
}

// addRecords puts the Records of renders into the manifest, in the place of any others with their keys.
func addRecords(manifest *module.Manifest, renders []Render) {
	places := map[string]int{}
	for i, record := range manifest.Modules {
		places[record.Key] = i
	}
	for _, render := range renders {
		for _, record := range append([]module.Installed{{Dir: "."}}, render.Records...) {
			i, found := places[record.Key]
			if !found {
				places[record.Key], manifest.Modules = len(manifest.Modules), append(manifest.Modules, record)
			} else if old := manifest.Modules[i]; old.Dir != record.Dir || path.Clean(old.Source) != path.Clean(record.Source) {
				manifest.Modules[i] = record
			}
		}
	}
}

// assumeCallers tells the manifest the calls of the rendered modules on the way to a call, as no copy may have them yet.
func assumeCallers(root module.Root, manifest *module.Manifest, renders map[string]Render, key string) error {
	for i, char := range key {
		if render := renders[key[:i]]; char == '.' && render.Files != nil {
			_, sources, err := render.Sources(root)
			if err != nil {
				return err
			}
			mod, diags := (&module.Module{OpenTofu: root.OpenTofu}).With(sources)
			if diags.HasErrors() {
				return syntax.Err(diags)
			}
			manifest.Assume(render.Key, mod.Calls())
		}
	}
	return nil
}

// Sources returns the module's own files, and those that the engine is to read before any patch.
func (r Render) Sources(root module.Root) (original, rendered Sources, err error) {
	if original, err = ReadSources(root.Path(r.Dir), root.OpenTofu); err != nil {
		return nil, nil, err
	}
	rendered = maps.Clone(original)
	maps.Copy(rendered, r.Overlay)
	if maps.DeleteFunc(rendered, func(_ string, content []byte) bool { return content == nil }); r.Files != nil {
		maps.DeleteFunc(rendered, module.IsRendered)
	}
	for name, content := range r.Files {
		if rendered[name] != nil {
			return nil, nil, fmt.Errorf("%s is in the way, and furrow did not write it: rename it", filepath.Join(r.Dir, name))
		}
		rendered[name] = content
	}
	return original, rendered, nil
}

// restoreRecords forgets a call whose copy has lost its origin, which makes init install it again.
func restoreRecords(root module.Root, manifest *module.Manifest) {
	for i, record := range manifest.Modules {
		manifest.Modules[i].Dir = root.OriginalDir(record)
	}
	manifest.Modules = slices.DeleteFunc(manifest.Modules, module.Installed.IsCopy)
}

// A moduleCopy is the rendered and patched files of one call.
type moduleCopy struct {
	files Sources
	from  origin
	mode  fs.FileMode
}

// makeCopy takes a Render without Files for a module that is only patched.
func makeCopy(root module.Root, render Render, patches []Patch) (moduleCopy, error) {
	original, rendered, err := render.Sources(root)
	if err != nil {
		return moduleCopy{}, err
	}
	files, err := Edit(rendered, patches)
	if err != nil {
		return moduleCopy{}, err
	}
	dir := filepath.ToSlash(render.Dir)
	pinned := map[string]string{"path.module": dir}
	if render.Root {
		pinned["path.root"] = dir
	}
	for name, source := range files {
		if files[name], err = pinPaths(name, source, pinned); err != nil {
			return moduleCopy{}, fmt.Errorf("copying %s: %w", module.CallAddress(render.Key), err)
		}
	}
	if mayChange(root, dir) && !render.Root {
		files[guardName] = copyGuard(original, render, root.OpenTofu)
	}
	made := moduleCopy{files, origin{dir, filesDigest(original), patchesDigest(patches), render.digest(), sums(files)}, 0o644}
	if len(render.Overlay) > 0 { // a program's output may be secret
		made.mode = 0o600
	}
	return made, nil
}

// mayChange reports whether a module's files can change without init, as all but a download's can.
func mayChange(root module.Root, dir string) bool {
	resolved, err1 := filepath.EvalSymlinks(root.Path(dir))
	downloads, err2 := filepath.EvalSymlinks(root.Path(root.DataDir()))
	return err1 != nil || err2 != nil || !files.Within(downloads, resolved)
}

// writeCopy writes the origin last. Its sums show a copy that was left half done, or that a crash has damaged.
func writeCopy(dir string, patched moduleCopy) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range patched.files {
		if err := files.UpdateUnsynced(filepath.Join(dir, name), content, patched.mode); err != nil {
			return err
		}
	}
	kept := maps.Clone(patched.files)
	kept[module.OriginFile] = nil
	if err := removeOthers(dir, kept); err != nil {
		return err
	}
	return originFormat.Write(filepath.Join(dir, module.OriginFile), patched.from)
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
