package backend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"furrow/internal/tf/state"
)

// localFile is the path of a state of the local backend.
type localFile string

func openLocal(ref state.Location) (object, error) {
	config := settings(ref.Config)
	if err := config.exactly(schema{aText: {"path", "workspace_dir"}}); err != nil {
		return nil, err
	}
	return localFile(ref.Address()), nil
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
