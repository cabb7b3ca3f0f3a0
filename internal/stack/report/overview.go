package report

import (
	"slices"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// This file sums up the plans of many units for a reviewer: as a table, as JSON and as Markdown. It shows
// names, addresses and counts, and never a value.

// Status is how far a unit was planned.
type Status string

// The statuses.
const (
	StatusUnchanged Status = "unchanged"
	StatusChanges   Status = "changes"
	StatusDeferred  Status = "deferred" // wholly or in part
	StatusUnread    Status = "planned"  // but what the engine printed could not be summed up
	StatusFailed    Status = "failed"
	StatusSkipped   Status = "skipped" // after another unit's failure
	StatusExcluded  Status = "excluded"
)

// Unit is one unit's line.
type Unit struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	plan.Counts
	Deferred     []render.Deferred  `json:"deferred,omitempty"`
	Mocked       []string           `json:"mocked,omitempty"`
	MockPreview  bool               `json:"mock_preview,omitempty"`
	Resources    []preview.Resource `json:"resources,omitempty"`
	Dependencies []string           `json:"dependencies,omitempty"`
}

// NewUnit makes the line of a unit that ended with result. plan may be nil.
func NewUnit(name string, result Result, plan *preview.Result, dependencies []string) Unit {
	u := Unit{Name: name, Status: StatusUnread, Dependencies: dependencies}
	switch {
	case result == Failed:
		u.Status = StatusFailed
	case result == EarlyExit:
		u.Status = StatusSkipped
	case result == Excluded:
		u.Status = StatusExcluded
	case plan != nil:
		u.Deferred, u.Mocked, u.MockPreview, u.Resources = plan.Deferred, plan.Mocked, plan.MockPreview, plan.Resources
		if plan.Outline != nil {
			if u.Counts, u.Status = plan.Outline.Counts, StatusUnchanged; plan.Outline.Changes {
				u.Status = StatusChanges
			}
		}
		if len(plan.Deferred) > 0 {
			u.Status = StatusDeferred
		}
	}
	return u
}

// Overview is the units of a plan, dependencies first.
type Overview []Unit

// notable returns the units that a reviewer has to look at.
func (o Overview) notable() Overview {
	return slices.DeleteFunc(slices.Clone(o), func(u Unit) bool {
		return u.Status == StatusExcluded || u.Status == StatusUnchanged && len(u.Mocked) == 0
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
func (o Overview) totals() (sum plan.Counts) {
	for _, u := range o {
		if !u.MockPreview {
			sum = sum.Plus(u.Counts)
		}
	}
	return sum
}
