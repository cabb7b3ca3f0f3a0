package approval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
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
	return errors.Join(files.Remove(s.path(unit, planFile)), s.ClearJSON(unit), files.Remove(s.path(unit, recordFile)),
		files.Remove(s.path(unit, summaryFile)))
}

// ClearJSON is Clear for a folder that SaveJSON writes.
func (s Set) ClearJSON(unit string) error { return files.Remove(s.path(unit, jsonFile)) }

// Save adds a unit's plan to the set.
func (s Set) Save(unit string, saved Saved) error {
	r, content := *saved.Record, Files{}
	if saved.Plan != nil {
		r.Plan, content[planFile] = digest(saved.Plan), saved.Plan
		if saved.JSON != nil {
			content[jsonFile] = saved.JSON
		}
	} else if saved.Preview != nil {
		r.Preview, content[jsonFile] = digest(saved.Preview), saved.Preview
	}
	if saved.Marked != nil {
		r.Marked, content[planFile] = digest(saved.Marked), saved.Marked
	}
	content[recordFile] = r.Encode()
	return s.Import(unit, content)
}

// SavePlan writes only the engine's plan, as Terragrunt does. The record goes inside, unless the plan is encrypted.
func (s Set) SavePlan(unit string, saved Saved) (err error) {
	content := saved.Plan
	if !plan.IsOpaque(content) {
		if content, err = saved.Record.Annotate(content, false); err != nil {
			return err
		}
	}
	return s.Import(unit, Files{planFile: content})
}

// SaveJSON writes the JSON of a unit's plan.
func (s Set) SaveJSON(unit string, text []byte) error { return s.Import(unit, Files{jsonFile: text}) }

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

// Open returns a unit's plan, after checking that its files belong together.
func (s Set) Open(unit string) (*Approval, error) {
	r, err := s.readRecord(unit)
	if errors.Is(err, fs.ErrNotExist) {
		if file, found := s.findPlan(unit); found {
			return OpenFile(file)
		}
		return nil, fmt.Errorf("%s has no plan in %s: plan it with the same --out-dir, or leave it out with --filter", unit, s.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.verify(unit, planFile, cmp.Or(r.Plan, r.Marked)), s.verify(unit, jsonFile, r.Preview)); err != nil {
		return nil, err
	}
	a := &Approval{Record: r, Appliable: r.Plan != "", Early: r.SentEarly || s.isEarly(unit, r, nil), recordFile: s.path(unit, recordFile)}
	r.SentEarly = false
	if r.Preview != "" {
		a.PreviewFile = s.path(unit, jsonFile)
	}
	if a.Appliable {
		a.PlanFile = s.path(unit, planFile)
		if a.File, err = plan.ReadFile(a.PlanFile); err != nil {
			return nil, err
		}
	}
	a.takeStateFromPlan()
	return a, nil
}

func (s Set) readRecord(unit string) (*Record, error) {
	text, err := os.ReadFile(s.path(unit, recordFile))
	if err != nil {
		return nil, err
	}
	return decodeRecord(text, s.path(unit, recordFile))
}

// verify checks a file against its digest. An empty one allows no plan, but any JSON, which SaveJSON may have put there.
func (s Set) verify(unit, file, want string) error {
	path := s.path(unit, file)
	content, err := os.ReadFile(path)
	switch {
	case want == "" && (file == jsonFile || errors.Is(err, fs.ErrNotExist)):
		return nil
	case err != nil:
		return fmt.Errorf("the saved plan is incomplete: %w", err)
	case digest(content) != want:
		return fmt.Errorf("%s is not the file that was saved with %s: plan again", path, recordFile)
	}
	return nil
}

// isEarly is described at Approval.Early. The units in first will have been applied by then.
func (s Set) isEarly(unit string, r *Record, first map[string]bool) bool {
	for key := range r.Assumed {
		name := path.Join(unit, path.Dir(key))
		if other, _ := s.readRecord(name); other != nil && !first[name] && other.Progress != Applied && !other.Destroy {
			return true
		}
	}
	return false
}

// Shown returns the file that shows a unit's plan: the engine's if there is one, or else its JSON, or else "".
func (s Set) Shown(unit string) (file string, isJSON bool, _ error) {
	if file, found := s.findPlan(unit); found {
		return file, false, nil
	}
	r, err := s.readRecord(unit)
	if err == nil && r.Preview != "" {
		return s.path(unit, jsonFile), true, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return "", false, err
}

// Destroys reports whether the first of the units that has a plan was planned with -destroy.
func (s Set) Destroys(units []string) bool {
	for _, unit := range units {
		if a, err := s.Open(unit); err == nil {
			return a.Destroy
		}
	}
	return false
}

// DestroysAll reports whether the set has plans, and all were made with -destroy.
func (s Set) DestroysAll() (found bool) {
	units, _ := s.units() // applying a unit's plan reports what cannot be read
	for _, unit := range units {
		if a, err := s.Open(unit); err == nil {
			if found = a.Destroy; !found {
				break
			}
		}
	}
	return found
}

// Demand is what a run expects of a unit's plan.
type Demand struct {
	Destroy  bool
	Complete bool // it has no deferred work
}

// Meets reports, before anything is applied, why the plan is not as demanded.
func (a *Approval) Meets(demand Demand) error {
	switch {
	case a.Foreign && a.File.Opaque:
		return nil
	case a.Destroy && !demand.Destroy:
		return Refusal("it was planned with -destroy, and other units were not: plan again")
	case !a.Destroy && demand.Destroy:
		return Refusal("it was planned without -destroy, and this run destroys: plan again")
	case a.Deferred && demand.Complete:
		return Refusal("it has work that its plan could not show, which --fail-on-deferred forbids")
	}
	return nil
}
