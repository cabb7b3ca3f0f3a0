package stack

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"furrow/config"
	"furrow/internal/engine"
	"furrow/internal/graph"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/overview"
	"furrow/internal/stack/preview"
	"furrow/internal/stack/report"
)

// End is how a unit that was started ended.
type End struct {
	Outcome
	Err            error
	Started, Ended time.Time
}

// Ledger is how each unit of a schedule ended. It is not safe for concurrent use.
type Ledger struct {
	schedule *Schedule
	started  time.Time
	lines    map[*discovery.Component]line
}

type line struct {
	End
	result report.Result
	reason report.Reason
	cause  string
}

// NewLedger begins with the units that the schedule excludes.
func NewLedger(s *Schedule) *Ledger {
	l := &Ledger{schedule: s, started: time.Now(), lines: map[*discovery.Component]line{}}
	for c, e := range s.excluded {
		l.lines[c] = line{End: End{Started: l.started, Ended: l.started}, result: report.Excluded, reason: e.reason}
	}
	return l
}

// Finish records a unit that ran, and returns how the report counts it.
func (l *Ledger) Finish(c *discovery.Component, end End) report.Result {
	l.lines[c] = newLine(end)
	return l.lines[c].result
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
func (l *Ledger) Skip(c, failed *discovery.Component) {
	now := time.Now()
	entry := line{End: End{Started: now, Ended: now}, result: report.EarlyExit}
	if failed != nil {
		entry.reason, entry.cause = report.AncestorError, path.Base(failed.Name)
	}
	l.lines[c] = entry
}

// Planned returns the result of a unit's plan, or nil.
func (l *Ledger) Planned(c *discovery.Component) *preview.Result { return l.lines[c].Plan }

// Elapsed is the time since the run began.
func (l *Ledger) Elapsed() time.Duration { return time.Since(l.started) }

// SetElapsed corrects the time of a run that the ledger did not see from its beginning.
func (l *Ledger) SetElapsed(elapsed time.Duration) { l.started = time.Now().Add(-elapsed) }

// With lists, in the schedule's order, the units that ended with one of some results.
func (l *Ledger) With(results ...report.Result) []*discovery.Component {
	return l.schedule.Graph.Order(func(c *discovery.Component) bool { return slices.Contains(results, l.lines[c].result) })
}

func (l *Ledger) all() []*discovery.Component {
	return l.With(report.Succeeded, report.Failed, report.EarlyExit, report.Excluded)
}

// Cause says why a unit failed or was skipped.
func (l *Ledger) Cause(c *discovery.Component) string { return l.lines[c].cause }

// Refused reports whether a unit failed because its approved plan does not cover what it would do.
func (l *Ledger) Refused(c *discovery.Component) bool { return isRefusal(l.lines[c].Err) }

// Entries are the lines of the run's report.
func (l *Ledger) Entries() (entries []report.Entry) {
	for _, c := range l.all() {
		entries = append(entries, l.lines[c].entry(c.Name, c.Ref, l.schedule.Args))
	}
	return entries
}

// EntryOfOne is the report's line for a unit that ran alone.
func EntryOfOne(u *config.Unit, args engine.Args, end End) report.Entry {
	return newLine(end).entry(filepath.Base(u.Dir), "", args)
}

func (e line) entry(name, ref string, args engine.Args) report.Entry {
	flags := args.List()
	if i := slices.Index(flags, args.Command()); i >= 0 {
		flags = slices.Delete(flags, i, i+1)
	}
	return report.Entry{
		Name: name, Started: e.Started, Ended: e.Ended, Result: e.result, Reason: e.reason, Cause: e.cause,
		Ref: ref, Cmd: args.Command(), Args: report.Redact(flags),
	}
}

// Overview sums up a run that planned.
func (l *Ledger) Overview() (o overview.Overview) {
	for _, c := range l.all() {
		// Units that were not selected are not listed, so an edge leads through them.
		dependencies := graph.Nearest(c,
			func(from *discovery.Component) []*discovery.Component { return from.Dependencies },
			func(to *discovery.Component) bool { return to.Selected })
		o = append(o, overview.NewUnit(c.Name, l.lines[c].result, l.lines[c].Plan, discovery.Names(dependencies)))
	}
	return o
}

// Needed adds to some units those whose planned outputs they would have to see again.
func (l *Ledger) Needed(units []*discovery.Component) []*discovery.Component {
	feeders := graph.Reach(units, 0, func(c *discovery.Component) []*discovery.Component {
		return slices.DeleteFunc(slices.Clone(c.Dependencies), func(d *discovery.Component) bool {
			return l.Planned(d) == nil || l.Planned(d).Reach == preview.AsApplied
		})
	})
	needed := map[*discovery.Component]bool{}
	for _, c := range slices.Concat(feeders, units) {
		needed[c] = true
	}
	return l.schedule.Graph.Order(func(c *discovery.Component) bool { return needed[c] })
}

// Err is the error of the first unit that failed, or nil.
func (l *Ledger) Err() error {
	if failed := l.With(report.Failed); len(failed) > 0 {
		return l.lines[failed[0]].Err
	}
	return nil
}

// Changes reports whether an engine answered -detailed-exitcode with 2.
func (l *Ledger) Changes() bool {
	return slices.ContainsFunc(l.all(), func(c *discovery.Component) bool { return l.lines[c].Changes })
}
