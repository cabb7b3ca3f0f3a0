package source

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// An entry is a file, folder or symbolic link that is to be copied.
type entry struct {
	name string // slash-separated, from the root of the copy
	from string // where it is now
	mode fs.FileMode
	link string // the target of a symbolic link
	content
}

func (e entry) isState() bool { return e.state }

// content describes the bytes of a file.
type content struct {
	sum      [sha256.Size]byte
	state    bool
	rendered bool // by furrow, from a template
}

// A tree lists each folder before its contents.
type tree []entry

// digest changes with any name, content or executable bit.
func (t tree) digest() string {
	hash := sha256.New()
	for _, e := range t {
		_, _ = fmt.Fprintf(hash, "%q %d %q %x\n", e.name, e.mode&(fs.ModeType|0o100), e.link, e.sum)
	}
	return hex.EncodeToString(hash.Sum(nil))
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
		moved[i].name = path.Join(dir, moved[i].name)
	}
	return moved
}

func (t tree) names() map[string]bool {
	names := make(map[string]bool, len(t))
	for _, e := range t {
		names[e.name] = true
	}
	return names
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
