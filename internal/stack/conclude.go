package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/proc"
)

// changesCode is the exit code by which -detailed-exitcode reports a successful plan with changes.
const changesCode = 2

// Conclusion is what is left to tell the user, and the shell, of a command that has ended.
type Conclusion struct {
	// Changes says that a unit under -detailed-exitcode has changes or deferred work.
	Changes bool
	// FailureCode is the exit code of the first unit that failed. It is 0 if none did, or if the run was stopped.
	FailureCode int

	// Failures repeats why units failed, which saves a search through the output of a long run.
	Failures string
	// Reruns are the selections with which the command is worth repeating, from the units of Schedule.
	Reruns   []Rerun
	Schedule *Schedule
}

// Rerun is some units to run again.
type Rerun struct {
	Title string
	Units []*discover.Component
}

// Check finds a mistake in the settings before a run, not after it.
func (s ReportSettings) Check() error {
	if s.PlanSummary == "" {
		return nil
	}
	return report.CheckOverviewPath(s.PlanSummary)
}

// Conclude prints the summaries of a run and writes its reports. The failures of units are not among its errors.
func (c Command) Conclude(ctx context.Context, results *Results) (Conclusion, error) {
	return c.conclude(ctx, results, func(plans report.Overview) error { return c.showPlans(results.schedule, plans, plans.Text()) })
}

// conclude is Conclude with a function that prints the summary of the plans, if the run has made any.
func (c Command) conclude(ctx context.Context, results *Results, show func(report.Overview) error) (Conclusion, error) {
	s, entries := results.schedule, results.Entries()
	verdicts, plans := results.Verdicts(), s.Args.Command() == "plan"
	errs := []error{verdicts.Err()}
	if plans {
		errs = append(errs, show(c.overview(results)))
	}
	if !plans || !c.printsSummary(s) && !c.Settings.Run.Review {
		c.announce(verdicts)
	}
	if len(entries) > 0 && c.printsSummary(s) {
		style := report.Style{PerUnit: c.Settings.Report.SummaryPerUnit, Color: c.Console.Color()}
		fmt.Fprint(c.Console.Stdout, report.Summary(entries, results.Elapsed(), style))
	}
	c.Console.ShowFailures()
	if s.single {
		entries[0].Name = filepath.Base(s.Units()[0].Dir)
	}
	errs = append(errs, c.writeReport(entries...))
	deferred := slices.DeleteFunc(results.With(report.Succeeded), func(u *discover.Component) bool {
		return results.Planned(u) == nil || len(results.Planned(u).Deferred) == 0
	})
	if len(deferred) > 0 && c.Settings.Run.FailOnDeferred {
		errs = append(errs, errors.New("some work is deferred, which --fail-on-deferred forbids: apply the units that it waits for first"))
	}

	conclusion := Conclusion{Schedule: s}
	if !s.single {
		conclusion.Failures, conclusion.Reruns = c.describeFailures(results)
	}
	switch stopped, failure := cmp.Or(context.Cause(ctx), results.Stopped), results.Err(); {
	case stopped != nil:
		errs = append(errs, fmt.Errorf("the run was stopped: %w", stopped))
	case failure != nil && s.passesForChanges(failure):
		conclusion.FailureCode = 1
	case failure != nil:
		conclusion.FailureCode = proc.ExitCode(failure)
	default:
		conclusion.Changes = results.Changes() || slices.ContainsFunc(deferred, s.isDetailed)
	}
	return conclusion, errors.Join(errs...)
}

func (s *Schedule) isDetailed(c *discover.Component) bool { return s.detailed[c] }

// passesForChanges reports whether a failure's own code, such as a hook's, would read as a good plan with changes.
func (s *Schedule) passesForChanges(failure error) bool {
	return proc.ExitCode(failure) == changesCode && slices.ContainsFunc(s.Units(), s.isDetailed)
}

// writeReport writes the report's files, without secrets.
func (c Command) writeReport(entries ...report.Entry) error {
	for i := range entries {
		entries[i].Cause = c.Console.Mask(entries[i].Cause)
	}
	if err := c.Settings.Report.Files.Write(entries); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// printsSummary is false for a single unit, and where a program is going to read standard output.
func (c Command) printsSummary(s *Schedule) bool {
	return !c.Settings.Report.NoSummary && !s.single && s.Args.Command() != "output" && !s.printsJSON()
}

func (s *Schedule) printsJSON() bool {
	return s.Args.Has("-json") || slices.ContainsFunc(s.Units(), func(u *discover.Component) bool { return s.effective[u].Has("-json") })
}

func (c Command) describeFailures(results *Results) (string, []Rerun) {
	failed, skipped := results.With(report.Failed), results.With(report.EarlyExit)
	if len(failed) == 0 {
		return "", nil
	}
	var text strings.Builder
	text.WriteString("These units failed:")
	for _, u := range failed {
		fmt.Fprintf(&text, "\n  %s: %s", u.Name, strings.ReplaceAll(results.Cause(u), "\n", "\n    "))
	}
	reruns := []Rerun{{"To run the failed units again", results.Needed(failed)}}
	if len(skipped) > 0 {
		text.WriteString("\nThese were skipped: " + report.Abridge(discover.Names(skipped)))
		reruns = append(reruns, Rerun{"To run the skipped ones too", results.Needed(slices.Concat(failed, skipped))})
	}
	if slices.ContainsFunc(failed, results.Refused) && !c.Settings.Run.Review { // a review plans again by itself
		text.WriteString("\nThe saved plans do not cover this command, so repeating it would not help. What was applied stays applied.")
		reruns = nil
	}
	return text.String(), reruns
}
