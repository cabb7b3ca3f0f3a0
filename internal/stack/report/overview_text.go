package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Text is the overview for a terminal, with what is destroyed first.
func (o Overview) Text() string {
	if losses := o.Losses(); losses != "" {
		return o.title() + losses + "\n" + o.details()
	}
	return o.TextWithoutLosses()
}

// TextWithoutLosses is for a review, which prints Losses right before its question.
func (o Overview) TextWithoutLosses() string { return o.title() + o.details() }

// Losses names everything that the plans destroy or replace. It is empty if there is nothing.
func (o Overview) Losses() string {
	var lines []string
	for _, u := range o {
		for _, line := range u.losses(printable) {
			lines = append(lines, printable(u.Name)+": "+line)
		}
	}
	return paragraph("Destroyed or replaced", lines)
}

func (o Overview) title() string { return "\n❯❯ Plan Summary  " + o.headline() + "\n" }

func (o Overview) details() string {
	var verdicts, removals, waits, drift []string
	for _, v := range o.Verdicts() {
		if verdicts = append(verdicts, printable(v.Title())); !v.Refuses() { // or else the run's error has the rest
			for _, line := range abridged(ruleLines(v, printable), mostPerTopic) {
				verdicts = append(verdicts, "  "+line)
			}
		}
	}
	for _, u := range o {
		name := printable(u.Name)
		if u.Removal != nil {
			removals = append(removals, name+" "+u.Removal.describe(printable))
			for _, address := range abridged(u.Removal.Left, mostPerTopic) {
				removals = append(removals, "  "+printable(address))
			}
		}
		for _, line := range u.waits() {
			waits = append(waits, name+": "+printable(line))
		}
		for _, line := range abridged(u.drift(printable), mostPerTopic) {
			drift = append(drift, name+": "+line)
		}
	}
	return o.table() + paragraph("Deferred until apply", waits) + paragraph("Drift, changed outside the code", drift) +
		paragraph("Removed units", removals) + paragraph("Rules", verdicts)
}

func (o Overview) table() (text string) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for i, u := range o.notable() {
		if i == 0 {
			fmt.Fprintln(w, "Unit\tAdd\tChange\tReplace\tDestroy\t")
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", printable(u.Name), strings.Join(u.cells(), "\t"), u.note(printable))
	}
	_ = w.Flush() // into a string
	for line := range strings.Lines(table.String()) {
		text += "   " + strings.TrimRight(line, " \n") + "\n"
	}
	return text
}

func paragraph(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n   " + title + ":\n     " + strings.Join(lines, "\n     ") + "\n"
}
