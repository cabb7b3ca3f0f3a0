// Package overview sums up the plans of many units for a reviewer: as a table, as JSON and as Markdown. It shows
// names, addresses and counts, and never a value.
package overview

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"furrow/internal/stack/preview"
	"furrow/internal/stack/report"
	"furrow/internal/tfplan"
	"furrow/render"
)

const formatVersion = 1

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
			sum = tfplan.Counts{Add: sum.Add + u.Add, Change: sum.Change + u.Change, Replace: sum.Replace + u.Replace, Destroy: sum.Destroy + u.Destroy}
		}
	}
	return sum
}

func (o Overview) headline() string {
	sum := o.totals()
	text := fmt.Sprintf("%d to add, %d to change, %d to replace, %d to destroy. Units:", sum.Add, sum.Change, sum.Replace, sum.Destroy)
	for _, status := range []Status{Changes, Deferred, Unread, Unchanged, Failed, Skipped, Excluded} {
		if n := o.Count(status); n > 0 {
			text += fmt.Sprintf(" %d %s,", n, strings.Replace(string(status), string(Changes), "with changes", 1))
		}
	}
	return strings.TrimSuffix(text, ",") + "."
}

func (u Unit) cells() []string {
	if u.Status == Failed || u.Status == Skipped || u.Status == Unread || u.Status == Deferred && u.Counts == (tfplan.Counts{}) {
		return []string{"-", "-", "-", "-"}
	}
	return []string{strconv.Itoa(u.Add), strconv.Itoa(u.Change), strconv.Itoa(u.Replace), strconv.Itoa(u.Destroy)}
}

func (u Unit) note() string {
	var notes []string
	switch {
	case u.Status == Changes && u.Counts == (tfplan.Counts{}):
		notes = append(notes, "only outputs or state")
	case u.Status == Unread:
		notes = append(notes, "see its plan")
	case u.Status != Changes && u.Status != Unchanged:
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

// printable keeps users' text from moving the cursor or beginning a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// CheckPath finds a mistake in the name of a summary file before the plan, not after it.
func CheckPath(path string) error {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".json" && ext != ".md" {
		return fmt.Errorf("--plan-summary %s: the name must end in .json or .md", path)
	}
	return nil
}

// Write saves the overview in the format that the file's extension names.
func (o Overview) Write(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return report.WriteFile(path, []byte(o.Markdown()))
	}
	data, err := json.MarshalIndent(struct {
		Version int           `json:"version"`
		Totals  tfplan.Counts `json:"totals"`
		Units   []Unit        `json:"units"`
	}{formatVersion, o.totals(), append([]Unit{}, o...)}, "", "  ")
	if err != nil {
		return err
	}
	return report.WriteFile(path, append(data, '\n'))
}
