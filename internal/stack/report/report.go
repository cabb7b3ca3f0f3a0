// Package report describes units and runs to people and programs: listings, the summary of plans, and the report of a run.
// It shows names, addresses and counts, and never a value.
package report

import (
	"bytes"
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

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
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// Redacted stands for a value that is left out.
const Redacted = "<redacted>"

// Redact returns engine arguments without the values of variables and backend settings, which may be secrets.
func Redact(args []string) []string {
	redacted := make([]string, len(args))
	for i, arg := range args {
		redacted[i] = arg
		flag, setting, joined := strings.Cut(arg, "=")
		prefix := flag + "="
		if i > 0 && takesSetting(args[i-1]) {
			prefix, setting = "", arg
		} else if !joined || !takesSetting(flag) {
			continue
		}
		if name, _, ok := strings.Cut(setting, "="); ok {
			redacted[i] = prefix + name + "=" + Redacted
		}
	}
	return redacted
}

func takesSetting(flag string) bool {
	name := strings.TrimLeft(flag, "-")
	return name != flag && (name == "var" || name == "backend-config")
}
