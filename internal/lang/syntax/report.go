package syntax

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Report is a diagnostic with the line that it is about, in the JSON shape that the engines and Terragrunt print.
type Report struct {
	Range    ReportRange `json:"range"`
	Snippet  *Snippet    `json:"snippet,omitempty"`
	Summary  string      `json:"summary"`
	Detail   string      `json:"detail"`
	Severity string      `json:"severity"`
}

// ReportRange is an hcl.Range. Its lines are 0 if the whole file is meant.
type ReportRange struct {
	Filename string    `json:"filename"`
	Start    ReportPos `json:"start"`
	End      ReportPos `json:"end"`
}

// ReportPos is an hcl.Pos.
type ReportPos struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

// Snippet is the first line of a range, and the bytes of it that the range covers.
type Snippet struct {
	Code           string `json:"code"`
	StartLine      int    `json:"start_line"`
	HighlightStart int    `json:"highlight_start_offset"`
	HighlightEnd   int    `json:"highlight_end_offset"`
}

// NewReport reads the line that diag points at. diag must have a subject.
func NewReport(diag *hcl.Diagnostic) Report {
	at := *diag.Subject
	report := Report{
		Range:   ReportRange{at.Filename, ReportPos(at.Start), ReportPos(at.End)},
		Summary: diag.Summary, Detail: diag.Detail, Severity: "error",
	}
	if diag.Severity == hcl.DiagWarning {
		report.Severity = "warning"
	}
	if at.Start.Line == 0 {
		return report
	}
	if src, _ := Read(at.Filename); at.Start.Byte < len(src) {
		begin := bytes.LastIndexByte(src[:at.Start.Byte], '\n') + 1
		line, _, _ := bytes.Cut(src[begin:], []byte("\n"))
		report.Snippet = &Snippet{string(line), at.Start.Line, at.Start.Byte - begin, min(max(at.End.Byte, at.Start.Byte)-begin, len(line))}
	}
	return report
}

// Text is the report for people, with name in place of the file's path.
func (r Report) Text(name string) string {
	if r.Range.Start.Line > 0 {
		name = fmt.Sprintf("%s:%d:%d", name, r.Range.Start.Line, r.Range.Start.Column)
	}
	text := fmt.Sprintf("%s: %s: %s\n", name, r.Severity, r.Summary)
	if r.Snippet != nil {
		text += fmt.Sprintf("  %d | %.200s\n", r.Snippet.StartLine, r.Snippet.Code)
	}
	if r.Detail != "" {
		text += "  " + strings.ReplaceAll(r.Detail, "\n", "\n  ") + "\n"
	}
	return text
}
