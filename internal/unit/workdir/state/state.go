// Package state reads as much of a state file and of a backend record as a working directory needs.
package state

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

const (
	// DefaultWorkspace is the workspace of a directory in which none was selected.
	DefaultWorkspace = "default"
	// RecordFile is the file, in the engine's data directory, in which init saves the backend's settings.
	RecordFile = "terraform.tfstate"
)

// File is a state file. An encrypted one shows only its Lineage and Serial.
type File struct {
	Version   int
	Lineage   string
	Serial    uint64
	Outputs   map[string]json.RawMessage
	Resources []json.RawMessage
	Raw       []byte `json:"-"`
}

// Parse reads a state file. Empty text is an empty state.
func Parse(text []byte) (*File, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return &File{Version: 4}, nil
	}
	file := &File{Raw: text}
	return file, json.Unmarshal(text, file)
}

// Opaque reports whether only the engine can read the outputs and resources.
func (f *File) Opaque() bool { return f.Version != 4 }

// IsEmpty reports whether the state is known to have neither resources nor outputs.
func (f *File) IsEmpty() bool { return !f.Opaque() && len(f.Resources)+len(f.Outputs) == 0 }

// Backend is a backend's type with its settings.
type Backend struct {
	Type   string
	Config map[string]json.RawMessage
}

// Text returns a setting that is a string, and "" for any other.
func (b Backend) Text(name string) (text string) {
	_ = json.Unmarshal(b.Config[name], &text)
	return text
}

// ReadRecord returns the backend that the last init saved in a data directory.
func ReadRecord(dataDir string) (Backend, error) {
	var record struct{ Backend Backend }
	content, err := os.ReadFile(filepath.Join(dataDir, RecordFile))
	if err == nil {
		err = json.Unmarshal(content, &record)
	}
	return record.Backend, err
}
