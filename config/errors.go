package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// ErrNeedsOutputs is wrapped by the error of a [Unit] method whose answer depends on the
// outputs of a dependency. [Unit.Resolve] can give that answer.
var ErrNeedsOutputs = errors.New("depends on the outputs of a dependency, which are not read at this stage")

// UnknownError says that a value which is known only after apply reached something other than inputs.
type UnknownError struct {
	What    string          // for people, such as `generate "provider": contents`
	Range   hcl.Range       // of the expression
	Awaited []value.Awaited // may be empty, if the value has lost its marks
}

// Error names the place, and the outputs for which it waits.
func (e *UnknownError) Error() string {
	text := fmt.Sprintf("%s:%d: %s is not known yet", e.Range.Filename, e.Range.Start.Line, e.What)
	if len(e.Awaited) == 0 {
		return text
	}
	names := make([]string, len(e.Awaited))
	for i, awaited := range e.Awaited {
		names[i] = fmt.Sprintf("output %q of %s", awaited.Output, awaited.Unit)
		if awaited.Output == "" {
			names[i] = "the outputs of " + awaited.Unit
		}
	}
	return text + ": it waits for " + strings.Join(names, ", ")
}

// NoOutputsError says that a dependency has no outputs, and that no mocks may stand in for them.
type NoOutputsError struct {
	Members []*Unit // the units of the stack that the dependency names; nil if it names a unit

	label, dir string // of the dependency block, and of the unit that it names
	command    string
	at         hcl.Range
}

// Error names the dependency block, and the remedies.
func (e *NoOutputsError) Error() string {
	remedy := "apply it first"
	if e.command == "plan" {
		remedy = "plan both units with `furrow run --all plan`, apply it first"
	}
	return fmt.Sprintf("%s:%d: dependency %q (%s) has no outputs: %s, give it mock_outputs that are allowed for %q, "+
		"or set skip_outputs = true if only the order matters", e.at.Filename, e.at.Start.Line, e.label, e.dir, remedy, e.command)
}

func errorAt(at hcl.Range, summary, detail string, args ...any) error {
	return syntax.Err(syntax.Errorf(at, summary, detail, args...))
}

const maxMistakes = 100

// also combines two errors. The diagnostics of mistakes in files are joined, and any other kind of error wins over them.
func also(earlier, next error) error {
	if earlier == nil || next == nil {
		return cmp.Or(earlier, next)
	}
	first, ok := earlier.(*syntax.Error) //nolint:errorlint // a wrapped one would lose its context
	if !ok {
		return earlier
	}
	second, ok := next.(*syntax.Error) //nolint:errorlint // likewise
	if !ok {
		return next
	}
	diags := slices.Clip(first.Diags)
	for _, diag := range second.Diags {
		if len(diags) < maxMistakes && !slices.Contains(diags, diag) {
			diags = append(diags, diag)
		}
	}
	return syntax.Err(diags)
}

// A notFoundError is an fs.ErrNotExist with its own message.
type notFoundError struct{ message string }

func (e *notFoundError) Error() string { return e.message }

func (e *notFoundError) Unwrap() error { return fs.ErrNotExist }
