// Package approval holds an apply to the plan that somebody saw. It stores plans with a record of what they assumed, and
// compares that record and plan with what is true when the unit is applied. It starts no engine.
package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/lang/value"
)

// formatVersion is that of a Record, and covers the files beside it. Every later furrow must read the sets in testdata.
const formatVersion = 2

// Refusal is the failure of a unit that would do what was not approved. The same command would end the same way.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Progress is how far the apply of a unit has got. It is empty before the first try.
type Progress string

// The values of Progress.
const (
	Begun   Progress = "begun"
	Applied Progress = "applied"
)

// Record is what furrow knows about a unit's plan, beyond the plan. It holds no secret that the engine's plan lacks.
// A record of version 1 has no Checkout, State, Code or Values, so the checks that need those are left out for it.
type Record struct {
	Version int  `json:"version"`
	Destroy bool `json:"destroy,omitempty"`

	// Flags repeat the plan, and EnvFlags are the variables that TF_CLI_ARGS gave it. Withheld names the variables
	// whose -var is in neither, because its value is secret.
	Flags    []string `json:"flags,omitempty"`
	EnvFlags []string `json:"env_flags,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	// Shows is the command under review, whose own variables the plan was given too.
	Shows string `json:"shows,omitempty"`

	// Plan and Preview are the digests of planFile and of jsonFile. Plan is set only if the engine can apply the plan.
	Plan    string `json:"plan,omitempty"`
	Preview string `json:"preview,omitempty"`
	// Marked is the digest of a planFile that the engine shows and refuses to apply.
	Marked string `json:"marked,omitempty"`

	Checkout Checkout `json:"checkout,omitzero"`
	State    *State   `json:"state,omitempty"`

	// Assumed has a digest of the outputs of each dependency, by preview.Key. It is empty for outputs with unknown or
	// secret parts.
	Assumed map[string]string `json:"assumed,omitempty"`
	// Unknowns says that some inputs were unknown, which may have caused actions that turn out not to be needed.
	Unknowns bool `json:"unknowns,omitempty"`
	// Reread says that the unit has data sources, which read what they did before a dependency was changed.
	Reread bool `json:"reread,omitempty"`

	// Deferred says that the unit has work that nobody saw: the blocks in Waiting or, without Targets, all of it.
	Deferred bool     `json:"deferred,omitempty"`
	Waiting  []string `json:"waiting,omitempty"`
	Targets  []string `json:"targets,omitempty"`
	// MayLack names the unknown outputs that an object in the inputs will lack if they turn out null.
	MayLack []string `json:"may_lack,omitempty"`

	// Unplanned says that all of the unit is deferred. A plan that comes with the record then promises nothing.
	Unplanned bool `json:"unplanned,omitempty"`

	// Code is nil if it could not be read. Values has digests of what the plan could not show.
	Code   Code   `json:"code,omitempty"`
	Values Values `json:"values,omitempty"`
	// Blocks stands in for Code in version 1.
	Blocks *Blocks `json:"module,omitempty"`

	// SentEarly carries Approval.Early to a machine that has only this unit's part of the set.
	SentEarly bool `json:"early,omitempty"`

	Progress Progress `json:"progress,omitempty"`
	// HooksOpen says that the plan is applied, and the hooks that follow the apply have yet to succeed.
	HooksOpen bool `json:"hooks_open,omitempty"`
	// Reached is the state as the last try left it, if that failed or had to leave work for later.
	Reached *Revision `json:"reached,omitempty"`
	// Creating lists the instances of deferred work that an apply has set out to create.
	Creating []string `json:"creating,omitempty"`
	// Replaced lists the instances that -replace may name, and that an apply has made anew.
	Replaced []string `json:"replaced,omitempty"`
}

// NewRecord returns a record of the current version.
func NewRecord() *Record { return &Record{Version: formatVersion, Assumed: map[string]string{}} }

// Encode returns the record as it is stored.
func (r *Record) Encode() []byte {
	text, _ := json.MarshalIndent(r, "", "  ") // it has nothing that JSON lacks
	return append(text, '\n')
}

// decodeRecord reads a record of any version so far. where names it for an error.
func decodeRecord(text []byte, where string) (*Record, error) {
	var r Record
	switch err := json.Unmarshal(text, &r); {
	case r.Version > formatVersion:
		return nil, fmt.Errorf("%s has format version %d, and this furrow reads up to %d: apply it with the furrow that planned it",
			where, r.Version, formatVersion)
	case err != nil || r.Version < 1:
		return nil, fmt.Errorf("%s is damaged: plan again", where)
	case r.Version == 1:
		r.Unknowns = r.Plan == "" || slices.Contains(slices.Collect(maps.Values(r.Assumed)), "")
	}
	return &r, nil
}

// Assume notes the outputs of dependencies with which the plan was made.
func (r *Record) Assume(outputs map[string]*value.Lazy) {
	for key, seen := range outputs {
		r.Assumed[key] = seen.Digest()
	}
}

// Holds reports whether the dependencies are known to have the outputs that the plan assumed.
func (r *Record) Holds(outputs map[string]*value.Lazy) bool {
	for key, assumed := range r.Assumed {
		if actual, read := outputs[key]; !read || assumed == "" || actual.Digest() != assumed {
			return false
		}
	}
	return true
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Blocks lists by address what a module declared when a plan of version 1 was made.
type Blocks struct {
	Blocks []string `json:"blocks"`           // resources and module calls, also those inside Calls
	Groups []string `json:"groups,omitempty"` // those that expand makes many of
	Calls  []string `json:"calls,omitempty"`  // the module calls whose files could be read
	// Unseen names the generate and preprocess blocks whose files could not be told.
	Unseen []string `json:"unseen,omitempty"`
}

// lacks reports whether a resource, named without instance keys, was certainly not declared. block is the block or
// group in the root module that it comes from, and generated says that a generated file declares that.
func (b *Blocks) lacks(resource, block string, generated bool) bool {
	if !slices.Contains(b.Blocks, block) && !slices.Contains(b.Groups, block) {
		return !generated || len(b.Unseen) == 0
	}
	steps := strings.Split(resource, ".")
	for end := 4; end <= len(steps); end += 2 {
		if slices.Contains(b.Calls, strings.Join(steps[:end-2], ".")) && !slices.Contains(b.Blocks, strings.Join(steps[:end], ".")) {
			return true
		}
	}
	return false
}
