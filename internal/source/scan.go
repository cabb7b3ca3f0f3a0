package source

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"furrow/internal/sys/memo"
	"furrow/internal/tf/module"
)

// A fileVersion tells when a file must be read again within one run. No run trusts another's.
type fileVersion struct {
	path           string
	size, modified int64
}

// A scanner lists folders. It reads each file once, however many units copy it.
type scanner struct {
	contents memo.Map[fileVersion, content]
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
		e := entry{name: path.Join(name, child), from: filepath.Join(dir, child)}
		childIncluded := included || w.keep.includes(e.name)
		wanted := childIncluded || w.keep.isVisible(e.name)
		if !wanted && !w.keep.mayIncludeBelow(e.name) {
			continue
		}
		info, err := os.Stat(e.from)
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
			if err := w.folder(e.from, e.name, childIncluded, append(ancestors, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) add(e entry, info fs.FileInfo) error {
	e.mode = info.Mode()
	if e.mode.IsRegular() {
		var err error
		version := fileVersion{e.from, info.Size(), info.ModTime().UnixNano()}
		e.content, err = w.scanner.contents.Do(version, func() (content, error) { return readContent(e.from, e.name) })
		if os.IsNotExist(err) {
			return nil
		} else if err != nil {
			return err
		}
	} else if !e.mode.IsDir() {
		return nil // a socket, pipe or device
	}
	w.found = append(w.found, e)
	return nil
}

// scanDownload lists all of a download. Symbolic links stay links, so it cannot reach files outside itself.
func scanDownload(dir string) (tree, error) {
	var found tree
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if isBookkeeping(d.Name()) || d.Name() == ".git" {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		e := entry{name: name, from: filepath.Join(dir, name), mode: info.Mode()}
		if e.mode&fs.ModeSymlink != 0 {
			e.link, err = os.Readlink(e.from)
		} else if !e.mode.IsDir() {
			e.content, err = readContent(e.from, name)
		}
		found = append(found, e)
		return err
	})
	return found, err
}

func readContent(file, name string) (content, error) {
	f, err := os.Open(file)
	if err != nil {
		return content{}, err
	}
	defer func() { _ = f.Close() }()
	return describe(f, name)
}

func describe(r io.Reader, name string) (content, error) {
	hash := sha256.New()
	var c content
	buffer := make([]byte, 4096)
	for first := true; ; first = false {
		n, err := r.Read(buffer)
		if first {
			c.state, c.rendered = isState(name, buffer[:n]), module.IsRendered(name, buffer[:n])
		}
		hash.Write(buffer[:n])
		if err == io.EOF {
			hash.Sum(c.sum[:0])
			return c, nil
		} else if err != nil {
			return content{}, err
		}
	}
}
