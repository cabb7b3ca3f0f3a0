package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
	"furrow/render"
)

// This file has the phrases that the terminal and the Markdown share.

// A quoter makes users' text safe for one format.
type quoter func(text string) string

func (q quoter) all(texts []string) []string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = q(text)
	}
	return quoted
}

func (q quoter) list(texts []string) string { return strings.Join(q.all(texts), ", ") }

// printable keeps users' text from moving the cursor or beginning a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// mostPerTopic is how many addresses are listed for one rule, one removed unit or the drift of one unit.
const mostPerTopic = 20

func abridged(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}

func (o Overview) headline() string {
	if len(o) == 0 {
		return "No unit is selected, so nothing was planned."
	}
	var units []string
	for _, status := range []Status{StatusChanges, StatusDeferred, StatusUnread, StatusUnchanged, StatusFailed, StatusSkipped, StatusExcluded} {
		if n := o.Count(status); n > 0 {
			units = append(units, fmt.Sprintf("%d %s", n, strings.Replace(string(status), string(StatusChanges), "with changes", 1)))
		}
	}
	text := describeCounts(o.totals()) + ". Units: " + strings.Join(units, ", ") + "."
	if broken := slices.DeleteFunc(o.Verdicts(), func(v rules.Verdict) bool { return !v.Refuses() }); len(broken) > 0 {
		text += fmt.Sprintf(" Broken rules: %d.", len(broken))
	}
	return text
}

func describeCounts(c plan.Counts) string {
	return fmt.Sprintf("%d to add, %d to change, %d to replace, %d to destroy", c.Add, c.Change, c.Replace, c.Destroy)
}

func (u Unit) cells() []string {
	if u.Status != StatusChanges && u.Status != StatusUnchanged && u.Counts == (plan.Counts{}) {
		return []string{"-", "-", "-", "-"}
	}
	return []string{strconv.Itoa(u.Add), strconv.Itoa(u.Change), strconv.Itoa(u.Replace), strconv.Itoa(u.Destroy)}
}

func (u Unit) note(quote quoter) string {
	var notes []string
	for _, action := range []plan.Action{plan.Forget, plan.Import, plan.Move} { // no column counts these
		if found := slices.DeleteFunc(slices.Clone(u.Resources), func(r preview.Resource) bool { return r.Action != action }); len(found) > 0 && !u.MockPreview {
			notes = append(notes, fmt.Sprintf("%d to %s", len(found), action))
		}
	}
	switch {
	case u.Status == StatusChanges && u.Counts == (plan.Counts{}) && len(notes) == 0:
		notes = append(notes, "only outputs or state")
	case u.Status == StatusUnread:
		notes = append(notes, "see its plan")
	case u.Status != StatusChanges && u.Status != StatusUnchanged:
		notes = append(notes, string(u.Status))
	}
	if u.Removal != nil {
		notes = append(notes, "removed")
	}
	if drifted := slices.DeleteFunc(slices.Clone(u.Resources), func(r preview.Resource) bool { return r.Origin == plan.FromCode }); len(drifted) > 0 {
		notes = append(notes, fmt.Sprintf("%d because of drift", len(drifted)))
	}
	if u.MockPreview {
		notes = append(notes, "previewed with mock_outputs of "+quote.list(u.Mocked)+": "+describeCounts(u.MockCounts))
	} else if len(u.Mocked) > 0 {
		notes = append(notes, "used mock_outputs of "+quote.list(u.Mocked))
	}
	return strings.Join(notes, "; ")
}

// losses has a line for each object that the unit destroys or replaces.
func (u Unit) losses(quote quoter) (lines []string) {
	for _, r := range u.destroyed() {
		lines = append(lines, describeResource(r, quote))
	}
	if unnamed := u.Destroy + u.Replace - len(lines); unnamed > 0 {
		lines = append(lines, fmt.Sprintf("%d that only its plan names", unnamed))
	}
	return lines
}

func describeResource(r preview.Resource, quote quoter) string {
	var notes []string
	if cause := describeCause(r, quote); cause != "" {
		notes = append(notes, cause)
	}
	switch r.Origin {
	case plan.FromDrift:
		notes = append(notes, "undoes drift")
	case plan.FromBoth:
		notes = append(notes, "also undoes drift")
	}
	text := strings.Replace(string(r.Action), string(plan.Delete), "destroy", 1) + " " + quote(r.Address)
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	return text
}

func describeCause(r preview.Resource, quote quoter) string {
	var parts, outputs []string
	if reason := map[preview.Reason]string{
		preview.Tainted: "tainted", preview.Requested: "asked for with -replace", preview.Triggered: "by replace_triggered_by",
		preview.Deposed: "left by an earlier replacement",
	}[r.Reason]; reason != "" {
		parts = append(parts, reason)
	}
	if len(r.ForcedBy) > 0 {
		parts = append(parts, "forced by "+quote.list(r.ForcedBy))
	}
	for _, output := range r.Upstream {
		if output.Output == "" {
			outputs = append(outputs, "the outputs of "+quote(output.Unit))
		} else {
			outputs = append(outputs, "output "+quote(output.Output)+" of "+quote(output.Unit))
		}
	}
	if len(outputs) > 0 {
		parts = append(parts, "from "+strings.Join(outputs, " and "))
	}
	return strings.Join(parts, ", ")
}

func (u Unit) drift(quote quoter) (lines []string) {
	for _, d := range u.Drift {
		if d.Action == plan.Delete {
			lines = append(lines, quote(d.Address)+" was deleted")
		} else {
			lines = append(lines, quote(d.Address)+" was changed in "+quote.list(d.Attributes))
		}
	}
	return lines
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

// describe completes a sentence that begins with the unit's name. The addresses in Left are to follow it.
func (r *Removal) describe(quote quoter) string {
	text := "is removed"
	if r.RenamedTo != "" {
		text = "is renamed to " + quote(r.RenamedTo)
	}
	switch {
	case r.Destroyed:
		return text + ", and what it has is destroyed"
	case r.StateKept:
		return text + ", which keeps its state"
	case r.Unread != "":
		return text + ". What it has is left running, and could not be listed: " + quote(r.Unread)
	case len(r.Left) == 0:
		return text + ", and leaves nothing running"
	case r.RenamedTo != "":
		return fmt.Sprintf("%s, and its state has not moved. Until furrow move is run, that leaves %d running:", text, len(r.Left))
	}
	return fmt.Sprintf("%s, and leaves %d running:", text, len(r.Left))
}

func ruleLines(v rules.Verdict, quote quoter) (lines []string) {
	for _, line := range v.Lines() {
		lines = append(lines, quote(line.Unit)+": "+quote(line.Text))
	}
	return lines
}
