package approval

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"furrow/internal/sys/files"
)

// summaryFile holds a unit's part of the summary of a set. Nothing that is applied depends on it.
const summaryFile = "furrow-summary.json"

// SaveSummary keeps a unit's part of the summary beside its plan, or in place of one that failed.
func (s Set) SaveSummary(unit string, text []byte) error {
	return files.Deliver(s.path(unit, summaryFile), text, 0o600)
}

// Summary returns what SaveSummary saved, or nil.
func (s Set) Summary(unit string) []byte {
	text, _ := os.ReadFile(s.path(unit, summaryFile))
	return text
}

// JSON returns the JSON of a unit's plan if the set has it, or else nil.
func (s Set) JSON(unit string) []byte {
	text, _ := os.ReadFile(s.path(unit, jsonFile))
	return text
}

// Pending names, in order, the units that have a plan which is not applied yet, or a summary and no plan.
func (s Set) Pending() ([]string, error) {
	units, err := s.units()
	return slices.DeleteFunc(units, func(unit string) bool {
		r, err := s.readRecord(unit)
		return err == nil && r.Progress == Applied
	}), err
}

// units names, in order, the units of which the set holds a plan or a summary.
func (s Set) units() (units []string, _ error) {
	if !files.Exists(s.Dir) {
		return nil, nil
	}
	err := fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".terraform", ".terragrunt-cache"}, entry.Name()):
			return fs.SkipDir
		case slices.Contains([]string{planFile, recordFile, summaryFile}, entry.Name()):
			units = append(units, strings.ReplaceAll(path.Dir(name), "__parent__", ".."))
		}
		return nil
	})
	slices.Sort(units)
	return slices.Compact(units), err
}
