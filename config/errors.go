package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/marks"
)

// ErrNeedsOutputs is wrapped by the error of a [Unit] method whose answer depends on the
// outputs of a dependency. [Unit.Resolve] can give that answer.
var ErrNeedsOutputs = errors.New("depends on the outputs of a dependency, which are not read at this stage")

// UnknownError says that a value which is known only after apply reached something other than inputs.
type UnknownError struct {
	What    string // such as `generate "provider": contents`
	Range   hcl.Range
	Awaited []marks.Awaited
}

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
	Name    string // the label of the dependency block
	Dir     string // of the dependency
	Command string
	Range   hcl.Range
}

func (e *NoOutputsError) Error() string {
	return fmt.Sprintf("%s:%d: dependency %q (%s) has no outputs: apply it first, give it mock_outputs that are allowed for %q, "+
		"or set skip_outputs = true if only the order matters", e.Range.Filename, e.Range.Start.Line, e.Name, e.Dir, e.Command)
}
