package syntax

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// maxShown bounds a message: one stray brace can give a diagnostic for every later line.
const maxShown = 20

// Error is a list of mistakes in users' files. Its message has no source text and no variable's value.
type Error struct {
	Diags hcl.Diagnostics
}

// Err returns the errors among diags as an *Error, or nil if there are none.
func Err(diags hcl.Diagnostics) error {
	if !diags.HasErrors() {
		return nil
	}
	return &Error{Diags: diags}
}

func (e *Error) Error() string {
	var lines []string
	seen := map[string]bool{}
	for _, diag := range e.Diags {
		if line := Describe(diag); diag.Severity == hcl.DiagError && !seen[line] {
			seen[line] = true
			lines = append(lines, line)
		}
	}
	if len(lines) > maxShown {
		lines = append(lines[:maxShown:maxShown], fmt.Sprintf("and %d more", len(lines)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// Unwrap exposes the errors of failed function calls, such as a program's exit.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, diag := range e.Diags {
		if call, ok := hcl.DiagnosticExtra[interface{ FunctionCallError() error }](diag); ok && call.FunctionCallError() != nil {
			errs = append(errs, call.FunctionCallError())
		}
	}
	return errs
}

// Describe writes a diagnostic as "file:line:column: Summary. Detail".
func Describe(diag *hcl.Diagnostic) string {
	text := diag.Summary
	if diag.Detail != "" {
		text = strings.TrimSuffix(text, ".") + ". " + diag.Detail
	}
	switch at := diag.Subject; {
	case at == nil || at.Filename == "":
		return text
	case at.Start.Line == 0:
		return at.Filename + ": " + text
	default:
		return fmt.Sprintf("%s:%d:%d: %s", at.Filename, at.Start.Line, at.Start.Column, text)
	}
}

// Errorf makes one error diagnostic. The detail should say what to do.
func Errorf(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: &at}}
}
