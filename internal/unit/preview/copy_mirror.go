package preview

import (
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
)

// mirror is a view of the file system in which some files differ. The directories that lead to those files are real,
// and everything beside them is a link to the original. So every relative path, however far up it goes, finds what it
// would find from the original, and nothing is written there.
type mirror struct {
	root  string
	files map[string][]byte // by the absolute path of the original
}

func (m *mirror) path(original string) string {
	return filepath.Join(m.root, strings.TrimPrefix(original, filepath.VolumeName(original)))
}

func (m *mirror) build() error {
	dirs := map[string]bool{}
	for original, content := range m.files {
		if err := os.MkdirAll(filepath.Dir(m.path(original)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(m.path(original), content, 0o600); err != nil {
			return err
		}
		for dir := filepath.Dir(original); !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	for dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !os.IsPermission(err) { // an ancestor may allow only passing through
			return err
		}
		for _, entry := range entries {
			original := filepath.Join(dir, entry.Name())
			if _, differs := m.files[original]; differs || dirs[original] || files.IsVault(entry.Name()) {
				continue
			}
			if err := os.Symlink(original, m.path(original)); err != nil {
				return err
			}
		}
	}
	return nil
}

// differingHeads strips from two paths the last elements that they share.
func differingHeads(a, b string) (string, string) {
	for filepath.Base(a) == filepath.Base(b) && filepath.Dir(a) != a && filepath.Dir(b) != b {
		a, b = filepath.Dir(a), filepath.Dir(b)
	}
	return a, b
}
