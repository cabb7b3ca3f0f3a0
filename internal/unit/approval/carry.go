package approval

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// Files are what a set holds for one unit, by name. They may hold secrets.
type Files map[string][]byte

// Export reads a unit's part of the set, to carry it to another machine.
func (s Set) Export(unit string) (Files, error) {
	files := Files{}
	plan, _ := s.findPlan(unit)
	for name, path := range map[string]string{planFile: plan, jsonFile: s.path(unit, jsonFile), recordFile: s.path(unit, recordFile)} {
		if data, err := os.ReadFile(path); err == nil {
			files[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// Import writes what Export read. As in Save, the record comes first.
func (s Set) Import(unit string, files Files) error {
	for _, name := range []string{recordFile, jsonFile, planFile} {
		if data, ok := files[name]; ok {
			if err := s.write(unit, name, data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Receive is Import for files that come back from a machine which had only this unit's part of the set, and so could not
// tell whether the unit was applied before a dependency. Those of its dependencies must have been received first.
// unordered says that it may have run alongside them.
func (s Set) Receive(unit string, files Files, unordered bool) error {
	return s.Import(unit, files.edit(func(r *record) bool {
		early := r.Progress == applied && (unordered && len(r.Assumed) > 0 || s.isEarly(unit, r))
		if early {
			r.Progress = begun
		}
		return early
	}))
}

// WithVarFiles returns the files with other paths for the -var-file flags that repeat the plan.
func (f Files) WithVarFiles(move func(path string) string) Files {
	return f.edit(func(r *record) bool {
		before := slices.Clone(r.Flags)
		for i, flag := range r.Flags {
			if path, ok := strings.CutPrefix(flag, "-var-file="); ok {
				r.Flags[i] = "-var-file=" + move(path)
			}
		}
		return !slices.Equal(before, r.Flags)
	})
}

// edit returns the files with a changed record. One that it cannot read is left for readRecord to report.
func (f Files) edit(change func(*record) (changed bool)) Files {
	var r record
	if json.Unmarshal(f[recordFile], &r) != nil || r.Version != formatVersion || !change(&r) {
		return f
	}
	data, err := r.encode()
	if err != nil {
		return f
	}
	f = maps.Clone(f)
	f[recordFile] = data
	return f
}
