package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// conclude tells how a run of many units went, and decides its exit code.
func (inv *invocation) conclude(ctx context.Context, schedule *stack.Schedule, ledger *stack.Ledger) error {
	f, args, entries := &inv.queue, schedule.Args, ledger.Entries()
	var errs []error
	deferred := 0
	if args.Command() == "plan" {
		plans := ledger.Overview()
		errs, deferred = append(errs, inv.showPlans(args, plans)), plans.Count(report.StatusDeferred)
	}
	if len(entries) > 0 && inv.printsSummary(args) {
		fmt.Fprint(inv.console.Stdout, report.Summary(entries, ledger.Elapsed(), report.Style{PerUnit: f.summaryPerUnit, Color: inv.console.Color()}))
	}
	errs = append(errs, inv.writeReport(entries...))
	if deferred > 0 && f.failOnDeferred {
		errs = append(errs, errors.New("some work is deferred, which --fail-on-deferred forbids: apply the units that it waits for first"))
	}
	if ctx.Err() != nil {
		errs = append(errs, fmt.Errorf("the run was stopped: %w", context.Cause(ctx)))
	}
	inv.repeatFailures(schedule, ledger)
	err := errors.Join(errs...)
	switch failure := ledger.Err(); {
	case failure != nil && ctx.Err() == nil:
		if err != nil {
			inv.log.Error(err.Error())
		}
		if inv.passesForChanges(failure, args) {
			return exitFailed
		}
		return exitStatus(proc.ExitCode(failure))
	case err == nil && (ledger.Changes() || deferred > 0 && inv.detailedExitCode(args)):
		return exitChanges
	}
	return err
}

func (inv *invocation) writeReport(entries ...report.Entry) error {
	f := &inv.queue
	files := report.Files{Report: inv.path(f.reportFile), Format: f.reportFormat, Schema: inv.path(f.reportSchemaFile)}
	if err := files.Write(entries); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// passesForChanges reports whether a failure's own code, such as a hook's, would read as a good plan with changes.
func (inv *invocation) passesForChanges(failure error, args engine.Args) bool {
	return proc.ExitCode(failure) == int(exitChanges) && inv.detailedExitCode(args)
}

func (inv *invocation) detailedExitCode(args engine.Args) bool {
	all, _ := args.WithStanding(inv.env) // the engine reports a TF_CLI_ARGS that cannot be read
	return all.Has("-detailed-exitcode")
}

// printsSummary is false where a program is going to read standard output.
func (inv *invocation) printsSummary(args engine.Args) bool {
	return !inv.queue.summaryDisable && args.Command() != "output" && !args.Has("-json")
}

// showPlans prints the table of a plan, and writes --plan-summary.
func (inv *invocation) showPlans(args engine.Args, plans report.Overview) error {
	switch {
	case len(plans) == 0:
	case inv.printsSummary(args):
		fmt.Fprint(inv.console.Stdout, plans.Text())
	case inv.queue.review: // the question refers to it
		fmt.Fprint(inv.console.Stderr, plans.Text())
	}
	if inv.queue.planSummary == "" {
		return nil
	}
	if err := plans.Write(inv.path(inv.queue.planSummary)); err != nil {
		return fmt.Errorf("writing the plan summary: %w", err)
	}
	return nil
}

// repeatFailures saves a search through the output of a long run.
func (inv *invocation) repeatFailures(schedule *stack.Schedule, ledger *stack.Ledger) {
	failed, skipped := ledger.With(report.Failed), ledger.With(report.EarlyExit)
	if len(failed) == 0 {
		return
	}
	var text strings.Builder
	text.WriteString("These units failed:\n")
	for _, c := range failed {
		fmt.Fprintf(&text, "  %s: %s\n", c.Name, strings.ReplaceAll(ledger.Cause(c), "\n", "\n    "))
	}
	if len(skipped) > 0 {
		fmt.Fprintf(&text, "These were skipped: %s\n", abridge(discover.Names(skipped)))
	}
	offer := func(title string, units []*discover.Component) {
		fmt.Fprintf(&text, "%s:\n  %s\n", title, cmp.Or(inv.rerunCommand(schedule, ledger.Needed(units)),
			"They are too many for a command line. --report-file lists them, and --filters-file takes one path a line."))
	}
	switch {
	case slices.ContainsFunc(failed, ledger.Refused) && !inv.queue.review: // which plans again by itself
		text.WriteString("The saved plans do not cover this command, so repeating it would not help. What was applied stays applied.")
	case len(skipped) > 0:
		offer("To run the failed units again", failed)
		offer("To run the skipped ones too", slices.Concat(failed, skipped))
	default:
		offer("To run the failed units again", failed)
	}
	inv.log.Error(strings.TrimSuffix(text.String(), "\n"))
}

// mostNamed is how many units a message names. Past that a command is too long to copy.
const mostNamed = 50

func abridge(names []string) string {
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
