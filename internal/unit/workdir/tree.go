package workdir

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"

	"furrow/internal/source"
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
