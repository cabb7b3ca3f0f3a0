package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/render"
)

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
