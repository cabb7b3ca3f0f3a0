package backend

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const defaultWorkspace = "default"

// Ref names one state and the credentials to reach it with.
type Ref struct {
	Backend   string
	Config    map[string]cty.Value // Known and unmarked. A null counts as unset.
	Workspace string               // Empty means "default".
	Dir       string               // The engine's working directory, the base of relative paths.
	Env       proc.Env             // The only source of credentials.
}

func (r Ref) workspace() string { return cmp.Or(r.Workspace, defaultWorkspace) }

func (r Ref) variable(name string) string { return r.Env[name] }

// path resolves a path as the engine would, from the real location of its working directory.
func (r Ref) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(files.Resolve(r.Dir), path)
}

// homePath is path for the settings in which the engine also expands a leading "~".
func (r Ref) homePath(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(cmp.Or(r.Env["HOME"], r.Env["USERPROFILE"]), rest)
	}
	return r.path(path)
}

// fileOrText returns the content of the file that text names, or else text.
func (r Ref) fileOrText(text string) string {
	if content, err := os.ReadFile(r.homePath(text)); err == nil {
		return string(content)
	}
	return text
}
