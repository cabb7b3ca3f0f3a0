package temporal

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"

	"furrow/internal/stack"
	"furrow/internal/unit/approval"
)

// desk stands in for the client's folders of plans, for one unit.
type desk struct {
	dir      string
	saving   stack.Saving
	approved approval.Files

	here, there string // the roots of this checkout and of the client's
}

func (s *server) newDesk(ctx context.Context, run *session, job job, unit int) (d desk, err error) {
	wanted := run.record.Saving
	d.here, d.there = run.copy.Root, run.record.Settings.Root
	if d.saving = wanted; wanted.Plans == "" && wanted.JSON == "" {
		return d, nil
	}
	if d.dir, err = s.vault.Dir(); err != nil {
		return d, err
	}
	if wanted.JSON != "" {
		d.saving.JSON = filepath.Join(d.dir, "json")
	}
	if wanted.Plans == wanted.JSON {
		d.saving.Plans = d.saving.JSON
	} else if wanted.Plans != "" {
		d.saving.Plans = filepath.Join(d.dir, "plans")
	}
	if !job.Approved {
		return d, nil
	}
	if d.approved, err = load[approval.Files](ctx, run.shelf, approvedKey(unit)); err != nil {
		return d, err
	}
	return d, approval.Set{Dir: d.saving.Plans}.Import(job.Task.Name, moveVarFiles(d.approved, d.there, d.here))
}

// moveVarFiles keeps one worker's paths out of a saved plan, which another worker or the client may have to repeat.
func moveVarFiles(files approval.Files, from, to string) approval.Files {
	return files.WithVarFiles(func(path string) string { return move(path, from, to) })
}

// collect returns the files that the unit wrote.
func (d desk) collect(name string) (plans, json approval.Files, err error) {
	if d.saving.Plans != "" {
		plans, err = approval.Set{Dir: d.saving.Plans}.Export(name)
		plans = moveVarFiles(plans, d.here, d.there)
		maps.DeleteFunc(plans, func(file string, content []byte) bool { return bytes.Equal(content, d.approved[file]) })
	}
	if err == nil && d.saving.JSON != "" && d.saving.JSON != d.saving.Plans {
		json, err = approval.Set{Dir: d.saving.JSON}.Export(name)
	}
	return plans, json, err
}

func (d desk) clear() {
	if d.dir != "" {
		_ = os.RemoveAll(d.dir) // the vault tries again
	}
}
