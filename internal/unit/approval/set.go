// Package approval saves the plans of a stack as one set, and applies no more than that set promised.
package approval

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
)

// The files of one unit. The first two have Terragrunt's names. The record is not hidden, since tools that carry
// artifacts between CI jobs drop hidden files.
const (
	planFile   = "tfplan.tfplan"
	jsonFile   = "tfplan.json"
	recordFile = "furrow-plan.json"
)

// Set is a folder of saved plans, with a subfolder for each unit.
type Set struct{ Dir string }

// path keeps even a unit above the start directory inside the set.
func (s Set) path(unit, file string) string {
	parts := strings.Split(unit, "/")
	for i, part := range parts {
		if part == ".." {
			parts[i] = "__parent__"
		}
	}
	return filepath.Join(s.Dir, filepath.Join(parts...), file)
}

// Clear removes what an earlier plan saved for a unit, so that it cannot pass for the result of a plan that fails.
// A plan of Terragrunt's outside the set is not furrow's to remove, so the unit gets a folder inside, which hides it.
func (s Set) Clear(unit string) error {
	if _, found := s.findOutside(unit); found {
		if err := os.MkdirAll(s.path(unit, ""), 0o755); err != nil {
			return err
		}
	}
	return s.remove(unit, planFile, jsonFile, recordFile)
}

// ClearJSON is Clear for a folder that SaveJSON writes.
func (s Set) ClearJSON(unit string) error { return s.remove(unit, jsonFile) }

func (s Set) remove(unit string, fileSet ...string) error {
	for _, file := range fileSet {
		if err := files.Remove(s.path(unit, file)); err != nil {
			return err
		}
	}
	return nil
}

// findPlan returns where a unit's plan is, if it has one that the engine can read.
func (s Set) findPlan(unit string) (path string, found bool) {
	if path := s.path(unit, planFile); files.Exists(path) {
		return path, true
	}
	return s.findOutside(unit)
}

// findOutside looks where Terragrunt saves the plan of a unit above the start directory: its name leads out of the set.
func (s Set) findOutside(unit string) (path string, found bool) {
	path = filepath.Join(s.Dir, filepath.FromSlash(unit), planFile)
	if files.Exists(s.path(unit, "")) || !files.Exists(path) {
		return "", false
	}
	return path, true
}

// SaveJSON writes the JSON of a unit's plan.
func (s Set) SaveJSON(unit string, document []byte) error { return s.write(unit, jsonFile, document) }

func (s Set) write(unit, file string, data []byte) error {
	path := s.path(unit, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return files.Write(path, data, 0o600)
}

// Shown returns the file that holds a unit's plan, which is empty if the unit is wholly deferred.
func (s Set) Shown(unit string) (file string, isJSON bool, err error) {
	r, err := s.readRecord(unit)
	if r != nil && r.Preview != "" {
		return s.path(unit, jsonFile), true, err
	}
	file, _ = s.findPlan(unit)
	return file, false, err
}

// Destroys reports whether the first of the units that has a record was planned with -destroy.
func (s Set) Destroys(units []string) bool {
	for _, unit := range units {
		if r, err := s.readRecord(unit); err == nil && r != nil {
			return r.Destroy
		}
	}
	return false
}

// Demand is what a run expects of a unit's plan.
type Demand struct {
	Destroy  bool
	Complete bool // it has no deferred work
}

// Check reports, before anything is applied, why a unit has no plan that is sound and as demanded.
func (s Set) Check(unit string, demand Demand) error {
	switch r, err := s.readRecord(unit); {
	case err != nil || r == nil:
		return err
	case r.Destroy && !demand.Destroy:
		return fmt.Errorf("%s was planned with -destroy, and other units were not: plan again", unit)
	case !r.Destroy && demand.Destroy:
		return fmt.Errorf("%s was planned without -destroy, and this run destroys: plan again", unit)
	case r.Deferred && demand.Complete:
		return fmt.Errorf("%s has work that its plan could not show, which --fail-on-deferred forbids", unit)
	}
	return nil
}
