package module

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
)

// Installed is the engine's record of where it finds one module call's files.
type Installed struct {
	Key     string `json:"Key"` // the names of the calls from the root down, joined by dots
	Source  string `json:"Source"`
	Version string `json:"Version,omitempty"`
	Dir     string `json:"Dir"` // with forward slashes; for Root.Path
}

// CallAddress is the call's address in Terraform's syntax, for a Key such as a.b.
func CallAddress(key string) string {
	return "module." + strings.ReplaceAll(key, ".", ".module.")
}

// Manifest lists the installed module calls. Init never removes a call from it: see InUse.
type Manifest struct {
	Modules []Installed `json:"Modules"`

	root  Root
	calls map[string][]Call // by directory
}

func (r Root) manifestPath() string {
	return r.Path(filepath.Join(r.DataDir(), "modules", "modules.json"))
}

// Manifest reads the list of installed modules. Before the first init it is empty.
func (r Root) Manifest() (*Manifest, error) {
	manifest := &Manifest{root: r, calls: map[string][]Call{}}
	text, err := os.ReadFile(r.manifestPath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return manifest, nil
	}
	if err == nil {
		err = json.Unmarshal(text, manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; delete it and run init", r.manifestPath(), err)
	}
	return manifest, nil
}

// Save writes the list back.
func (m *Manifest) Save() error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return files.Write(m.root.manifestPath(), text, 0o644)
}

// Find returns the record of a call, or nil.
func (m *Manifest) Find(key string) *Installed {
	if i := slices.IndexFunc(m.Modules, func(record Installed) bool { return record.Key == key }); i >= 0 {
		return &m.Modules[i]
	}
	return nil
}

// InUse reports whether the configuration, as it is on disk, still makes the installed call with this key.
func (m *Manifest) InUse(key string) (bool, error) {
	dir, names := ".", strings.Split(key, ".")
	for i, name := range names {
		if _, loaded := m.calls[dir]; !loaded {
			module, diags := LoadRendered(m.root.Path(dir), m.root.OpenTofu)
			if diags.HasErrors() {
				return false, syntax.Err(diags)
			}
			m.calls[dir] = module.Calls()
		}
		record := m.Find(strings.Join(names[:i+1], "."))
		if call, found := FindCall(m.calls[dir], name); !found || record == nil || record.outdatedBy(call) {
			return false, nil
		}
		dir = record.Dir
	}
	return true, nil
}

// outdatedBy reports whether the call's source has certainly changed since init. The engine records addresses in a
// normal form of its own, so only paths can be compared.
func (i *Installed) outdatedBy(call Call) bool {
	if call.Source == "" || !IsLocal(call.Source) && !IsLocal(i.Source) {
		return false
	}
	clean := func(source string) string { return filepath.Clean(strings.ReplaceAll(source, `\`, "/")) }
	return clean(call.Source) != clean(i.Source)
}
