package render

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// Input is all that a render depends on, besides the files that its templates read and the modules that they call.
type Input struct {
	Module *module.Module

	// Variables holds the values that the engine will give the root variables: defaults included, and converted to
	// their types. One that is absent is unset, which is an error only where its value must be known.
	// A part that is unknown defers the blocks that need it. A part with the mark "sensitive" is a secret, like the
	// value of a variable that is declared sensitive or ephemeral, and is written as a reference.
	Variables map[string]cty.Value
	// Unmarked says that the secrets among Variables have lost their marks, as they do on the way to a hook. Any value
	// may then be a secret, so only keys and meta-arguments are written out.
	Unmarked bool

	Workspace string // the value of terraform.workspace; "default" if empty
	DataDir   string // the engine's, as in TF_DATA_DIR; ".terraform" if empty

	// State is the state that the engine will work on, or nil if that is not known. It tells which items have left their lists.
	State *state.File
	// Provisional says that another render comes before the engine plans. What would be refused because of State then
	// only keeps the engine from planning with this one.
	Provisional bool
	// Targeted and Destroys describe the engine's command: it has -target or -exclude; it is a destroy.
	Targeted, Destroys bool

	// Validating says that the engine is only to validate the result. A variable that is unset is then unknown, nothing is
	// probed, and a group that has no items, or unknown ones, gets a sample.
	Validating bool

	// Probed answers the Probes of earlier results, by [Probe.Key]. An answer may be partly or wholly unknown.
	Probed map[string]cty.Value
}

// HasWork reports whether the engine needs a render. It still does when the last template is gone, for as long as the
// state has furrow's records or a local refers to one that only a render defines.
func (in Input) HasWork() bool {
	if len(in.Module.Templates) > 0 || HasObject(in.State, AnchorAddress) || HasObject(in.State, rosterAddress) {
		return true
	}
	for _, local := range in.Module.Locals {
		if slices.Contains(module.Subjects(local.Expr.Variables()), "local."+renderedName) {
			return in.Module.Locals[renderedName] == nil
		}
	}
	return false
}
