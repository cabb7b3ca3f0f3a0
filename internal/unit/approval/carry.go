package approval

import (
	"errors"
	"io/fs"
	"maps"
	"os"

	"furrow/internal/sys/files"
)

// Files are what a set holds for one unit, by name. They may hold secrets.
type Files map[string][]byte

// Export reads a unit's part of the set, to carry it to another machine.
func (s Set) Export(unit string) (Files, error) {
	found := Files{}
	plan, _ := s.findPlan(unit)
	for name, path := range map[string]string{planFile: plan, jsonFile: s.path(unit, jsonFile), recordFile: s.path(unit, recordFile)} {
		if data, err := os.ReadFile(path); err == nil {
			found[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return found, nil
}

// Send is Export for a unit that another machine is to apply, in a run of the named units.
func (s Set) Send(unit string, run map[string]bool) (Files, error) {
	found, err := s.Export(unit)
	return found.edit(func(r *Record) bool {
		r.SentEarly = s.isEarly(unit, r, run)
		return r.SentEarly
	}), err
}

// Import writes files of a unit. The record comes first: a plan without one would be applied with fewer checks.
func (s Set) Import(unit string, content Files) error {
	for _, name := range []string{recordFile, jsonFile, planFile} {
		if text, ok := content[name]; ok {
			if err := files.Deliver(s.path(unit, name), text, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// Receive is Import for files that come back from a machine which had only this unit's part of the set, and so could not
// tell whether the unit was applied before a dependency. Those of its dependencies must have been received first.
// unordered says that it may have run alongside them.
func (s Set) Receive(unit string, received Files, unordered bool) error {
	return s.Import(unit, received.edit(func(r *Record) bool {
		early := r.Progress == Applied && (unordered && len(r.Assumed) > 0 || s.isEarly(unit, r, nil))
		if early {
			r.Progress = Begun
		}
		return early
	}))
}

// MadeIn returns the files with the root of the checkout in which the plan was made, if its record does not have that.
func (f Files) MadeIn(root string) Files {
	return f.edit(func(r *Record) bool {
		lacked := r.Checkout.Root == ""
		if lacked {
			r.Checkout.Root = root
		}
		return lacked
	})
}

// edit returns the files with a changed record. One that it cannot read is left for Open to report.
func (f Files) edit(change func(*Record) (changed bool)) Files {
	r, err := decodeRecord(f[recordFile], recordFile)
	if err != nil || !change(r) {
		return f
	}
	f = maps.Clone(f)
	f[recordFile] = r.Encode()
	return f
}
