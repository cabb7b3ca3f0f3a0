package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
)

// Failure is as much of a unit's error as a Ledger needs. It survives a round trip through JSON.
type Failure struct {
	Cause   string `json:"cause"`
	Code    int    `json:"code"`
	Refused bool   `json:"refused,omitempty"` // it is an approval.Refusal
}

// FailureOf describes an error that is not nil.
func FailureOf(err error) *Failure {
	return &Failure{Cause: cause(err), Code: proc.ExitCode(err), Refused: isRefusal(err)}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[approval.Refusal](err)
	failure, carried := errors.AsType[*Failure](err)
	return refused || carried && failure.Refused
}

// Error returns the cause.
func (f *Failure) Error() string { return f.Cause }

// Unwrap gives proc.ExitCode the code.
func (f *Failure) Unwrap() error { return &proc.ExitError{Code: f.Code} }

// mostTitles is how many of an engine's errors a cause names.
const mostTitles = 5

// cause says why a unit failed, without what a program printed about values: of an engine's errors it has only the titles and places.
func cause(err error) string {
	text := err.Error()
	exit, ok := errors.AsType[*proc.ExitError](err)
	if !ok {
		return text
	}
	if printed := strings.TrimSpace(exit.Stderr); printed != "" {
		text = strings.ReplaceAll(text, "\n"+printed, "")
	}
	var titles []string
	for _, failure := range plan.Failures(exit.Stderr) {
		title := failure.Summary
		if failure.File != "" {
			title += fmt.Sprintf(" (%s:%d)", failure.File, failure.Line)
		}
		if !slices.Contains(titles, title) && len(titles) < mostTitles {
			titles = append(titles, title)
		}
	}
	return strings.Join(append([]string{text}, titles...), "\n")
}
