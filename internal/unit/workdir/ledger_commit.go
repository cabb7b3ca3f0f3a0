package workdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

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
