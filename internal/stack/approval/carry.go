package approval

import (
	"errors"
	"io/fs"
	"os"
)

// Files are what a set holds for one unit, by name. They may hold secrets.
type Files map[string][]byte

// Export reads a unit's part of the set, to carry it to another machine.
func (s Set) Export(unit string) (Files, error) {
	files := Files{}
	plan, _ := s.planFile(unit)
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
