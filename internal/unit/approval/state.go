package approval

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/sys/files"
	"furrow/internal/tf/state"
)

// Checkout says where a unit lies on one machine. Paths that differ only by it count as equal.
type Checkout struct {
	Root    string `json:"root"`               // of the repository
	Unit    string `json:"unit,omitempty"`     // the unit's folder, from Root and with slashes
	WorkDir string `json:"work_dir,omitempty"` // where the engine runs; its name holds a hash of the unit's whole path
}

// portable replaces the checkout's paths in a text with words that are the same in every checkout.
func (c Checkout) portable(text string) string {
	for _, place := range [][2]string{{c.WorkDir, "\x00work"}, {c.Root, "\x00root"}} {
		if dir := place[0]; filepath.Dir(dir) != dir && dir != "" {
			text = replacePath(replacePath(text, dir, place[1]), filepath.ToSlash(dir), place[1])
		}
	}
	return text
}

// replacePath replaces dir where it is a path or begins one. So /app is not found in /application or example.com/app.
func replacePath(text, dir, word string) string {
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) }
	parts := strings.Split(text, dir)
	var out strings.Builder
	for i, part := range parts[:len(parts)-1] {
		before, _ := utf8.DecodeLastRuneInString(part)
		after, _ := utf8.DecodeRuneInString(parts[i+1])
		if inName(before) || inName(after) {
			out.WriteString(part + dir)
		} else {
			out.WriteString(part + word)
		}
	}
	return out.String() + parts[len(parts)-1]
}

// Revision tells the states that have been in one place apart.
type Revision struct {
	Lineage string `json:"lineage,omitempty"`
	Serial  uint64 `json:"serial,omitempty"`
	// Empty says that there is no state, or one without resources and outputs.
	Empty bool `json:"empty,omitempty"`
}

// RevisionOf describes a state, or the one that a saved plan was made for.
func RevisionOf(file *state.File) Revision {
	return Revision{Lineage: file.Lineage, Serial: file.Serial, Empty: file.Lineage == "" || file.IsEmpty()}
}

// State is the state for which a plan was made.
type State struct {
	Workspace string `json:"workspace"`
	// Address is that of state.Location, and empty if the place was not known.
	Address string `json:"address,omitempty"`
	// Path is set for a local state. It counts from the repository's root, or names the unit and counts from its
	// working directory.
	Path string `json:"path,omitempty"`
	// Settings is a digest of the backend's settings, credentials included. It is kept only beside a plan that holds
	// those settings in plain text.
	Settings string `json:"settings,omitempty"`
	// Revision is nil if the state could not be read.
	Revision *Revision `json:"revision,omitempty"`
}

// StateAt describes a location in a checkout, without its Revision.
func StateAt(l state.Location, c Checkout) *State {
	s := &State{Workspace: l.WorkspaceName(), Address: l.Address()}
	switch l.Kind() {
	case state.Local:
		s.Path = files.Relative(c.Root, s.Address)
		if inside, ok := files.Below(files.Resolve(l.Dir), s.Address); ok {
			s.Path = c.Unit + "//" + filepath.ToSlash(inside)
		}
	case state.Remote:
		settings, _ := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(l.Config)}.MarshalJSON() // they are known and unmarked
		s.Settings = digest(settings)
	}
	return s
}

// CheckPlace refuses a state that is known to be another than that of the plan.
func (r *Record) CheckPlace(now *State) error {
	switch planned := r.State; {
	case planned == nil:
		return nil
	case planned.Workspace != now.Workspace:
		return Refusal(fmt.Sprintf("the plan was made for the workspace %s, and this run is in %s: select that workspace, or plan again",
			planned.Workspace, now.Workspace))
	case planned.Address == "" || now.Address == "" || planned.Address == now.Address, planned.Path != "" && planned.Path == now.Path:
		return nil
	default:
		return Refusal(fmt.Sprintf("the plan was made for the state at %s, and this run uses %s: use the same backend settings, or plan again",
			planned.Address, now.Address))
	}
}

// SameBackend reports whether the backend's settings are still those in the saved plan, which the engine would use in
// place of the present ones. They differ in a checkout at another path, and after a credential was renewed.
func (r *Record) SameBackend(now *State) bool {
	planned := cmp.Or(r.State, now)
	return cmp.Or(planned.Address, now.Address) == now.Address && cmp.Or(planned.Settings, now.Settings) == now.Settings
}

// History is what has happened to a state since its plan was made.
type History int

// The values of History.
const (
	// Untouched is a state that nothing has written since.
	Untouched History = iota
	// OwnProgress is a state that only the apply of this plan has written.
	OwnProgress
	// Unexplained is a state that someone else may have written. It may also be the work of an earlier try that left
	// no note, as when each try has its own copy of the saved plans.
	Unexplained
)

// History tells what has happened to the state, and refuses one that does not descend from that of the plan.
func (r *Record) History(now Revision) (History, error) {
	var planned *Revision
	if r.State != nil {
		planned = r.State.Revision
	}
	switch {
	case r.Reached != nil && *r.Reached == now:
		return OwnProgress, nil
	case now.Empty && (planned == nil || planned.Empty), planned != nil && planned.Lineage == now.Lineage && planned.Serial == now.Serial:
		return Untouched, nil
	case planned != nil && !planned.Empty && planned.Lineage != now.Lineage:
		return Unexplained, Refusal("the state is not the one for which the plan was made, since its lineage differs: plan again")
	case planned == nil && r.Version == 1 && r.Progress == "":
		return Untouched, nil // nothing can be told, so the plans alone are compared
	}
	return Unexplained, nil
}

func (r *Record) plannedForNoState() bool {
	return r.State != nil && r.State.Revision != nil && r.State.Revision.Empty
}
