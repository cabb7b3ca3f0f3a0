// Package overview sums up the plans of many units for a reviewer: as a table, as JSON and as Markdown. It shows
// names, addresses and counts, and never a value.
package overview

import (
	"slices"

	"furrow/internal/stack/preview"
	"furrow/internal/stack/report"
	"furrow/internal/tfplan"
	"furrow/render"
)

// Status is how far a unit was planned.
type Status string

// The statuses.
const (
	Unchanged Status = "unchanged"
	Changes   Status = "changes"
	Deferred  Status = "deferred" // wholly or in part
	Unread    Status = "planned"  // but what the engine printed could not be summed up
	Failed    Status = "failed"
	Skipped   Status = "skipped" // after another unit's failure
	Excluded  Status = "excluded"
)

// Unit is one unit's line.
type Unit struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	tfplan.Counts
	Deferred     []render.Deferred  `json:"deferred,omitempty"`
	Mocked       []string           `json:"mocked,omitempty"`
	MockPreview  bool               `json:"mock_preview,omitempty"`
	Resources    []preview.Resource `json:"resources,omitempty"`
	Dependencies []string           `json:"dependencies,omitempty"`
}

// NewUnit makes the line of a unit that ended with result. plan may be nil.
func NewUnit(name string, result report.Result, plan *preview.Result, dependencies []string) Unit {
	u := Unit{Name: name, Status: Unread, Dependencies: dependencies}
	switch {
	case result == report.Failed:
		u.Status = Failed
	case result == report.EarlyExit:
		u.Status = Skipped
	case result == report.Excluded:
		u.Status = Excluded
	case plan != nil:
		u.Deferred, u.Mocked, u.MockPreview, u.Resources = plan.Deferred, plan.Mocked, plan.MockPreview, plan.Resources
		if plan.Outline != nil {
			if u.Counts, u.Status = plan.Outline.Counts, Unchanged; plan.Outline.Changes {
				u.Status = Changes
			}
		}
		if len(plan.Deferred) > 0 {
			u.Status = Deferred
		}
	}
	return u
}

// Overview is the units of a plan, dependencies first.
type Overview []Unit

// notable returns the units that a reviewer has to look at.
func (o Overview) notable() Overview {
	return slices.DeleteFunc(slices.Clone(o), func(u Unit) bool {
		return u.Status == Excluded || u.Status == Unchanged && len(u.Mocked) == 0
	})
}

// Count returns the number of units with a status.
func (o Overview) Count(status Status) (n int) {
	for _, u := range o {
		if u.Status == status {
			n++
		}
	}
	return n
}

// totals leaves out previews with mocks, which promise nothing.
func (o Overview) totals() (sum tfplan.Counts) {
	for _, u := range o {
		if !u.MockPreview {
			sum = sum.Plus(u.Counts)
		}
	}
	return sum
}
