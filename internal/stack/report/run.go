package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"furrow/internal/sys/files"
)

// Result is how a unit ended.
type Result string

// The results, spelled as in a report.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	EarlyExit Result = "early exit"
	Excluded  Result = "excluded"
)

// Reason explains a result.
type Reason string

// The reasons, spelled as in a report.
const (
	RetrySucceeded Reason = "retry succeeded"
	ErrorIgnored   Reason = "error ignored"
	RunError       Reason = "run error"
	ExcludeBlock   Reason = "exclude block"
	AncestorError  Reason = "ancestor error"
)

// Entry is one unit's line of a report.
type Entry struct {
	Name           string
	Started, Ended time.Time
	Result         Result
	Reason         Reason   `json:",omitempty"`
	Cause          string   `json:",omitempty"`
	Ref            string   `json:",omitempty"`
	Cmd            string   `json:",omitempty"`
	Args           []string `json:",omitempty"`
}

// Files names the reports to write. An empty path writes none.
type Files struct {
	Report string
	Format string // "csv" or "json"; empty: by the extension of Report
	Schema string
}

//go:embed schema.json
var schema []byte

// Write writes the report and its schema.
func (f Files) Write(entries []Entry) error {
	if f.Schema != "" {
		if err := files.Deliver(f.Schema, schema, 0o644); err != nil {
			return err
		}
	}
	if f.Report == "" {
		return nil
	}
	encode := encodeCSV
	if f.Format == "json" || f.Format == "" && strings.EqualFold(filepath.Ext(f.Report), ".json") {
		encode = encodeJSON
	}
	data, err := encode(entries)
	if err != nil {
		return err
	}
	return files.Deliver(f.Report, data, 0o644)
}

func encodeJSON(entries []Entry) ([]byte, error) {
	data, err := json.MarshalIndent(append([]Entry{}, entries...), "", "  ")
	return append(data, '\n'), err
}

func encodeCSV(entries []Entry) ([]byte, error) {
	rows := [][]string{{"Name", "Started", "Ended", "Result", "Reason", "Cause", "Ref", "Cmd", "Args"}}
	for _, e := range entries {
		rows = append(rows, []string{
			e.Name, e.Started.Format(time.RFC3339), e.Ended.Format(time.RFC3339),
			string(e.Result), string(e.Reason), e.Cause, e.Ref, e.Cmd, strings.Join(e.Args, "|"),
		})
	}
	for _, row := range rows {
		for i, cell := range row {
			if rows[0][i] != "Args" || !plainFlags.MatchString(cell) { // tools for Terragrunt split that cell
				row[i] = asText(cell)
			}
		}
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// plainFlags matches arguments such as -lock=false|-no-color, which lack the characters to call anything.
var plainFlags = regexp.MustCompile(`^-[a-z][\w=|./:,-]*$`)

// asText puts an apostrophe before a cell that a spreadsheet would evaluate as a formula.
func asText(cell string) string {
	if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r\n") == 0 {
		return "'" + cell
	}
	return cell
}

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
