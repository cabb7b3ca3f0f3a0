package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/atomicfile"
)

// The bookkeeping in a folder that a stack generates.
const (
	StackManifest = ".terragrunt-stack-manifest"
	stackLock     = ".furrow-stack.lock"
)

// A Mirror is a copy of a folder that a stack generates.
type Mirror struct {
	From, To string
	// Added are files of the copy's top level that come from the stack, and win over those of the source.
	Added map[string]AddedFile
}

// An AddedFile is the content of a file in [Mirror.Added].
type AddedFile struct {
	Content []byte
	Mode    fs.FileMode
}

// Mirror brings a copy up to date, hidden files included. It leaves current files alone, and deletes those that
// an earlier copy brought and this one does not. State in the copy is never deleted or replaced.
// It returns the slash-separated names of all that is in the source.
func (f *Fetcher) Mirror(ctx context.Context, m Mirror) ([]string, error) {
	top, err := os.Stat(m.From)
	if err != nil {
		return nil, err
	}
	w := walk{scanner: &f.scanner}
	if err := w.everything(m.From, "", m.To, []fs.FileInfo{top}); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(m.To, 0o777); err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, filepath.Join(m.To, stackLock))
	if err != nil {
		return nil, err
	}
	defer unlock()
	root, err := os.OpenRoot(m.To)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return slices.Sorted(maps.Keys(w.found.names())), m.update(root, w.found)
}

func (m Mirror) update(root *os.Root, found tree) error {
	states, files := found.split(func(e entry) bool { return e.state })
	_, files = files.split(func(e entry) bool { _, shadowed := m.Added[e.name]; return shadowed })
	listed := slices.Clone(files)
	for _, name := range slices.Sorted(maps.Keys(m.Added)) {
		listed = append(listed, entry{name: name})
	}
	wanted := listed.names()
	stale := slices.DeleteFunc(readManifest(root, ".", StackManifest), func(name string) bool { return wanted[name] })
	_, absent := states.split(func(e entry) bool { return isPresent(root, e) })
	copied := workCopy{root: root}
	if err := copied.replace(".", StackManifest, stale, listed, slices.Concat(files, absent)); err != nil {
		return err
	}
	for name, file := range m.Added {
		if _, err := atomicfile.Update(filepath.Join(m.To, name), file.Content, file.Mode); err != nil {
			return err
		}
	}
	return nil
}

// everything lists dir, following links, without the copy itself and what runs in the source have left there.
func (w *walk) everything(dir, name, target string, ancestors []fs.FileInfo) error {
	leftovers := []string{".git", ".terraform", ".terragrunt-stack", defaultDownloadDir, StackManifest, stackLock}
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		e := entry{name: path.Join(name, child.Name()), from: filepath.Join(dir, child.Name())}
		if slices.Contains(leftovers, child.Name()) || isBookkeeping(child.Name()) || e.from == target {
			continue
		}
		info, err := os.Stat(e.from)
		if os.IsNotExist(err) || slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
			continue
		}
		if err == nil {
			err = w.add(e, info)
		}
		if err == nil && info.IsDir() {
			err = w.everything(e.from, e.name, target, append(ancestors, info))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// States returns the paths of the state files, and their backups, under dir.
func States(dir string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	var states []string
	err = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		// The file in .terraform records the backend's settings.
		if err != nil || d.IsDir() || path.Base(path.Dir(name)) == ".terraform" && d.Name() == "terraform.tfstate" {
			return err
		}
		if info, err := d.Info(); err == nil && info.Size() > 0 && holdsState(root, name) {
			states = append(states, filepath.Join(dir, name))
		}
		return nil
	})
	return states, err
}

// RemoveAllButState deletes dir, or everything in it but the state files, whose paths it returns.
func RemoveAllButState(dir string) ([]string, error) {
	states, err := States(dir)
	if err != nil {
		return nil, fmt.Errorf("looking for state in %s: %w", dir, err)
	}
	if len(states) == 0 {
		return nil, os.RemoveAll(dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if err := wipe(root); err != nil {
		return nil, err
	}
	locks, err := doublestar.Glob(root.FS(), "**/.furrow*lock", doublestar.WithNoFollow()) // which wipe spares
	return states, errors.Join(err, removeFiles(root, locks))
}

// LocalDir returns the module's own folder for a local source, and "" for any other.
func LocalDir(source, baseDir string) string {
	addr, err := parseAddress(source, baseDir)
	if err != nil {
		return ""
	}
	if dir, local := addr.localDir(); local {
		return filepath.Join(dir, addr.subdir)
	}
	return ""
}
