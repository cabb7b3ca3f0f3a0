package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/engine"
	"furrow/internal/proc"
	"furrow/internal/stack"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/overview"
	"furrow/internal/stack/report"
)

// conclude tells how a run of many units went, and decides its exit code.
func (inv *invocation) conclude(ctx context.Context, schedule *stack.Schedule, ledger *stack.Ledger) error {
	f, args, entries := &inv.queue, schedule.Args, ledger.Entries()
	var errs []error
	deferred := 0
	if args.Command() == "plan" {
		plans := ledger.Overview()
		errs, deferred = append(errs, inv.showPlans(args, plans)), plans.Count(overview.Deferred)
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
		if code := proc.ExitCode(failure); code != int(exitChanges) || !inv.detailedExitCode(args) {
			return exitStatus(code)
		}
		return exitFailed // a hook that fails with 2 must not pass for a plan with changes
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

func (inv *invocation) detailedExitCode(args engine.Args) bool {
	all, _ := args.WithStanding(inv.env) // the engine reports a TF_CLI_ARGS that cannot be read
	return all.Has("-detailed-exitcode")
}

// printsSummary is false where a program is going to read standard output.
func (inv *invocation) printsSummary(args engine.Args) bool {
	return !inv.queue.summaryDisable && args.Command() != "output" && !args.Has("-json")
}

// showPlans prints the table of a plan, and writes --plan-summary.
func (inv *invocation) showPlans(args engine.Args, plans overview.Overview) error {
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
		fmt.Fprintf(&text, "These were skipped: %s\n", abridge(stack.Names(skipped)))
	}
	inv.writeRerun(&text, "To run the failed units again", ledger.Needed(failed))
	if len(skipped) > 0 {
		inv.writeRerun(&text, "To run the skipped ones too", ledger.Needed(slices.Concat(failed, skipped)))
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

// writeRerun spells the command line as it was typed, with a selection of just these units.
func (inv *invocation) writeRerun(w io.Writer, title string, units []*discovery.Component) {
	line, err := scan(rootCommand(inv), inv.argv[1:])
	// A path would select a unit of the checkout, not the one in a git filter's worktree.
	if err != nil || len(units) > mostNamed || slices.ContainsFunc(units, func(c *discovery.Component) bool { return c.Ref != "" }) {
		return
	}
	words := append([]string{inv.argv[0]}, line.path.names()[1:]...)
	selects := []string{"filter", "filter-affected", "queue-include-dir", "queue-include-units-reading", "units-that-include", "queue-include-external"}
	for _, u := range line.flags {
		switch {
		case slices.Contains(selects, u.option.name):
		case u.option.name == "iam-assume-role-web-identity-token":
			words = append(words, u.spelling+"="+report.Redacted)
		case u.option.isSwitch() && u.text == "true":
			words = append(words, u.spelling)
		default:
			words = append(words, u.spelling+"="+u.text)
		}
	}
	if line.legacy() && !line.has("queue-strict-include") { // the 0.67 interface stays in force, as it decides where state is
		words = append(words, "--terragrunt-strict-include")
	}
	for _, c := range units {
		words = append(words, selector(c, line.legacy()))
	}
	if slices.ContainsFunc(line.rest, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = append(words, "--")
	}
	words = append(words, report.Redact(line.rest)...)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	fmt.Fprintf(w, "%s:\n  %s\n", title, strings.Join(words, " "))
}

var (
	globSpecial = regexp.MustCompile(`[*?\[\]{}\\]`)
	plainPath   = regexp.MustCompile(`^[\w-]+(/[\w-]+)*$`)
	plainWord   = regexp.MustCompile(`^[\w@%+=:,./-]*$`)
)

// selector is the flag that selects one unit. Names are from the root of the search, as filters are.
func selector(c *discovery.Component, legacy bool) string {
	pattern := globSpecial.ReplaceAllString(c.Name, `\$0`)
	switch {
	case legacy:
		return "--terragrunt-include-dir=" + pattern
	case plainPath.MatchString(c.Name):
		return "--filter=./" + c.Name
	}
	return "--filter={" + pattern + "}"
}

// shellWord quotes for a POSIX shell. What was redacted becomes an unset variable, so that the shell refuses the line as it is.
func shellWord(word string) string {
	word, redacted := strings.CutSuffix(word, report.Redacted)
	if !plainWord.MatchString(word) || word == "" && !redacted {
		word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	if redacted {
		return word + `"${REDACTED?}"`
	}
	return word
}
