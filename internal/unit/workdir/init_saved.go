package workdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// DataPath is the path of a file in the engine's data directory, or with "." of that directory.
func DataPath(root module.Root, name string) string {
	return root.Path(filepath.Join(root.DataDir(), name))
}

// savedName is the file in which init saves the backend's settings. Despite its name it holds no state.
const savedName = "terraform.tfstate"

// Backend is what the last init saved about a directory's backend.
type Backend struct {
	Type   string
	Config json.RawMessage // an object, with null for what is not set
}

// SavedBackend reads the backend for which root was initialized. The error is fs.ErrNotExist if it never was, or had
// no backend.
func SavedBackend(root module.Root) (Backend, error) {
	var saved struct{ Backend Backend }
	data, err := os.ReadFile(DataPath(root, savedName))
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	return saved.Backend, err
}

// ExplainDamage adds a remedy to err if the engine failed because it cannot read the backend settings that it saved.
// The file is not deleted unasked, since only it may know of settings that the user gave to init.
func ExplainDamage(root module.Root, err error) error {
	if !strings.Contains(proc.Stderr(err), "Failed to load") {
		return err
	}
	if _, reading := SavedBackend(root); reading == nil || errors.Is(reading, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w\n%s is damaged. It holds the backend settings of the last init, not your state: "+
		"delete it and run again, after `furrow init` if you give that -backend-config", err, DataPath(root, savedName))
}
