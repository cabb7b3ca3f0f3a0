package move

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// An edit is the content of one of the user's files before and after a move.
type edit struct {
	Path   string `json:"path"`
	Before []byte `json:"before"`
	After  []byte `json:"after"`

	changes []string // for people, each beginning with its line
}

// replace makes replacements in a file, and keeps its line ends and byte order mark. It leaves out one whose text is not
// spelled plainly there.
func replace(path string, content []byte, replacements []replacement) (_ []byte, changes []string) {
	cleaned, _ := syntax.Clean(path, content) // it has been parsed
	lines := bytes.SplitAfter(content, []byte("\n"))
	var edits []syntax.Edit
	slices.SortFunc(replacements, func(a, b replacement) int { return a.at.Byte - b.at.Byte })
	for _, r := range replacements {
		if r.at.Line > len(lines) || r.at.Byte > len(cleaned) {
			continue
		}
		offset := len(bytes.Join(lines[:r.at.Line-1], nil)) + r.at.Byte - bytes.LastIndexByte(cleaned[:r.at.Byte], '\n') - 1
		if r.at.Line == 1 && bytes.HasPrefix(content, []byte("\ufeff")) {
			offset += len("\ufeff")
		}
		if old := inString(r.old); offset <= len(content) && bytes.HasPrefix(content[offset:], []byte(old)) {
			edits = append(edits, syntax.Edit{Start: offset, End: offset + len(old), Text: inString(r.new)})
			changes = append(changes, fmt.Sprintf("%d: %s -> %s", r.at.Line, r.old, r.new))
		}
	}
	return syntax.Splice(content, edits), changes
}

func inString(text string) string {
	return strings.TrimSuffix(strings.TrimPrefix(value.Quote(text), `"`), `"`)
}

func (r *run) makeEdits(byFile map[string][]replacement) error {
	for _, path := range slices.Sorted(maps.Keys(byFile)) {
		before, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if after, changes := replace(path, before, byFile[path]); len(changes) > 0 {
			r.record.Edits = append(r.record.Edits, edit{files.Relative(r.To, path), before, after, changes})
		}
	}
	if err := r.writeRecord(); err != nil {
		return err
	}
	for _, e := range r.record.Edits {
		r.step("edit " + e.Path)
		if err := swap(files.From(r.To, e.Path), e.Before, e.After); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) undoEdits() error {
	for _, e := range r.record.Edits {
		if err := swap(files.From(r.To, e.Path), e.After, e.Before); err != nil {
			return err
		}
	}
	r.record.Edits = nil
	return nil
}

// swap gives a file other content, unless it has been changed or removed since.
func swap(path string, expected, content []byte) error {
	path = files.Resolve(path)
	present, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(present, expected) {
		return nil
	}
	info, statErr := os.Stat(path)
	if err := errors.Join(err, statErr); err != nil {
		return err
	}
	return files.Write(path, content, info.Mode().Perm())
}
