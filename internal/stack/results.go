package stack

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// End is how a unit that was started ended.
type End struct {
	Outcome
	Err            error
	Started, Ended time.Time
}

// Results holds how each unit of a schedule ended. It is not safe for concurrent use.
type Results struct {
	// Stopped, if set, says why workers ended the run before every unit had its turn.
	Stopped error

	schedule *Schedule
	started  time.Time
	lines    map[*discover.Component]line
}

type line struct {
	End
	result report.Result
	reason report.Reason
	cause  string
	// blocker names the unit whose failure kept this one from starting.
	blocker string
}

// NewResults begins with the units that the schedule excludes.
func NewResults(s *Schedule) *Results {
	r := &Results{schedule: s, started: time.Now(), lines: map[*discover.Component]line{}}
	for c, e := range s.excluded {
		r.lines[c] = line{End: End{Started: r.started, Ended: r.started}, result: report.Excluded, reason: e.reason}
	}
	return r
}

// Finish records a unit that ran, and returns how the report counts it.
func (r *Results) Finish(c *discover.Component, end End) report.Result {
	r.lines[c] = newLine(end)
	return r.lines[c].result
}

func newLine(end End) line {
	entry := line{End: end, result: report.Succeeded}
	switch {
	case end.Err != nil:
		entry.result, entry.reason, entry.cause = report.Failed, report.RunError, cause(end.Err)
	case end.Skipped:
		entry.result, entry.reason = report.Excluded, report.ExcludeBlock
	case end.Ignored != "":
		entry.reason, entry.cause = report.ErrorIgnored, end.Ignored
	case end.Retried != "":
		entry.reason, entry.cause = report.RetrySucceeded, end.Retried
	}
	return entry
}

// Skip records a unit that was never started: because another failed, or, if that is nil, because the run was stopped.
func (r *Results) Skip(c, failed *discover.Component) {
	now := time.Now()
	entry := line{End: End{Started: now, Ended: now}, result: report.EarlyExit}
	if failed != nil {
		entry.reason, entry.cause, entry.blocker = report.AncestorError, path.Base(failed.Name), failed.Name
	}
	r.lines[c] = entry
}

// Planned returns the result of a unit's plan, or nil.
func (r *Results) Planned(c *discover.Component) *preview.Result { return r.lines[c].Plan }

// Elapsed is the time since the run began.
func (r *Results) Elapsed() time.Duration { return time.Since(r.started) }

// SetElapsed corrects the time of a run that this process did not follow from its beginning.
func (r *Results) SetElapsed(elapsed time.Duration) { r.started = time.Now().Add(-elapsed) }

// With lists, in the schedule's order, the units that ended with one of some results.
func (r *Results) With(results ...report.Result) []*discover.Component {
	return r.schedule.Graph.Order(func(c *discover.Component) bool { return slices.Contains(results, r.lines[c].result) })
}

func (r *Results) all() []*discover.Component {
	return r.With(report.Succeeded, report.Failed, report.EarlyExit, report.Excluded)
}

// Cause says why a unit failed or was skipped.
func (r *Results) Cause(c *discover.Component) string { return r.lines[c].cause }

// Refused reports whether a unit failed because its approved plan does not cover what it would do.
func (r *Results) Refused(c *discover.Component) bool { return isRefusal(r.lines[c].Err) }

// Entries are the lines of the run's report.
func (r *Results) Entries() (entries []report.Entry) {
	for _, c := range r.all() {
		entries = append(entries, r.lines[c].entry(c.Name, c.Ref, r.schedule.Args))
	}
	return entries
}

func (e line) entry(name, ref string, args engine.Args) report.Entry {
	flags := args.List()
	if i := slices.Index(flags, args.Command()); i >= 0 {
		flags = slices.Delete(flags, i, i+1)
	}
	return report.Entry{
		Name: name, Started: e.Started, Ended: e.Ended, Result: e.result, Reason: e.reason, Cause: e.cause,
		Ref: ref, Cmd: args.Command(), Args: console.Redact(flags),
	}
}

// Overview sums up a run that planned.
func (r *Results) Overview() (o report.Overview) {
	others := maps.Clone(r.schedule.removals) // the loop leaves those that did not take part in the run
	for _, c := range r.all() {
		// Units that were not selected are not listed, so an edge leads through them.
		dependencies := graph.Nearest(c,
			func(from *discover.Component) []*discover.Component { return from.Dependencies },
			func(to *discover.Component) bool { return to.Selected })
		entry := r.lines[c]
		u := report.NewUnit(c.Name, entry.result, entry.Plan, discover.Names(dependencies))
		if u.Findings = entry.Findings; entry.result == report.Failed {
			u.Reason = entry.cause
		} else if entry.blocker != "" {
			u.Reason = entry.blocker + " failed"
		}
		u.Removal = others[c.Name]
		delete(others, c.Name)
		o = append(o, u)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		o = append(o, report.Unit{Name: name, Status: report.StatusExcluded, Removal: others[name]})
	}
	return o
}

// Needed adds to some units those whose planned outputs they would have to see again.
func (r *Results) Needed(units []*discover.Component) []*discover.Component {
	feeders := graph.Reach(units, 0, func(c *discover.Component) []*discover.Component {
		return slices.DeleteFunc(slices.Clone(c.Dependencies), func(d *discover.Component) bool {
			return r.Planned(d) == nil || r.Planned(d).Reach == preview.AsApplied
		})
	})
	needed := map[*discover.Component]bool{}
	for _, c := range slices.Concat(feeders, units) {
		needed[c] = true
	}
	return r.schedule.Graph.Order(func(c *discover.Component) bool { return needed[c] })
}

// Err is the error of the first unit that failed, or nil.
func (r *Results) Err() error {
	if failed := r.With(report.Failed); len(failed) > 0 {
		return r.lines[failed[0]].Err
	}
	return nil
}

// Changes reports whether an engine answered -detailed-exitcode with 2.
func (r *Results) Changes() bool {
	return slices.ContainsFunc(r.all(), func(c *discover.Component) bool { return r.lines[c].Changes })
}

// Failure is as much of a unit's error as a report needs. It survives a round trip through JSON.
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
	for _, failure := range engine.Diagnostics(err) {
		title := failure.Summary
		if failure.File != "" {
			title += fmt.Sprintf(" (%s:%d)", failure.File, failure.Line)
		}
		if title != "" && !slices.Contains(titles, title) && len(titles) < mostTitles {
			titles = append(titles, title)
		}
	}
	return strings.Join(append([]string{text}, titles...), "\n")
}
