package plan

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"

	"furrow/internal/tf/state"
)

const (
	formerStateEntry = "tfstate-prev" // the state as it was stored, before the plan refreshed it
	modulesPrefix    = "tfconfig/m-"  // is followed by a module's key, a slash and a file's name
)

// ErrOpaque says that only the engine can read a file.
var ErrOpaque = errors.New("the file is encrypted, or is no saved plan")

// A Snapshot is the code and the states that a saved plan carries. The engine shows and applies the plan by these, and
// not by what its directory holds.
type Snapshot struct {
	// Modules holds the files of each module call, by the call's key and the file's name. The root module's key is empty.
	Modules map[string]map[string][]byte
	States  []*state.File // before and after the refresh
}

// ReadSnapshot reads the snapshot in a saved plan.
func ReadSnapshot(path string) (*Snapshot, error) {
	archive, err := openArchive(path)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Modules: map[string]map[string][]byte{}}
	for _, entry := range archive.File {
		rest, found := strings.CutPrefix(entry.Name, modulesPrefix)
		if key, name, _ := strings.Cut(rest, "/"); found && name != "" {
			if s.Modules[key] == nil {
				s.Modules[key] = map[string][]byte{}
			}
			if s.Modules[key][name], err = fs.ReadFile(archive, entry.Name); err != nil {
				return nil, err
			}
		}
	}
	if s.Modules[""] == nil {
		return nil, errors.New("the saved plan has no root module")
	}
	for _, name := range []string{formerStateEntry, stateEntry} {
		text, err := fs.ReadFile(archive, name)
		if err != nil {
			return nil, err
		}
		file, err := state.Parse(text)
		if err != nil {
			return nil, err
		}
		s.States = append(s.States, file)
	}
	return s, nil
}

func openArchive(path string) (*zip.Reader, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if IsOpaque(content) {
		return nil, ErrOpaque
	}
	return zip.NewReader(bytes.NewReader(content), int64(len(content)))
}
