package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// RecordFile is the file, in the engine's data directory, in which init saves the backend's settings. Despite its name
// it holds no state.
const RecordFile = "terraform.tfstate"

// Backend is a backend's type with its settings. The zero value is the absence of a backend block.
type Backend struct {
	Type   string
	Config map[string]cty.Value // known and unmarked; a null counts as unset
}

// Text returns a setting that is a string, and "" for any other.
func (b Backend) Text(name string) string { return text(b.Config[name]) }

func text(v cty.Value) string {
	if v.Type() != cty.String || v.IsNull() {
		return ""
	}
	return v.AsString()
}

// ReadRecord returns the backend that the last init saved in a data directory. That is the zero Backend if there was no
// init, or if it found no backend block.
func ReadRecord(dataDir string) (Backend, error) {
	var record struct {
		Backend struct {
			Type   string
			Config map[string]ctyjson.SimpleJSONValue
		}
	}
	path := filepath.Join(dataDir, RecordFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return Backend{}, nil
	}
	if err != nil || json.Unmarshal(content, &record) != nil { // the parser's message could quote a secret
		return Backend{}, fmt.Errorf("%s is damaged. It holds the backend settings of the last init, not your state: "+
			"delete it and run again, after `furrow init` if you give that -backend-config", path)
	}
	saved := Backend{Type: record.Backend.Type, Config: map[string]cty.Value{}}
	for name, setting := range record.Backend.Config {
		if setting.Value != cty.NilVal && !setting.IsNull() {
			saved.Config[name] = setting.Value
		}
	}
	return saved, nil
}
