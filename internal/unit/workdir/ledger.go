package workdir

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// This file knows which files of a root module furrow wrote, and replaces them as a set.
//
// A rendered file says so in its first line. The others, a program's output or a patched working copy, are listed in
// a file beside them.

// listName is the name of the list. It exists only while it has entries.
const listName = ".furrow-files.json"

var listFormat = files.Format[list]{Version: 1, Mode: 0o600}

// File is a file that furrow writes.
type File struct {
	Name    string
	Content []byte
	// Secret makes the file private, and keeps its hash out of the list.
	Secret bool
	// Original is the content of the working copy that this file stands in for, and that comes back after it.
	Original []byte
}

// list is the content of the file listName.
type list struct {
	Files map[string]ledgerEntry `json:"files"`
}

type ledgerEntry struct {
	// Prints identify what furrow wrote. There are two while a file is being replaced.
	Prints   []string `json:"prints"`
	Secret   bool     `json:"secret,omitempty"`
	Original []byte   `json:"original,omitempty"`
}

func fingerprint(content []byte, secret bool) string {
	if secret {
		return fmt.Sprintf("size:%d", len(content))
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content))
}

// Ledger is the state of one directory when it was opened.
type Ledger struct {
	dir    string
	listed map[string]ledgerEntry
	own    map[string]File // what furrow wrote and nobody has replaced since
}

// OpenLedger reads the files that furrow wrote in dir.
func OpenLedger(dir string) (*Ledger, error) {
	l := &Ledger{dir: dir, own: map[string]File{}}
	stored, err := listFormat.Read(l.path(listName))
	if l.listed = stored.Files; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w; delete it, and the files that it lists", l.path(listName), err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, found := range entries {
		name := found.Name()
		listed, isListed := l.listed[name]
		if found.IsDir() || !isListed && !module.IsRenderedFile(l.path(name)) {
			continue
		}
		content, err := os.ReadFile(l.path(name))
		if err != nil {
			return nil, err
		}
		if !isListed || slices.Contains(listed.Prints, fingerprint(content, listed.Secret)) {
			l.own[name] = File{Name: name, Content: content, Secret: listed.Secret, Original: listed.Original}
		}
	}
	return l, nil
}

func (l *Ledger) path(name string) string { return filepath.Join(l.dir, name) }

func (l *Ledger) writeList(fileSet map[string]ledgerEntry) error {
	if len(fileSet) == 0 {
		return files.Remove(l.path(listName))
	}
	return listFormat.Write(l.path(listName), list{fileSet})
}

// Empty reports whether furrow has written nothing here.
func (l *Ledger) Empty() bool { return len(l.own) == 0 }

// Files returns the files that furrow wrote, in no order.
func (l *Ledger) Files() []File { return slices.Collect(maps.Values(l.own)) }

// Pristine is an overlay that shows the directory as it would be without furrow: a nil content stands for no file.
func (l *Ledger) Pristine() map[string][]byte {
	overlay := make(map[string][]byte, len(l.own))
	for name, file := range l.own {
		overlay[name] = file.Original
	}
	return overlay
}

// Change is what has to happen to one file. A nil content stands for no file.
type Change struct {
	Name     string
	Old, New []byte
	Secret   bool
}

// Changes lists, by name, what it takes for files to be all that furrow has written in the directory.
// A file in the way that furrow did not write is an error.
func (l *Ledger) Changes(files []File) ([]Change, error) {
	var changes []Change
	stale := maps.Clone(l.own)
	for _, file := range files {
		delete(stale, file.Name)
		old, err := l.replaceable(file)
		if err != nil {
			return nil, err
		}
		if old == nil || !sameContent(old, file) || file.Secret && !l.own[file.Name].Secret { // its mode has to change
			changes = append(changes, Change{file.Name, old, append([]byte{}, file.Content...), file.Secret || l.own[file.Name].Secret})
		}
	}
	for name, file := range stale {
		changes = append(changes, Change{name, file.Content, file.Original, file.Secret})
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return changes, nil
}

// sameContent overlooks the CRLF that git may put into a rendered file that was committed.
func sameContent(old []byte, file File) bool {
	if module.IsRendered(file.Name, file.Content) && bytes.IndexByte(old, '\r') >= 0 {
		old = bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n"))
	}
	return bytes.Equal(old, file.Content)
}

// replaceable returns what is on disk in the place of file, if furrow may replace it.
func (l *Ledger) replaceable(file File) ([]byte, error) {
	if own, ok := l.own[file.Name]; ok {
		return own.Content, nil
	}
	old, err := os.ReadFile(l.path(file.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	listed, isListed := l.listed[file.Name]
	editedOutput := isListed && listed.Original == nil
	if editedOutput || file.Original != nil || bytes.Equal(old, file.Content) {
		return old, nil
	}
	return nil, fmt.Errorf("%s is in the way, and furrow did not write it: rename it, or delete it if it is an old output. "+
		"If it was copied from a unit's folder or source, do so there too", l.path(file.Name))
}

// Commit makes the changes for files, and returns them. Each file is replaced atomically, and if one cannot be, the
// others are put back. The Ledger is out of date afterwards.
func (l *Ledger) Commit(files []File) ([]Change, error) {
	changes, err := l.Changes(files)
	if err != nil {
		return nil, err
	}
	// The list names both the old and the new files meanwhile, so that a crash orphans neither.
	final := entriesFor(files)
	if len(changes) > 0 {
		if err := l.writeList(union(l.listed, final)); err != nil {
			return nil, err
		}
	}
	for i, change := range changes {
		if err := l.put(change.Name, change.New, change.Secret); err != nil {
			for _, done := range changes[:i] {
				err = errors.Join(err, l.put(done.Name, done.Old, done.Secret))
			}
			return nil, err
		}
	}
	if len(final) == 0 && l.listed == nil {
		return changes, nil
	}
	return changes, l.writeList(final)
}

// Restore puts furrow's files back as they were when the Ledger was opened.
func (l *Ledger) Restore() error {
	now, err := OpenLedger(l.dir)
	if err == nil {
		_, err = now.Commit(l.Files())
	}
	return err
}

// entriesFor leaves out rendered files, which need no entry.
func entriesFor(files []File) map[string]ledgerEntry {
	entries := map[string]ledgerEntry{}
	for _, file := range files {
		if !module.IsRendered(file.Name, file.Content) {
			entries[file.Name] = ledgerEntry{[]string{fingerprint(file.Content, file.Secret)}, file.Secret, file.Original}
		}
	}
	return entries
}

// union gives entries by which both the old and the next content of each file count as furrow's.
func union(old, next map[string]ledgerEntry) map[string]ledgerEntry {
	both := map[string]ledgerEntry{}
	maps.Copy(both, old)
	for name, added := range next {
		added.Prints = slices.Concat(added.Prints, old[name].Prints)
		both[name] = added
	}
	return both
}

func (l *Ledger) put(name string, content []byte, secret bool) error {
	switch {
	case content == nil:
		return files.Remove(l.path(name))
	case secret:
		return files.Write(l.path(name), content, 0o600)
	default:
		return files.Write(l.path(name), content, 0o644)
	}
}
