package stack

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/preview"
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
	lines    map[*discover.Component]line
}

type line struct {
	End
	result report.Result
	reason report.Reason
	cause  string
}

// NewLedger begins with the units that the schedule excludes.
func NewLedger(s *Schedule) *Ledger {
	l := &Ledger{schedule: s, started: time.Now(), lines: map[*discover.Component]line{}}
	for c, e := range s.excluded {
		l.lines[c] = line{End: End{Started: l.started, Ended: l.started}, result: report.Excluded, reason: e.reason}
	}
	return l
}

// Finish records a unit that ran, and returns how the report counts it.
func (l *Ledger) Finish(c *discover.Component, end End) report.Result {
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
func (l *Ledger) Skip(c, failed *discover.Component) {
	now := time.Now()
	entry := line{End: End{Started: now, Ended: now}, result: report.EarlyExit}
	if failed != nil {
		entry.reason, entry.cause = report.AncestorError, path.Base(failed.Name)
	}
	l.lines[c] = entry
}

// Planned returns the result of a unit's plan, or nil.
func (l *Ledger) Planned(c *discover.Component) *preview.Result { return l.lines[c].Plan }

// Elapsed is the time since the run began.
func (l *Ledger) Elapsed() time.Duration { return time.Since(l.started) }

// SetElapsed corrects the time of a run that the ledger did not see from its beginning.
func (l *Ledger) SetElapsed(elapsed time.Duration) { l.started = time.Now().Add(-elapsed) }

// With lists, in the schedule's order, the units that ended with one of some results.
func (l *Ledger) With(results ...report.Result) []*discover.Component {
	return l.schedule.Graph.Order(func(c *discover.Component) bool { return slices.Contains(results, l.lines[c].result) })
}

func (l *Ledger) all() []*discover.Component {
	return l.With(report.Succeeded, report.Failed, report.EarlyExit, report.Excluded)
}

// Cause says why a unit failed or was skipped.
func (l *Ledger) Cause(c *discover.Component) string { return l.lines[c].cause }

// Refused reports whether a unit failed because its approved plan does not cover what it would do.
func (l *Ledger) Refused(c *discover.Component) bool { return isRefusal(l.lines[c].Err) }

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
func (l *Ledger) Overview() (o report.Overview) {
	for _, c := range l.all() {
		// Units that were not selected are not listed, so an edge leads through them.
		dependencies := graph.Nearest(c,
			func(from *discover.Component) []*discover.Component { return from.Dependencies },
			func(to *discover.Component) bool { return to.Selected })
		o = append(o, report.NewUnit(c.Name, l.lines[c].result, l.lines[c].Plan, discover.Names(dependencies)))
	}
	return o
}

// Needed adds to some units those whose planned outputs they would have to see again.
func (l *Ledger) Needed(units []*discover.Component) []*discover.Component {
	feeders := graph.Reach(units, 0, func(c *discover.Component) []*discover.Component {
		return slices.DeleteFunc(slices.Clone(c.Dependencies), func(d *discover.Component) bool {
			return l.Planned(d) == nil || l.Planned(d).Reach == preview.AsApplied
		})
	})
	needed := map[*discover.Component]bool{}
	for _, c := range slices.Concat(feeders, units) {
		needed[c] = true
	}
	return l.schedule.Graph.Order(func(c *discover.Component) bool { return needed[c] })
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
	return slices.ContainsFunc(l.all(), func(c *discover.Component) bool { return l.lines[c].Changes })
}
