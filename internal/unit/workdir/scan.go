package workdir

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/memo"
)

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
