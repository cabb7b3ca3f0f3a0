package workdir

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/memo"
	"furrow/internal/tf/module"
)

// An entry is a file, folder or symbolic link that is to be copied.
type entry struct {
	source.File // its Name starts at the root of the copy
	state       bool
	rendered    bool // by furrow, from a template
}

func newEntry(f source.File) entry {
	regular := f.Mode.IsRegular()
	return entry{File: f, state: regular && isState(f.Name, f.Head), rendered: regular && module.IsRendered(f.Name, f.Head)}
}

func (e entry) isState() bool { return e.state }

// A tree lists each folder before its contents.
type tree []entry

// digest changes with any name, content or executable bit.
func (t tree) digest() string {
	listed := make([]source.File, len(t))
	for i, e := range t {
		listed[i] = e.File
	}
	return source.Digest(listed)
}

// split returns the entries that match, and the others.
func (t tree) split(match func(entry) bool) (matching, rest tree) {
	for _, e := range t {
		if match(e) {
			matching = append(matching, e)
		} else {
			rest = append(rest, e)
		}
	}
	return matching, rest
}

// without returns the entries that do not match.
func (t tree) without(match func(entry) bool) tree { return slices.DeleteFunc(slices.Clone(t), match) }

// under returns the tree as it is when placed in dir.
func (t tree) under(dir string) tree {
	moved := slices.Clone(t)
	for i := range moved {
		moved[i].Name = path.Join(dir, moved[i].Name)
	}
	return moved
}

func (t tree) names() map[string]bool {
	names := make(map[string]bool, len(t))
	for _, e := range t {
		names[e.Name] = true
	}
	return names
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// A fileVersion tells when a file must be read again within one run. No run trusts another's.
type fileVersion struct {
	path, name     string
	size, modified int64
}

// A scanner lists folders. It reads each file once, however many units copy it.
type scanner struct {
	contents  memo.Map[fileVersion, entry]
	downloads memo.Map[string, tree] // by folder
}

// local lists what the filter lets through of a user's folder, following symbolic links.
func (s *scanner) local(dir string, keep filter) (tree, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	w := walk{scanner: s, keep: keep}
	err = w.folder(dir, "", keep.hiddenToo, []fs.FileInfo{info})
	return w.found, err
}

// download lists a download, without any bookkeeping that was committed to it.
func (s *scanner) download(got source.Snapshot) tree {
	found, _ := s.downloads.Do(got.Dir, func() (found tree, _ error) {
		for _, f := range got.Files {
			if !slices.ContainsFunc(strings.Split(f.Name, "/"), isBookkeeping) {
				found = append(found, newEntry(f))
			}
		}
		return found, nil
	})
	return found
}

// A walk is one listing of a user's folder.
type walk struct {
	scanner *scanner
	keep    filter
	found   tree
}

// folder lists dir, whose path in the tree is name. In an included folder hidden files count too.
func (w *walk) folder(dir, name string, included bool, ancestors []fs.FileInfo) error {
	children, err := w.keep.children(dir, name)
	if err != nil {
		return err
	}
	for _, child := range children {
		e := source.File{Name: path.Join(name, child), Path: filepath.Join(dir, child)}
		childIncluded := included || w.keep.includes(e.Name)
		wanted := childIncluded || w.keep.isVisible(e.Name)
		if !wanted && !w.keep.mayIncludeBelow(e.Name) {
			continue
		}
		info, err := os.Stat(e.Path)
		switch {
		case os.IsNotExist(err): // a dangling link, or a file that another unit just removed
			continue
		case err != nil:
			return err
		case slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			continue // a link to a folder that holds it has no finite copy
		}
		if wanted {
			if err := w.add(e, info); err != nil {
				return err
			}
		}
		if info.IsDir() {
			if err := w.folder(e.Path, e.Name, childIncluded, append(ancestors, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) add(f source.File, info fs.FileInfo) error {
	f.Mode = info.Mode()
	if f.Mode.IsDir() {
		w.found = append(w.found, newEntry(f))
	}
	if !f.Mode.IsRegular() { // A socket, pipe or device is not copied.
		return nil
	}
	e, err := w.scanner.contents.Do(fileVersion{f.Path, f.Name, info.Size(), info.ModTime().UnixNano()}, func() (_ entry, err error) {
		f.Content, err = source.ReadContent(f.Path)
		return newEntry(f), err
	})
	if err == nil {
		e.Mode = f.Mode
		w.found = append(w.found, e)
	} else if !os.IsNotExist(err) {
		return err
	}
	return nil
}
