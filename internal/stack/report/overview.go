package report

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
	"furrow/render"
)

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
	// Reason says why a unit failed or was skipped.
	Reason string `json:"reason,omitempty"`
	plan.Counts
	Deferred []render.Deferred `json:"deferred,omitempty"`
	Mocked   []string          `json:"mocked,omitempty"`
	// MockPreview says that Resources and MockCounts show what the unit would do with mocks. That promises nothing, so
	// Counts is zero.
	MockPreview  bool               `json:"mock_preview,omitempty"`
	MockCounts   plan.Counts        `json:"mock_counts,omitzero"`
	Resources    []preview.Resource `json:"resources,omitempty"`
	Drift        []plan.Drift       `json:"drift,omitempty"`
	Removal      *Removal           `json:"removed,omitempty"`
	Dependencies []string           `json:"dependencies,omitempty"`

	Findings []rules.Finding `json:"-"` // the file has their verdicts
}

// Removal describes a unit that is no longer in the configuration.
type Removal struct {
	RenamedTo string `json:"renamed_to,omitempty"`
	// Destroyed says that the run destroys the unit, and StateKept that RenamedTo uses its state.
	Destroyed bool `json:"destroyed,omitempty"`
	StateKept bool `json:"state_kept,omitempty"`
	// Left lists the resources that nothing manages any more, unless Unread says why its state could not be read.
	Left   []string `json:"left_running,omitempty"`
	Unread string   `json:"unread,omitempty"`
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
		if u.Drift = plan.Drift; plan.MockPreview {
			u.Counts, u.MockCounts = u.MockCounts, u.Counts
		}
		if len(plan.Deferred) > 0 {
			u.Status = StatusDeferred
		}
	}
	return u
}

// Overview sums up the plans of many units for a reviewer, dependencies first: as a table, as JSON or as Markdown.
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

// destroyed lists what the unit destroys or replaces.
func (u Unit) destroyed() []preview.Resource {
	return slices.DeleteFunc(slices.Clone(u.Resources), func(r preview.Resource) bool { return u.MockPreview || !r.Action.Destroys() })
}

// Verdicts are those of the rules on all the plans.
func (o Overview) Verdicts() rules.Verdicts {
	findings := rules.Findings{}
	for _, u := range o {
		findings[u.Name] = u.Findings
	}
	return rules.Judge(findings)
}

func (o Overview) totals() (sum plan.Counts) {
	for _, u := range o {
		sum = sum.Plus(u.Counts)
	}
	return sum
}

// formatVersion is that of the JSON file. It rises only if a field goes or changes its meaning.
const formatVersion = 1

// CheckOverviewPath finds a mistake in the name of a summary file before the plan, not after it.
func CheckOverviewPath(path string) error {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".json" && ext != ".md" {
		return fmt.Errorf("--plan-summary %s: the name must end in .json or .md", path)
	}
	return nil
}

// Write saves the overview in the format that the file's extension names.
func (o Overview) Write(path string) error { return o.write(path, o.markdown, nil) }

func (o Overview) write(path string, markdown func() string, orphans *Orphans) error {
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return files.Deliver(path, []byte(markdown()), 0o644)
	}
	type loss struct {
		Unit string `json:"unit"`
		preview.Resource
	}
	losses := []loss{}
	for _, u := range o {
		for _, r := range u.destroyed() {
			losses = append(losses, loss{u.Name, r})
		}
	}
	data, err := json.MarshalIndent(struct {
		Version  int            `json:"version"`
		Totals   plan.Counts    `json:"totals"`
		Destroys []loss         `json:"destroys"`
		Rules    rules.Verdicts `json:"rules,omitempty"`
		Units    []Unit         `json:"units"`
		Orphans  *Orphans       `json:"orphans,omitempty"`
	}{formatVersion, o.totals(), losses, o.Verdicts(), append([]Unit{}, o...), orphans}, "", "  ")
	if err != nil {
		return err
	}
	return files.Deliver(path, append(data, '\n'), 0o644)
}
