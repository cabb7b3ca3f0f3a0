package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"furrow/internal/unit/preview"
)

// formatVersion is that of a record, and covers the files beside it. Every later furrow must read the sets in testdata.
const formatVersion = 1

// progress is how far the apply of a unit has got. It is empty before the first.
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

func (r *record) encode() ([]byte, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}

func (s Set) writeRecord(unit string, r *record) error {
	data, err := r.encode()
	if err != nil {
		return err
	}
	return s.write(unit, recordFile, data)
}

// readRecord returns nil for a plan that came without one, as Terragrunt's do.
func (s Set) readRecord(unit string) (*record, error) {
	r, err := s.readUnverified(unit)
	if r == nil {
		return nil, err
	}
	return r, errors.Join(s.verify(unit, planFile, r.Plan), s.verify(unit, jsonFile, r.Preview))
}

// readUnverified is readRecord without the check of the files beside the record.
func (s Set) readUnverified(unit string) (*record, error) {
	path := s.path(unit, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, found := s.findPlan(unit); found {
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
	return &r, nil
}

// verify checks a file against its digest. An empty one allows no plan, but any JSON, which SaveJSON may have put there.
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

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
