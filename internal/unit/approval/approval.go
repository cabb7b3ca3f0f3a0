package approval

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
)

// Approval is one unit's saved plan, opened to be applied.
type Approval struct {
	*Record
	// PlanFile is the engine's plan, and File what could be read in it. They are unset if there is none.
	PlanFile string
	File     *plan.File
	// PreviewFile holds the plan's JSON if the engine cannot apply the plan.
	PreviewFile string

	// Appliable says that the engine can apply PlanFile.
	Appliable bool
	// Foreign says that the plan came without a record, as Terragrunt's do. Record then has what the plan itself tells,
	// which is too little to plan again.
	Foreign bool
	// Early says that a dependency has a plan that is still to be applied, as under a filter or --queue-ignore-errors.
	// What that will change in this unit is then left for a later run.
	Early bool

	recordFile string // where progress is noted; empty for a plan outside a set
}

// OpenFile opens a plan that -out saved, or one in a set, whose record lies beside it.
func OpenFile(path string) (*Approval, error) {
	if set := (Set{filepath.Dir(path)}); filepath.Base(path) == planFile {
		if r, err := set.readRecord("."); err == nil && r.Plan != "" && set.verify(".", planFile, r.Plan) == nil {
			return set.Open(".")
		}
	}
	file, err := plan.ReadFile(path)
	if err != nil {
		return nil, err
	}
	a := &Approval{PlanFile: path, File: file}
	if file.Record != nil {
		if a.Record, err = decodeRecord(file.Record, "furrow's record in "+path); err != nil {
			return nil, err
		}
		a.Appliable = a.Preview == ""
		return a, nil
	}
	a.Record = &Record{Version: 1, Flags: file.Scope, Destroy: slices.Contains(file.Scope, "-destroy")}
	a.Appliable, a.Foreign = true, true
	a.takeStateFromPlan()
	return a, nil
}

// takeStateFromPlan gives a record of version 1 as much of its State as the engine's plan tells.
func (a *Approval) takeStateFromPlan() {
	if a.State == nil && a.File != nil && !a.File.Opaque {
		a.State = &State{Workspace: a.File.Workspace, Revision: new(RevisionOf(a.File.State))}
	}
}

// LocateForeign gives a plan without a record the address of its state. The engine would apply it to the backend that the
// file names, whichever unit it is run in. here is the place of that unit's own state.
func (a *Approval) LocateForeign(here state.Location) {
	if a.Foreign && a.File.Backend.Type != "" {
		here.Backend, here.Config = a.File.Backend.Type, a.File.Backend.Config
		a.State.Address = here.Address()
	}
}

// Resumable reports whether the plan is part of a set, whose apply may be repeated after a failure.
func (a *Approval) Resumable() bool { return a.recordFile != "" }

// Save notes the record's progress for the next try.
func (a *Approval) Save() error {
	if !a.Resumable() {
		return nil
	}
	return files.Write(a.recordFile, a.Encode(), 0o600)
}

// ReadPreview decodes PreviewFile. groups is as for plan.Parse.
func (a *Approval) ReadPreview(groups map[string]string) (*plan.Plan, error) {
	text, err := os.ReadFile(a.PreviewFile)
	if err != nil {
		return nil, fmt.Errorf("reading the approved plan: %w", err)
	}
	return plan.Parse(text, groups)
}

// Saved is a unit's plan, ready to be stored.
type Saved struct {
	Record *Record
	// Plan is the engine's file, if the engine can apply it. Otherwise Preview is the plan's JSON, if there was a plan.
	Plan, Preview []byte
	// Marked goes with Preview. It is the engine's file, marked so that no engine applies it, unless that is encrypted.
	Marked []byte
	// JSON, if set, goes beside Plan, so that rules can be checked without the engine.
	JSON []byte
}

// Annotate returns an engine's plan that is not opaque with the record inside, for -out. A preview is marked so that no
// engine applies it.
func (r Record) Annotate(enginePlan []byte, preview bool) ([]byte, error) {
	if r.Plan, r.Preview = "", ""; preview {
		r.Preview = digest(enginePlan)
	}
	return plan.Annotate(enginePlan, r.Encode(), preview)
}
