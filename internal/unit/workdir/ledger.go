package workdir

import (
	"crypto/sha256"
	"encoding/json"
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

const formatVersion = 1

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
	Version int                    `json:"version"`
	Files   map[string]ledgerEntry `json:"files"`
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
	if err := l.readList(); err != nil {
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

func (l *Ledger) readList() error {
	text, err := os.ReadFile(l.path(listName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored list
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err == nil && stored.Version != formatVersion {
		err = fmt.Errorf("version %d is not one that this furrow knows", stored.Version)
	}
	l.listed = stored.Files
	return err
}

func (l *Ledger) writeList(fileSet map[string]ledgerEntry) error {
	if len(fileSet) == 0 {
		return files.Remove(l.path(listName))
	}
	text, err := json.MarshalIndent(list{Version: formatVersion, Files: fileSet}, "", "  ")
	if err == nil {
		_, err = files.Update(l.path(listName), append(text, '\n'), 0o600)
	}
	return err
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
