// Package preview is what it takes to plan a unit before its dependencies are applied: their planned outputs, a copy of
// the module in which variables can be unknown, and the blocks that must wait. It starts no engine.
package preview

import (
	"strings"

	"furrow/internal/tf/plan"
	"furrow/render"
)

// Result is what a unit's plan means for its dependents and for a reviewer. It survives a round trip through JSON.
// Outputs may hold secrets, and nothing else does.
type Result struct {
	Name      string        `json:"name"`
	Outline   *plan.Outline `json:"outline,omitempty"`   // nil if nothing was planned, or nothing needed it to be read
	Resources []Resource    `json:"resources,omitempty"` // only where the plan's JSON was wanted
	Drift     []plan.Drift  `json:"drift,omitempty"`     // likewise

	// Deferred is the work that could not be planned. An empty address stands for the whole unit.
	Deferred []render.Deferred `json:"deferred,omitempty"`
	// Mocked names the units whose mock_outputs went into the plan, directly or through a dependency's outputs.
	Mocked []string `json:"mocked,omitempty"`
	// MockPreview says that the unit is deferred, and that Outline only shows what it would do with mocks.
	MockPreview bool `json:"mock_preview,omitempty"`

	// Changing says that applying this plan, or that of a unit above it, changes something.
	Changing bool `json:"changing,omitempty"`

	// States names, by state.Location.Object, the units whose outputs this plan or one above it changes. The key is empty
	// for a state whose place is not known.
	States map[string]string `json:"states,omitempty"`

	Reach   Reach        `json:"reach,omitempty"`
	Outputs plan.Outputs `json:"outputs,omitempty"`

	// Storable names the variables whose values the engine keeps readable in a plan.
	Storable []string `json:"storable,omitempty"`
}

// Reach says how Result.Outputs relates to the outputs in state.
type Reach string

// The values of Reach.
const (
	AsApplied Reach = ""        // the state has them
	Whole     Reach = "whole"   // Outputs replaces them
	Targeted  Reach = "partial" // Outputs replaces those that it names
	Opaque    Reach = "unknown" // not even their names are known
)

// Describe says in one line what is deferred, why, and for which outputs it waits.
func Describe(d render.Deferred) string {
	text := d.Address
	if text == "" {
		text = "the whole unit"
	}
	for i, awaited := range d.Awaited {
		if i == 0 {
			text += " waits for "
		} else {
			text += ", "
		}
		if awaited.Output == "" {
			text += "the outputs of " + awaited.Unit
		} else {
			text += "output " + awaited.Output + " of " + awaited.Unit
		}
	}
	return text + " (" + strings.TrimSuffix(d.Reason, ".") + ")"
}
