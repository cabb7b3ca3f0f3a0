package move

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
)

// A record says how far a move has come. It is written before what it describes is done. The destination's folder has
// the one that counts, and the source's has a copy, which keeps other runs out. Paths start at the destination's folder.
type record struct {
	Command string `json:"command"`
	// Move is equal for the runs of one move.
	Move string `json:"move"`
	// States names the states of the move, which the environment chooses as much as the command line does.
	States string `json:"states,omitempty"`
	// LockID is set while states may be locked, so that the next run can take the locks over.
	LockID string `json:"lock_id,omitempty"`
	// Writing says that a state may have been changed. From then on the move can only be finished.
	Writing bool `json:"writing,omitempty"`

	Copied   bool     `json:"copied,omitempty"`    // the move made the destination's folder
	StandIns []string `json:"stand_ins,omitempty"` // the files that it put where a renamed unit was
	Edits    []edit   `json:"edits,omitempty"`
}

var recordFormat = files.Format[record]{Version: unit.MoveRecordVersion, Mode: 0o600}

// readRecord takes up an interrupted run of this move. It refuses if either unit is part of another.
func (r *run) readRecord() error {
	id := fmt.Sprint(files.Relative(r.To, r.From), " ", filepath.Base(r.To), " ", r.Resources)
	r.record = record{Move: id}
	for _, dir := range []string{r.From, r.To} {
		path := filepath.Join(dir, unit.MoveRecord)
		switch found, err := recordFormat.Read(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return fmt.Errorf("%s says that a move has not finished, and cannot be read: %w", path, err)
		case found.Move != id || r.DryRun && (found.Writing || found.LockID != ""):
			return fmt.Errorf("a move of %s has not finished. To finish it, run: %s", r.name(dir), found.Command)
		case dir == r.To:
			r.record = found
		}
	}
	r.record.Command, r.staleLocks = cmp.Or(r.record.Command, r.Command), r.record.LockID != ""
	return nil
}

// recordStates refuses to take an interrupted move up in other states, as under another TF_WORKSPACE. That would remove
// the record, and leave the first states half moved.
func (r *run) recordStates(places ...state.Location) error {
	var names []string
	for _, place := range places {
		name := place.Address()
		if place.Kind() == state.Local { // its working directory may not exist yet, so its address may still change
			name = "local workspace=" + place.WorkspaceName()
			if path := place.Setting("path"); filepath.IsAbs(path) {
				name += " path=" + files.Relative(r.To, path)
			}
		}
		names = append(names, name)
	}
	states := strings.Join(names, " and ")
	if begun := r.record.States; begun != "" && begun != states && (r.record.Writing || r.staleLocks) {
		return fmt.Errorf("the interrupted move was for %s, and this run has %s: give it the same workspace and environment. "+
			"If you have changed a backend since, see that nothing is in two states, and delete %s in both folders", begun, states, unit.MoveRecord)
	}
	r.record.States, r.record.Command = states, r.Command
	return nil
}

func (r *run) writeRecord() error {
	err := recordFormat.Write(filepath.Join(r.To, unit.MoveRecord), r.record)
	if err == nil && len(r.record.StandIns) == 0 && r.isUnit(r.From) {
		err = recordFormat.Write(filepath.Join(r.From, unit.MoveRecord), record{Command: r.record.Command, Move: r.record.Move})
	}
	return err
}

func (r *run) removeRecord() error {
	r.step("remove the record")
	if err := files.Remove(filepath.Join(r.From, unit.MoveRecord)); err != nil {
		return err
	}
	return files.Remove(filepath.Join(r.To, unit.MoveRecord))
}

// undo takes back what this run, or an interrupted one, has done to the user's files. A folder that may hold state stays.
func (r *run) undo() error {
	if len(r.record.Edits)+len(r.record.StandIns) == 0 && !r.record.Copied {
		return nil
	}
	if err := errors.Join(r.removeStandIns(), r.undoEdits()); err != nil {
		return err
	}
	if r.record.Copied && !r.record.Writing {
		if !r.isUnit(r.From) {
			return fmt.Errorf("%s is gone, so its copy in %s stays. If that is complete, delete %s in it and run the command again",
				r.name(r.From), r.name(r.To), unit.MoveRecord)
		}
		entries, err := os.ReadDir(r.To)
		for _, entry := range entries {
			if entry.Name() != unit.MoveRecord {
				err = errors.Join(err, os.RemoveAll(filepath.Join(r.To, entry.Name())))
			}
		}
		if err != nil {
			return err
		}
		r.record.Copied = false
	}
	return r.writeRecord()
}
