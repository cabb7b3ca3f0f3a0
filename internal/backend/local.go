package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const localStateName = "terraform.tfstate"

// localFile is the path of a state of the local backend.
type localFile string

func openLocal(ref Ref) (object, error) {
	config := settings(ref.Config)
	if err := config.exactly(schema{aText: {"path", "workspace_dir"}}); err != nil {
		return nil, err
	}
	path := cmp.Or(config.text("path"), localStateName)
	if ref.workspace() != defaultWorkspace {
		path = filepath.Join(cmp.Or(config.text("workspace_dir"), localStateName+".d"), ref.workspace(), localStateName)
	}
	return localFile(ref.path(path)), nil
}

// path resolves a path as the engine would, from the real location of its working directory.
func (r Ref) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if dir, err := filepath.EvalSymlinks(r.Dir); err == nil {
		return filepath.Join(dir, path)
	}
	return filepath.Join(r.Dir, path)
}

// homePath is path for the settings in which the engine also expands a leading "~".
func (r Ref) homePath(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(cmp.Or(r.Env["HOME"], r.Env["USERPROFILE"]), rest)
	}
	return r.path(path)
}

func (f localFile) String() string { return string(f) }

func (f localFile) read(context.Context) ([]byte, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoState
	} else if err != nil {
		return nil, err
	}
	state, err := readBody(file)
	// The engine empties the file before it writes, so this is a write in progress or one that failed.
	if errors.Is(err, ErrNoState) {
		if backup, statErr := os.Stat(string(f) + ".backup"); statErr == nil && backup.Size() > 0 {
			return nil, fmt.Errorf("%w: it is empty, but its .backup is not; restore the backup, or delete the empty file", errIncomplete)
		}
	}
	return state, err
}
