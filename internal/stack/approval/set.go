// Package approval saves the plans of a stack as one set, and applies no more than that set promised.
package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/atomicfile"
	"furrow/internal/stack/preview"
)

// The files of one unit. The first two have Terragrunt's names. The record is not hidden, since tools that carry
// artifacts between CI jobs drop hidden files.
const (
	planFile   = "tfplan.tfplan"
	jsonFile   = "tfplan.json"
	recordFile = "furrow-plan.json"
)

const formatVersion = 1

// Set is a folder of saved plans, with a subfolder for each unit.
type Set struct{ Dir string }

type progress string

const (
	begun   progress = "begun"
	applied progress = "applied"
)

// record is what furrow knows about a unit's plan, beyond the plan. It holds no secret that the engine's plan lacks.
type record struct {
	Version int  `json:"version"`
	Destroy bool `json:"destroy,omitempty"`
	// Flags repeat the plan. Withheld names the variables whose -var is not among them, being secret.
	Flags    []string `json:"flags,omitempty"`
	Withheld []string `json:"withheld,omitempty"`

	// Plan and Preview are the digests of planFile and of jsonFile. At most one is set.
	Plan    string `json:"plan,omitempty"`
	Preview string `json:"preview,omitempty"`
	// Assumed has a digest of the outputs of each dependency, by preview.Key. It is empty for outputs with unknown or secret parts.
	Assumed map[string]string `json:"assumed,omitempty"`

	// Deferred says that the unit may have work that nobody saw: the blocks in Waiting or, without Targets, all of Module.
	Deferred bool            `json:"deferred,omitempty"`
	Waiting  []string        `json:"waiting,omitempty"`
	Targets  []string        `json:"targets,omitempty"`
	Module   *preview.Module `json:"module,omitempty"`

	Progress progress `json:"progress,omitempty"`
	// Creating lists the instances of deferred work that an apply has set out to create.
	Creating []string `json:"creating,omitempty"`
}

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
func (s Set) Clear(unit string) error { return s.remove(unit, planFile, jsonFile, recordFile) }

// ClearJSON is Clear for a folder that SaveJSON writes.
func (s Set) ClearJSON(unit string) error { return s.remove(unit, jsonFile) }

func (s Set) remove(unit string, files ...string) error {
	for _, file := range files {
		if err := atomicfile.Remove(s.path(unit, file)); err != nil {
			return err
		}
	}
	return nil
}

// planFile is where a unit's plan is, if it has one that the engine can read.
func (s Set) planFile(unit string) (path string, found bool) {
	// Terragrunt lets the name of a unit above the start directory lead out of the folder.
	for _, path := range []string{s.path(unit, planFile), filepath.Join(s.Dir, filepath.FromSlash(unit), planFile)} {
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}

// SaveJSON writes the JSON of a unit's plan.
func (s Set) SaveJSON(unit string, document []byte) error { return s.write(unit, jsonFile, document) }

func (s Set) write(unit, file string, data []byte) error {
	path := s.path(unit, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

func (s Set) writeRecord(unit string, r *record) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return s.write(unit, recordFile, append(data, '\n'))
}

// readRecord returns nil for a plan that came without one, as Terragrunt's do.
func (s Set) readRecord(unit string) (*record, error) {
	path := s.path(unit, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, found := s.planFile(unit); found {
			return nil, nil
		}
		return nil, fmt.Errorf("%s has no plan in %s: plan it with the same --out-dir, or leave it out with --filter", unit, s.Dir)
	} else if err != nil {
		return nil, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > formatVersion:
		return nil, fmt.Errorf("%s has format version %d, and this furrow reads %d: apply it with the furrow that planned it", path, r.Version, formatVersion)
	case err != nil || r.Version < 1:
		return nil, fmt.Errorf("%s is damaged: plan again", path)
	}
	return &r, errors.Join(s.verify(unit, planFile, r.Plan), s.verify(unit, jsonFile, r.Preview))
}

func (s Set) verify(unit, file, want string) error {
	path := s.path(unit, file)
	data, err := os.ReadFile(path)
	switch {
	case want == "" && (file == jsonFile || errors.Is(err, fs.ErrNotExist)):
		return nil
	case err != nil:
		return fmt.Errorf("the saved plan is incomplete: %w", err)
	case digest(data) != want:
		return fmt.Errorf("%s is not the file that was saved with %s: plan again", path, recordFile)
	}
	return nil
}

// Shown returns the file that holds a unit's plan, which is empty if the unit is wholly deferred.
func (s Set) Shown(unit string) (file string, isJSON bool, err error) {
	r, err := s.readRecord(unit)
	if r != nil && r.Preview != "" {
		return s.path(unit, jsonFile), true, err
	}
	file, _ = s.planFile(unit)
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

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
