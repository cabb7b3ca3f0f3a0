package preview

import (
	"slices"

	"furrow/internal/lang/value"
	"furrow/internal/tf/plan"
)

// Resource is an instance that a plan changes.
type Resource struct {
	Address string      `json:"address"`
	Action  plan.Action `json:"action"`
	// Origin tells a change that undoes drift from one that the code asks for.
	Origin plan.Origin `json:"origin,omitempty"`

	// A replacement is forced by attributes, or has another reason.
	ForcedBy []string `json:"forced_by,omitempty"`
	Reason   Reason   `json:"reason,omitempty"`
	// Upstream lists the outputs that the plans of dependencies change, and that reach what forces the replacement.
	Upstream []value.Awaited `json:"upstream,omitempty"`
}

// Reason says why an object is destroyed, where no attribute forces that.
type Reason string

// The reasons.
const (
	Tainted   Reason = "tainted"
	Requested Reason = "requested" // with -replace
	Triggered Reason = "triggered" // by replace_triggered_by
	Deposed   Reason = "deposed"   // an earlier replacement left it behind
)

// Resources lists what a plan changes, with destroys and replacements first. hide takes secrets out of an address, and
// upstream gives the Upstream of a replacement.
func Resources(shown *plan.Plan, hide func(string) string, upstream func(plan.Change) []value.Awaited) []Resource {
	var destroyed, others []Resource
	for _, change := range shown.Changes {
		if change.Own {
			continue
		}
		r := Resource{Address: hide(change.Address), Action: change.Action, Origin: change.Origin, Reason: reasonFor(change)}
		if change.Action == plan.Replace {
			r.ForcedBy, r.Upstream = change.ForcedBy, upstream(change)
		}
		if change.Action.Destroys() {
			destroyed = append(destroyed, r)
		} else {
			others = append(others, r)
		}
	}
	return slices.Concat(destroyed, others)
}

func reasonFor(change plan.Change) Reason {
	switch {
	case change.Deposed:
		return Deposed
	case change.Tainted:
		return Tainted
	case change.Requested:
		return Requested
	case change.Triggered:
		return Triggered
	}
	return ""
}

// Drift lists the objects that were changed outside the engine, whether or not the plan puts them back.
func Drift(shown *plan.Plan, hide func(string) string) []plan.Drift {
	drift := slices.Clone(shown.Drift)
	for i := range drift {
		drift[i].Address = hide(drift[i].Address)
	}
	return drift
}
