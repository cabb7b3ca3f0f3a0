package render

import (
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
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

	// Validating says that the engine is only to validate the result. A variable that is unset is then unknown, nothing is
	// probed, and a group that has no items, or unknown ones, gets a sample.
	Validating bool

	// Probed answers the Probes of earlier results, by [Probe.Key]. An answer may be partly or wholly unknown.
	Probed map[string]cty.Value
}
