package preview

import (
	"errors"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/plan"
)

// Failures lists the errors that an engine printed before it failed with err.
func Failures(err error) []plan.Failure {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return plan.Failures(exit.Stderr + "\n" + exit.Stdout)
	}
	return nil
}

// mayHaveReadTooEarly reports whether a plan failed in looking something up. A planned output can be known, as a name
// is, before the thing that it names exists. Within one module the engine would put such a read off until the apply.
func mayHaveReadTooEarly(err error) bool {
	return slices.ContainsFunc(Failures(err), plan.Failure.IsFailedRead)
}

// isUnsavable recognizes a backend that takes no -out.
func isUnsavable(err error) bool {
	return slices.ContainsFunc(Failures(err), func(f plan.Failure) bool { return strings.HasPrefix(f.Summary, "Saving a generated plan is") })
}

// isUnknownKey recognizes the refusal of a count, for_each, import id or enabled that only an apply can tell.
func isUnknownKey(failure plan.Failure) bool {
	about := func(word string) bool { return strings.Contains(failure.Summary, word) }
	says := func(words string) bool { return strings.Contains(failure.Detail, words) }
	return slices.ContainsFunc([]string{"count", "for_each", "import", "enabled"}, about) &&
		slices.ContainsFunc([]string{"until apply", "during the apply", "only after apply"}, says)
}

// isSplitMove recognizes the refusal of targets that reach only one end of a moved block.
func isSplitMove(failure plan.Failure) bool {
	return strings.Contains(failure.Summary, "excluded by targeting")
}

// needsStaticValue recognizes the failures of what OpenTofu evaluates before it plans, such as a module's source.
func needsStaticValue(failure plan.Failure) bool {
	return slices.ContainsFunc([]string{
		"Unable to compute static value", "static context", "Failed to request input from user for variable",
	}, func(words string) bool { return strings.Contains(failure.Summary, words) })
}
