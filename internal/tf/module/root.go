package module

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// Root is a root module's directory, together with what init left in it.
type Root struct {
	Dir      string
	Env      proc.Env
	OpenTofu bool
	Cache    *Cache // may be nil
}

// DataDir is the engine's data directory, spelled as the engine spells it: relative to Dir, unless it is absolute.
func (r Root) DataDir() string {
	return cmp.Or(r.Env["TF_DATA_DIR"], ".terraform")
}

// DataPath is the path of a file in the engine's data directory, or with "." of that directory.
func (r Root) DataPath(name string) string { return r.Path(filepath.Join(r.DataDir(), name)) }

// Path resolves a path as the engine does, which runs in Dir.
func (r Root) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir := r.Dir
	if strings.HasPrefix(filepath.Clean(path), "..") { // the parent is that of the real directory, not of a link to it
		dir = files.Resolve(dir)
	}
	return filepath.Join(dir, path)
}

// Workspace is the value of terraform.workspace.
func (r Root) Workspace() string {
	selected, _ := os.ReadFile(r.DataPath("environment"))
	return cmp.Or(r.Env["TF_WORKSPACE"], strings.TrimSpace(string(selected)), "default")
}
