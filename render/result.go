package render

import (
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/marks"
	"furrow/internal/patch"
	"furrow/internal/tfmodule"
)

// guardFile is the name of the one rendered file that has no template. It holds the guard and other bookkeeping.
const guardFile = "furrow_guard" + tfmodule.RenderedSuffix

// Input is all that a render depends on, besides the files that its templates read and the modules that they call.
type Input struct {
	Module *tfmodule.Module

	// Variables holds the root variables, converted to their types. Values may be marked and partly unknown.
	// A variable that is absent is unset, which is an error only where its value must be known.
	Variables map[string]cty.Value

	Workspace string // "default" if empty
	DataDir   string // the engine's, as in TF_DATA_DIR; ".terraform" if empty
	OpenTofu  bool

	// Probed answers the Probes of earlier results, by Probe.Key. An answer may be partly or wholly unknown.
	Probed map[string]cty.Value
}

// Result is a render.
type Result struct {
	Files   []File // sorted by name
	Patches []patch.Patch

	// Expanded lists, in order, the address of each resource and module call that expand made.
	Expanded []string

	// Deferred lists the blocks that wait for a value, and then the blocks and outputs that depend on them.
	// While it has entries, the engine refuses Files unless it is run with -target.
	Deferred []Deferred
	// Targets is what may be planned while something is deferred. If it is empty then, nothing may.
	Targets []string
	// ReadsDeferred is set if anything, even a local, refers to a deferred block.
	ReadsDeferred bool
	// Probes are the values to read with a plan of ProbeAddress before rendering again.
	Probes []Probe
	// Stage is what has to be applied before the probes that were answered with unknown values can tell more.
	Stage []string
}

// File is one rendered file.
type File struct {
	Name    string
	Content []byte
	Origins []Origin // in the order of their lines; they do not overlap
}

// Origin says which part of a template some lines of a rendered file come from.
type Origin struct {
	FirstLine, LastLine int // counted from 1, inclusive
	Range               hcl.Range
	Address             string // of the rendered block, such as module.node_a; empty for a block that has none
	Item                string // such as `listener "amqp", ip "10.40.0.7"`; empty without expand
}

// Deferred is a block that cannot be planned yet.
type Deferred struct {
	// Address is the block's address, before expansion if its keys are unknown. An output's is output.NAME.
	Address string          `json:"address"`
	Awaited []marks.Awaited `json:"awaited,omitempty"` // empty if it waits for its own unit
	Reason  string          `json:"reason"`
}

// Probe is an expression over the unit's own resources, data sources or modules whose value a template needs.
type Probe struct {
	Key string // the attribute of ProbeAddress's input that holds the value
}

// Program is an evaluated preprocess block.
type Program struct {
	Name      string
	Execute   []string
	Output    string // a file name, without a directory
	Timeout   time.Duration
	Sensitive bool
	Range     hcl.Range
}
