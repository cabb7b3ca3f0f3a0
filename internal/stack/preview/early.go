package preview

import (
	"errors"
	"maps"
	"slices"

	"furrow/internal/proc"
	"furrow/internal/tfplan"
)

// Failures lists the errors that an engine printed before it failed with err.
func Failures(err error) []tfplan.Failure {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return tfplan.Failures(exit.Stderr + "\n" + exit.Stdout)
	}
	return nil
}

// mayHaveReadTooEarly reports whether a plan failed in looking something up. A planned output can be known, as a name
// is, before the thing that it names exists. Within one module the engine would put such a read off until the apply.
func mayHaveReadTooEarly(err error) bool {
	return slices.ContainsFunc(Failures(err), tfplan.Failure.IsFailedRead)
}

// withChangesUnknown makes unknown each output that its unit's plan changes. It returns false if none was known.
func withChangesUnknown(upstream map[string]*Result) (_ map[string]*Result, changed bool) {
	blurred := make(map[string]*Result, len(upstream))
	for key, planned := range upstream {
		result := *planned
		result.Outputs = maps.Clone(planned.Outputs)
		for name, output := range result.Outputs {
			if value, err := output.Decode(); err == nil && output.Changes && value.IsKnown() && !value.IsNull() {
				result.Outputs[name], changed = tfplan.UnknownOutput(output.Sensitive), true
			}
		}
		blurred[key] = &result
	}
	return blurred, changed
}
