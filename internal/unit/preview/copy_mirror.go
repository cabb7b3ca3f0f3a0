package preview

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/files"
)

// A mirror is a view of a part of the file system in which some files differ. Nothing is written to the original.
//
// Each of its trees consists of real files and folders, so that a program which packs one gets the same archive as from
// the original. If the mirror stands for more than one folder's parent, everything beside the way to a tree is a link
// to the original, and every relative path, however far up it goes, finds what it would find from there.
type mirror struct {
	root   string // the mirror's own directory
	anchor string // the directory for which root stands; empty for the whole file system
	trees  []string
	skip   []string          // folders within the trees that the mirror does without
	files  map[string][]byte // the files that differ, by the absolute path of the original
}

func (m *mirror) path(original string) string {
	return filepath.Join(m.root, strings.TrimPrefix(strings.TrimPrefix(original, m.anchor), filepath.VolumeName(original)))
}

func (m *mirror) isInTree(path string) bool {
	return slices.ContainsFunc(m.trees, func(tree string) bool { return files.Within(tree, path) })
}

func (m *mirror) build() error {
	above := map[string]bool{}
	for _, tree := range m.trees {
		if m.isInTree(filepath.Dir(tree)) && filepath.Dir(tree) != tree {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(m.path(tree)), 0o700), m.copyDir(tree)); err != nil {
			return err
		}
		for dir := filepath.Dir(tree); m.anchor == "" && !above[dir]; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	return m.linkBeside(above)
}

// linkBeside links to all in the folders above the trees that is not on the way to one.
func (m *mirror) linkBeside(above map[string]bool) error {
	for dir := range above {
		entries, err := os.ReadDir(dir)
		if err != nil && !os.IsPermission(err) && !os.IsNotExist(err) { // an ancestor may allow only passing through, or be yet to come
			return err
		}
		for _, entry := range entries {
			original := filepath.Join(dir, entry.Name())
			if above[original] || m.isInTree(original) || files.IsVault(entry.Name()) {
				continue
			}
			if err := os.Symlink(original, m.path(original)); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyDir keeps the modes and times, which an archive may record.
func (m *mirror) copyDir(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err := errors.Join(err, os.Mkdir(m.path(dir), 0o700)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for original, content := range m.files {
		if filepath.Dir(original) == dir {
			if err := os.WriteFile(m.path(original), content, 0o600); err != nil {
				return err
			}
		}
	}
	for _, entry := range entries {
		if err := m.copyEntry(filepath.Join(dir, entry.Name()), entry); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(os.Chmod(m.path(dir), info.Mode().Perm()|0o700), os.Chtimes(m.path(dir), info.ModTime(), info.ModTime()))
}

func (m *mirror) copyEntry(original string, entry fs.DirEntry) error {
	switch _, differs := m.files[original]; {
	case differs, slices.Contains(m.skip, original), files.IsVault(entry.Name()), entry.Name() == ".terragrunt-cache":
		return nil
	case entry.IsDir():
		return m.copyDir(original)
	case entry.Type() == fs.ModeSymlink:
		target, err := os.Readlink(original)
		if err != nil {
			return err
		}
		return os.Symlink(target, m.path(original))
	case !entry.Type().IsRegular(), os.Link(original, m.path(original)) == nil: // a hard link is a real file, and costs nothing
		return nil
	}
	return copyFile(original, m.path(original))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrPermission) { // the engine could not read it either
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// Counterpart makes an empty directory below root from which every path that begins with ".." finds what it would from
// original. Neither that nor the directories above it need exist.
func Counterpart(root, original string) (string, error) {
	existing := original
	for !files.Exists(existing) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
	}
	original = filepath.Join(files.Resolve(existing), files.Relative(existing, original))
	m, above := &mirror{root: root, trees: []string{original}}, map[string]bool{}
	for dir := filepath.Dir(original); !above[dir]; dir = filepath.Dir(dir) {
		above[dir] = true
	}
	if err := os.MkdirAll(m.path(original), 0o700); err != nil {
		return "", err
	}
	return m.path(original), m.linkBeside(above)
}

// differingHeads strips from two paths the last elements that they share.
func differingHeads(a, b string) (string, string) {
	for filepath.Base(a) == filepath.Base(b) && filepath.Dir(a) != a && filepath.Dir(b) != b {
		a, b = filepath.Dir(a), filepath.Dir(b)
	}
	return a, b
}
