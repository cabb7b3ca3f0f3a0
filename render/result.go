package render

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/render/patch"
)

// Result is a render.
type Result struct {
	// Files belong in the module's folder. They are sorted by name.
	Files []File
	// Patches are the changes to make to other files, in the order of their source. The engine refuses Files until
	// those of child modules are made.
	Patches []Patch
	// PatchedFiles are the files of the root module that Patches edit. The engine refuses Files until each has been
	// through [MarkPatched].
	PatchedFiles []string

	// Children are the renders of called modules, each after its caller. The engine refuses Files until they are installed.
	Children []Child

	// Expanded lists, sorted, the address of each resource and module call that expand made, in called modules too.
	Expanded []string

	// Groups gives the address of the template's block for each of those, and for each item that has left its list.
	Groups map[string]string
	// Addresses translates the addresses of groups.
	Addresses Addresses

	// NeedsState is set if Files are only safe to apply when they are rendered with [Input.State]. If they were not, the
	// engine refuses to plan with them.
	NeedsState bool
	// ReadsDownloads is set if Files depend on modules that init downloads, so that an init calls for another render.
	ReadsDownloads bool
	// LacksDownloads is set if a group calls a module that init has yet to download.
	LacksDownloads bool

	// Deferred lists the blocks that wait for a value, and then the blocks and outputs that depend on them.
	// While it has entries, the engine refuses Files unless it is run with -target. The fields below are set only then.
	Deferred []Deferred
	// Targets lists the addresses that may be planned meanwhile. If it is empty, nothing may.
	Targets []string
	// ReadsDeferred is set if anything, even a local, refers to a deferred block.
	ReadsDeferred bool
	// Probes are the values to put into [Input.Probed] before rendering again.
	Probes []Probe
	// Stage lists the addresses to apply before the probes that were answered with unknown values can tell more.
	Stage []string

	stageVariables []string // the variables whose arguments in the caller must be applied too
	waitsUpstream  bool     // something waits for another unit
	hasTemplates   bool     // the module or one below it has templates
}

// File is one rendered file.
type File struct {
	Name    string   // without a directory
	Content []byte   // formatted as the engine's fmt would
	Origins []Origin // in the order of their lines; they do not overlap, and some lines have none
}

// Origin says which part of a template some lines of a rendered file come from.
type Origin struct {
	FirstLine, LastLine int       // counted from 1, inclusive
	Range               hcl.Range // its file name has no directory
	Item                string    // for people, such as `listener "amqp", ip "10.40.0.7"`; empty without expand
}

// Patch is a change to the resource block with the labels Type and Name. Key names the module call that it is in, as
// a.b for module.a.module.b, and is empty for the root module. Body is the source of the arguments and nested blocks
// to set, and Range is the header of the patch block.
type Patch = patch.Patch

// Deferred is a block that cannot be planned yet.
type Deferred struct {
	// Address is the block's address, before expansion if its keys are unknown. An output's is output.NAME.
	// A block that has none is named by its type and place, as in "moved at main.furrow.hcl:3".
	Address string    `json:"address"`
	Awaited []Awaited `json:"awaited,omitempty"` // empty if it waits for its own unit
	Reason  string    `json:"reason"`            // a clause for people, such as "it depends on a deferred block"
}

// Awaited names an Output of another Unit. As a mark on an unknown part of a variable, it says where that will come from.
type Awaited = value.Awaited

// Probe is a value of the unit's own resources, data sources or modules that a template needs.
type Probe struct {
	Key        string    // an identifier, the same for the same Expression, after the address of the module that it is in
	Expression string    // for the engine to evaluate in a plan of the module with the result's Files
	Range      hcl.Range // where the template needs it
}

// Place gives the resource whose planned input holds the answer, and the attribute of the input that does.
func (p Probe) Place() (resource, attribute string) {
	end := strings.LastIndexByte(p.Key, '.') + 1
	return p.Key[:end] + ProbeAddress, p.Key[end:]
}
