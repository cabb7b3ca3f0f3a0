package module

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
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

// furrow renders and patches a called module in a copy, in a folder CopiesDir of the engine's data directory. Each copy
// has a file OriginFile, whose JSON says under "dir" where the original is.
const (
	CopiesDir  = ".furrow-patched"
	OriginFile = ".furrow-origin.json"
)

// IsCopy reports whether the record points at a copy of furrow's.
func (i Installed) IsCopy() bool { return path.Base(path.Dir(i.Dir)) == CopiesDir }

// OriginalDir returns the directory of an installed module's own files, for Path. That is the copy's if it has lost its origin.
func (r Root) OriginalDir(record Installed) string {
	if !record.IsCopy() {
		return record.Dir
	}
	var origin struct{ Dir string }
	text, _ := os.ReadFile(filepath.Join(r.Path(record.Dir), OriginFile))
	if json.Unmarshal(text, &origin) != nil || origin.Dir == "" {
		return record.Dir
	}
	return origin.Dir
}

// CallAddress is the call's address in Terraform's syntax, for a Key such as a.b.
func CallAddress(key string) string {
	return "module." + strings.ReplaceAll(key, ".", ".module.")
}

// Manifest lists the installed module calls. Init never removes a call from it: see InUse.
type Manifest struct {
	Modules []Installed `json:"Modules"`

	root    Root
	calls   map[string][]Call // by directory
	assumed map[string][]Call // by key
}

func (r Root) manifestPath() string {
	return r.Path(filepath.Join(r.DataDir(), "modules", "modules.json"))
}

// Manifest reads the list of installed modules. Before the first init it is empty.
func (r Root) Manifest() (*Manifest, error) {
	manifest := &Manifest{root: r, calls: map[string][]Call{}, assumed: map[string][]Call{}}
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
	if err == nil {
		err = os.MkdirAll(filepath.Dir(m.root.manifestPath()), 0o755)
	}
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

// Assume has InUse take these for the calls that the module with this key makes, and that module to be in use.
func (m *Manifest) Assume(key string, calls []Call) { m.assumed[key] = calls }

// InUse reports whether the configuration, as it is on disk, still makes the installed call with this key.
func (m *Manifest) InUse(key string) (bool, error) {
	dir, names := ".", strings.Split(key, ".")
	first := 0
	for i := range names {
		if _, assumed := m.assumed[strings.Join(names[:i+1], ".")]; assumed {
			first = i + 1
		}
	}
	for i := first; i < len(names); i++ {
		calls, assumed := m.assumed[strings.Join(names[:i], ".")]
		if _, loaded := m.calls[dir]; !loaded && !assumed {
			module, diags := LoadRendered(m.root.Path(dir), m.root.OpenTofu)
			if diags.HasErrors() {
				return false, syntax.Err(diags)
			}
			m.calls[dir] = module.Calls()
		}
		if !assumed {
			calls = m.calls[dir]
		}
		record := m.Find(strings.Join(names[:i+1], "."))
		if call, found := FindCall(calls, names[i]); !found || record == nil || record.outdatedBy(call) {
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
