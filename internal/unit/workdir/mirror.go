package workdir

import (
	"context"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/source"
	"furrow/internal/sys/files"
)

// StackManifest is the file that lists what a stack copied into a folder, and so marks that folder as generated.
const StackManifest = ".terragrunt-stack-manifest"

const (
	stackDir  = ".terragrunt-stack"
	stackLock = ".furrow-stack.lock"
)

// A Mirror is a copy of a folder that a stack generates.
type Mirror struct {
	From, To string // folders
	// Added are files of the copy's top level that come from the stack, and win over those of the source.
	Added map[string]AddedFile
	Log   *slog.Logger // may be nil
}

// An AddedFile is the content of a file in [Mirror.Added].
type AddedFile struct {
	Content []byte
	Mode    fs.FileMode
}

// Update brings the copy up to date, hidden files included. It leaves current files alone, and deletes those that
// an earlier copy brought and this one does not. State in the copy is never deleted or replaced.
// It returns the slash-separated names of all that is in the source.
func (m Mirror) Update(ctx context.Context) ([]string, error) {
	leftovers := []string{".git", dataDir, stackDir, StackManifest, stackLock} // of runs in the source
	found, err := new(scanner).local(m.From, filter{hiddenToo: true, omitted: leftovers, destination: m.To})
	if err != nil {
		return nil, err
	}
	if err := editFolder(ctx, m.Log, m.To, stackLock, func(root *os.Root) error { return m.update(root, found) }); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(found.names())), nil
}

func (m Mirror) update(root *os.Root, found tree) error {
	states, fileSet := found.split(entry.isState)
	fileSet = fileSet.without(func(e entry) bool { _, shadowed := m.Added[e.Name]; return shadowed })
	listed := slices.Clone(fileSet)
	for _, name := range slices.Sorted(maps.Keys(m.Added)) {
		listed = append(listed, entry{File: source.File{Name: name}})
	}
	wanted := listed.names()
	stale := slices.DeleteFunc(readManifest(root, ".", StackManifest), func(name string) bool { return wanted[name] })
	absent := states.without(func(e entry) bool { return isPresent(root, e) })
	if err := replaceListed(root, ".", StackManifest, stale, listed, slices.Concat(fileSet, absent)); err != nil {
		return err
	}
	for name, file := range m.Added {
		if err := files.UpdateUnsynced(filepath.Join(m.To, name), file.Content, file.Mode); err != nil {
			return err
		}
	}
	return nil
}
