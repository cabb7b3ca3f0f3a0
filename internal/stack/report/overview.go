package report

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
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

// totals leaves out previews with mocks, which promise nothing.
func (o Overview) totals() (sum plan.Counts) {
	for _, u := range o {
		if !u.MockPreview {
			sum = sum.Plus(u.Counts)
		}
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
func (o Overview) Write(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return files.Deliver(path, []byte(o.markdown()), 0o644)
	}
	data, err := json.MarshalIndent(struct {
		Version int         `json:"version"`
		Totals  plan.Counts `json:"totals"`
		Units   []Unit      `json:"units"`
	}{formatVersion, o.totals(), append([]Unit{}, o...)}, "", "  ")
	if err != nil {
		return err
	}
	return files.Deliver(path, append(data, '\n'), 0o644)
}

// Text is the overview for a terminal.
func (o Overview) Text() string {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	var waits []string
	for i, u := range o.notable() {
		if i == 0 {
			fmt.Fprintln(w, "Unit\tAdd\tChange\tReplace\tDestroy\t")
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", printable(u.Name), strings.Join(u.cells(), "\t"), printable(u.note()))
		for _, line := range u.waits() {
			waits = append(waits, printable(u.Name+": "+line))
		}
	}
	_ = w.Flush() // into a string
	text := "\n❯❯ Plan Summary  " + o.headline() + "\n"
	for line := range strings.Lines(table.String()) {
		text += "   " + strings.TrimRight(line, " \n") + "\n"
	}
	if len(waits) > 0 {
		text += "\n   Deferred until apply:\n     " + strings.Join(waits, "\n     ") + "\n"
	}
	return text
}

func (o Overview) headline() string {
	sum := o.totals()
	text := fmt.Sprintf("%d to add, %d to change, %d to replace, %d to destroy. Units:", sum.Add, sum.Change, sum.Replace, sum.Destroy)
	for _, status := range []Status{StatusChanges, StatusDeferred, StatusUnread, StatusUnchanged, StatusFailed, StatusSkipped, StatusExcluded} {
		if n := o.Count(status); n > 0 {
			text += fmt.Sprintf(" %d %s,", n, strings.Replace(string(status), string(StatusChanges), "with changes", 1))
		}
	}
	return strings.TrimSuffix(text, ",") + "."
}

func (u Unit) cells() []string {
	if u.Status == StatusFailed || u.Status == StatusSkipped || u.Status == StatusUnread || u.Status == StatusDeferred && u.Counts == (plan.Counts{}) {
		return []string{"-", "-", "-", "-"}
	}
	return []string{strconv.Itoa(u.Add), strconv.Itoa(u.Change), strconv.Itoa(u.Replace), strconv.Itoa(u.Destroy)}
}

func (u Unit) note() string {
	var notes []string
	switch {
	case u.Status == StatusChanges && u.Counts == (plan.Counts{}):
		notes = append(notes, "only outputs or state")
	case u.Status == StatusUnread:
		notes = append(notes, "see its plan")
	case u.Status != StatusChanges && u.Status != StatusUnchanged:
		notes = append(notes, string(u.Status))
	}
	if u.MockPreview {
		notes = append(notes, "previewed with mock_outputs of "+strings.Join(u.Mocked, ", "))
	} else if len(u.Mocked) > 0 {
		notes = append(notes, "used mock_outputs of "+strings.Join(u.Mocked, ", "))
	}
	return strings.Join(notes, "; ")
}

// waits describes the unit's deferred work. Outputs are named only if nothing else is.
func (u Unit) waits() (lines []string) {
	deferred := slices.DeleteFunc(slices.Clone(u.Deferred), func(d render.Deferred) bool { return strings.HasPrefix(d.Address, "output.") })
	if len(deferred) == 0 {
		deferred = u.Deferred
	}
	for _, d := range deferred {
		lines = append(lines, preview.Describe(d))
	}
	return lines
}

// printable keeps users' text from moving the cursor or beginning a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
