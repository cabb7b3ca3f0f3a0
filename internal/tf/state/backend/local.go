package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
