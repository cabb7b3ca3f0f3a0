package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Style says how a summary looks.
type Style struct {
	PerUnit bool // list each unit with its duration, slowest first
	Color   bool
}

// Summary counts the results of a run, in the layout that tools written for Terragrunt parse.
func Summary(entries []Entry, elapsed time.Duration, style Style) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n❯❯ %s  %d units  %s\n   %s\n",
		style.paint("1", "Run Summary"), len(entries), duration(elapsed), strings.Repeat("─", 28))
	width := 0
	for _, e := range entries {
		width = max(width, utf8.RuneCountInString(e.Name))
	}
	for _, group := range []struct {
		result       Result
		title, color string
	}{{Succeeded, "Succeeded", "32"}, {Failed, "Failed", "31"}, {EarlyExit, "Early Exits", "33"}, {Excluded, "Excluded", "34"}} {
		members := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Result != group.result })
		switch {
		case len(members) == 0:
		case style.PerUnit:
			fmt.Fprintf(&out, "   %s (%d)\n", style.paint(group.color, group.title), len(members))
			slices.SortStableFunc(members, func(a, b Entry) int { return cmp.Compare(b.took(), a.took()) })
			for _, e := range members {
				dots := strings.Repeat(".", max(width+3, 17)-utf8.RuneCountInString(e.Name))
				fmt.Fprintf(&out, "      %s %s %s\n", e.Name, dots, duration(e.took()))
			}
		default:
			fmt.Fprintf(&out, "   %s%*s%d\n", style.paint(group.color, group.title), 13-len(group.title), "", len(members))
		}
	}
	return out.String() + "\n"
}

func (e Entry) took() time.Duration { return e.Ended.Sub(e.Started) }

func (s Style) paint(code, text string) string {
	if !s.Color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return d.Round(time.Second).String()
}
