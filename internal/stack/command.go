package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/rules"
)

// ErrDeclined ends a command whose question was answered with no. Nothing has been changed.
var ErrDeclined = errors.New("the answer was no")

// Command is one engine command in the units that its settings select.
type Command struct {
	Settings Settings
	Console  *console.Console
	Args     engine.Args
	Workers  Workers // nil: the units run on this machine
}

// Workers run the units of a schedule on other machines.
type Workers interface {
	// Check refuses a schedule that workers could not run as this machine would.
	Check(context.Context, *Repository, *Schedule) error
	// Run shows the units' output until they have ended, and writes their plans to the folders of a Saving.
	Run(context.Context, *Schedule, Saving) (*Results, error)
}

// NeedsApproval reports whether a command in many units asks before it begins.
func NeedsApproval(args engine.Args) bool {
	return args.Is(engine.Applies) || args.Command() == "state"
}

// Reviews reports whether the command plans, asks and then applies.
func (c Command) Reviews() bool { return c.Settings.Run.Review && c.Args.Is(engine.Applies) }

// Check refuses settings and arguments that cannot work together, whatever the units.
func (c Command) Check() error {
	command := strings.TrimSpace(c.Args.Command() + " " + c.Args.Subcommand())
	switch {
	case c.Settings.Select.Many && c.Args.Is(engine.OneUnit):
		return fmt.Errorf("%s cannot be run in many units, since it concerns one: run it in that unit's directory", command)
	case c.Reviews() && c.Args.SavedPlan() != "":
		return errors.New("--review makes the plans that it applies: leave out the name of the saved plan")
	case c.Settings.Run.Review && changesWithoutPlan(c.Args):
		return fmt.Errorf("%s makes its changes without a plan, so --review could not show them first: pass --review=false to run it unreviewed", command)
	}
	return c.Settings.Report.Check()
}

// changesWithoutPlan reports whether a command other than apply and destroy changes state or infrastructure.
func changesWithoutPlan(args engine.Args) bool {
	switch args.Command() {
	case "state":
		return !slices.Contains([]string{"", "list", "show", "pull", "identities"}, args.Subcommand())
	case "workspace", "env":
		return args.Subcommand() == "delete"
	case "init":
		return args.Has("-migrate-state") || args.Has("-force-copy")
	}
	return args.Is(engine.EditsState)
}

// Run runs a command that has passed Check. The conclusion holds even where there is an error.
func (c Command) Run(ctx context.Context) (Conclusion, error) {
	run := c.Settings.Run
	saving := Saving{Plans: run.PlanDir, JSON: run.JSONDir, Resources: c.Settings.Report.PlanSummary != ""}
	if c.Reviews() {
		saving.Destroys, saving.Resources = true, saving.Resources || c.Console.Interactive()
		return c.review(ctx, saving)
	}
	r := Open(c.Settings, c.Console, c.Args)
	defer r.Close()
	plain := !c.Settings.Select.Many && !usesPlans(c.Args, saving)
	saving.AsTerragrunt = run.FromState
	saving.Destroys = saving.Plans != "" || c.Settings.Select.Many && !c.Settings.Report.NoSummary && !c.Args.Has("-json")
	s, err := c.schedule(ctx, r, Request{Args: c.Args}, saving)
	if err == nil {
		err = c.confirmDependents(ctx, r, s)
	}
	if err == nil && c.Settings.Select.Many && NeedsApproval(c.Args) && len(s.Units()) > 0 {
		err = c.confirmUnits(ctx, s)
	}
	switch {
	case err != nil:
		return Conclusion{}, err
	case plain:
		return c.runPlain(ctx, r, s)
	}
	return c.finish(ctx, r, s, saving)
}

// usesPlans reports whether a command writes or reads the plans of a Saving.
func usesPlans(args engine.Args, saving Saving) bool {
	return args.Command() == "plan" && saving != Saving{} || AppliesSet(args, saving.Plans) || args.Command() == "show" && saving.Plans != ""
}

// review plans every unit, asks once, and applies what was shown.
func (c Command) review(ctx context.Context, saving Saving) (_ Conclusion, err error) {
	planner := Open(c.Settings, c.Console, c.Args.AsPlan())
	defer planner.Close()
	if saving.Temporary = saving.Plans == ""; saving.Temporary {
		if saving.Plans, err = planner.vault.Dir(); err != nil {
			return Conclusion{}, err
		}
	}
	planning, err := c.schedule(ctx, planner, Request{Args: c.Args.AsPlan(), reviewed: c.Args}, saving)
	if err != nil {
		return Conclusion{}, err
	}
	results, err := c.execute(ctx, planner, planning, saving)
	if err != nil {
		return Conclusion{}, err
	}
	plans := c.overview(results)
	idle := plans.Count(report.StatusUnchanged)+plans.Count(report.StatusExcluded) == len(plans)
	forbidden := c.Settings.Run.FailOnDeferred && plans.Count(report.StatusDeferred) > 0
	if idle || forbidden || cmp.Or(ctx.Err(), results.Stopped, results.Err(), plans.Verdicts().Err()) != nil {
		return c.Conclude(ctx, results)
	}
	if err := c.showPlans(planning, plans, plans.TextWithoutLosses()); err != nil {
		return Conclusion{}, err
	}

	applier := Open(c.Settings, c.Console, c.Args)
	defer applier.Close()
	applying, err := c.schedule(ctx, applier, Request{Args: c.Args}, saving)
	if err == nil {
		err = c.confirmDependents(ctx, applier, applying)
	}
	if err == nil {
		c.printPlans(planning, plans.Losses())
		err = c.confirm(ctx, "Apply these plans?")
	}
	if err != nil {
		return Conclusion{}, err
	}
	return c.finish(ctx, applier, applying, saving)
}

// schedule selects and orders the units for a request, and refuses the run if that can be told now.
func (c Command) schedule(ctx context.Context, r *Repository, request Request, saving Saving) (*Schedule, error) {
	selection, err := c.selectUnits(ctx, r, c.destroysAll(request, saving))
	if err != nil {
		return nil, err
	}
	run, units := c.Settings.Run, selection.Graph
	request.Policy, request.NoAutoApprove, request.FromState = run.Policy, run.NoAutoApprove, run.FromState
	request.AllowDestroy, request.single = c.Settings.Select.AllowDestroy, !c.Settings.Select.Many
	if AppliesSet(request.Args, saving.Plans) {
		request.planDir = saving.Plans
	}
	s, err := newSchedule(ctx, units, r.Runner, r.Runner, request)
	if err != nil {
		return nil, err
	}
	c.logExcluded(s)
	if request.Args.Command() == "plan" && !s.single && !run.Drift {
		s.removals = r.describeRemovals(ctx, selection, s)
	}
	if request.Args.Is(engine.Plans) && !run.Drift {
		if err := c.readRuleFiles(s, r.Runner); err != nil {
			return nil, err
		}
	}
	if c.Workers != nil {
		if err := c.Workers.Check(ctx, r, s); err != nil {
			return nil, err
		}
	}
	switch {
	case request.Args.Command() == "plan":
		selected := discover.Names(units.Order(func(c *discover.Component) bool { return c.Selected }))
		return s, saving.Clear(slices.AppendSeq(selected, maps.Keys(s.removals))) // a summary must not hide an older destroy
	case request.planDir != "":
		if err := s.checkSavedPlans(ctx, r.Runner, run.FailOnDeferred && !run.Review); err != nil || run.Review {
			return s, err // a review has just checked the rules
		}
		return s, s.checkSavedRules(ctx, r.Runner)
	}
	return s, nil
}

// destroysAll reports whether a request destroys whichever units it selects, through its flags or its saved plans.
func (c Command) destroysAll(request Request, saving Saving) bool {
	destroys := func(typed engine.Args) bool {
		args, _ := typed.Effective(c.Settings.Env) // each unit reports a mistake in TF_CLI_ARGS
		return args.Destroys()
	}
	return destroys(request.Args) || destroys(request.reviewed) ||
		AppliesSet(request.Args, saving.Plans) && approval.Set{Dir: saving.Plans}.DestroysAll()
}

// selectUnits returns the selected units and their dependencies. The unit of a single run is named ".", and its
// selection has only a Graph.
func (c Command) selectUnits(ctx context.Context, r *Repository, destroys bool) (*discover.Selection, error) {
	if c.Settings.Select.Many {
		selection, err := r.selectUnits(ctx, destroys)
		if err != nil {
			return nil, err
		}
		if len(selection.Selected()) == 0 {
			c.Console.Log.Warn("No unit was found in " + c.Settings.Unit.StartDir + ", or the filters left none")
		}
		return selection, nil
	}
	u, err := r.Unit()
	if err != nil {
		return nil, err
	}
	alone, err := graph.New([]*discover.Component{{Kind: discover.Unit, Name: ".", Dir: u.Dir, Unit: u, Selected: true}},
		func(*discover.Component) []*discover.Component { return nil }, func(c *discover.Component) string { return c.Name })
	return &discover.Selection{Graph: alone}, err
}

// checkSavedPlans refuses an apply before it begins, unless every unit has a plan that it may apply.
func (s *Schedule) checkSavedPlans(ctx context.Context, runner *unit.Runner, complete bool) error {
	units := s.Units()
	errs := make([]error, len(units))
	discover.Each(ctx, units, func(i int, c *discover.Component) {
		approved, err := approval.Set{Dir: s.planDir}.Open(c.Name)
		if errs[i] = err; err != nil {
			return
		}
		if err = approved.Meets(approval.Demand{Destroy: s.destroys(c), Complete: complete}); err == nil {
			err = runner.CheckApproval(ctx, s.job(c), approved)
		}
		if err != nil {
			errs[i] = fmt.Errorf("%s: %w", c.Name, err)
		}
	})
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("nothing was applied:\n%w", err)
	}
	return nil
}

func (c Command) logExcluded(s *Schedule) {
	for _, u := range s.Graph.Order(func(u *discover.Component) bool { return u.Selected && !s.Runs(u) }) {
		message := u.Name + " is left out, because " + s.excluded[u].why
		if s.excluded[u].reason == "" {
			c.Console.Log.Warn(message)
		} else {
			c.Console.Log.Info(message)
		}
	}
}

func (c Command) confirm(ctx context.Context, question string) error {
	yes, err := c.Console.Confirm(ctx, question)
	if err == nil && !yes {
		return ErrDeclined
	}
	return err
}

// confirmUnits lists the units in their order, and asks whether to run them.
func (c Command) confirmUnits(ctx context.Context, s *Schedule) error {
	var listing strings.Builder
	listing.WriteString("The units, in an order in which they can run:")
	units, destroyed := s.Units(), 0
	for _, u := range units {
		listing.WriteString("\n  - " + u.Name)
		if u.Removed {
			listing.WriteString(" (removed, so it is destroyed)")
		} else if s.destroying[u] && !s.Destroys {
			listing.WriteString(" (destroyed)")
			destroyed++
		}
	}
	if c.Console.Interactive() { // whatever the log level, since the answer depends on it
		fmt.Fprintln(c.Console.Stderr, listing.String())
	} else {
		c.Console.Log.Info(listing.String())
	}
	where, command := fmt.Sprintf("these %d units", len(units)), strings.TrimSpace(s.Args.Command()+" "+s.Args.Subcommand())
	if len(units) == 1 {
		where = "this unit"
	}
	switch {
	case s.Destroys || destroyed == len(units):
		return c.confirm(ctx, "Destroy all that is in "+where+"? That cannot be undone.")
	case destroyed > 0:
		return c.confirm(ctx, fmt.Sprintf("Run %s in %s, and destroy all that is in %d of them? That cannot be undone.", command, where, destroyed))
	}
	return c.confirm(ctx, "Run "+command+" in "+where+"?")
}

// confirmDependents asks before a unit is destroyed that others depend on, unless the run destroys those too.
func (c Command) confirmDependents(ctx context.Context, r *Repository, s *Schedule) error {
	if !c.Settings.Run.ConfirmDependents || !s.Args.Is(engine.Applies) {
		return nil
	}
	doomed, gone := s.Graph.Order(func(u *discover.Component) bool { return s.Runs(u) && s.destroys(u) }), map[string]bool{}
	for _, u := range doomed {
		gone[files.Resolve(u.Home())] = true
	}
	needed := 0
	for _, u := range doomed {
		dependents, err := r.possibleDependents(ctx, u)
		if err != nil {
			return err
		}
		if dependents = slices.DeleteFunc(dependents, func(dir string) bool { return gone[files.Resolve(dir)] }); len(dependents) > 0 {
			fmt.Fprintf(c.Console.Stderr, "These units depend on %s:\n  %s\n", u.Home(), strings.Join(dependents, "\n  "))
			needed++
		}
	}
	switch needed {
	case 0:
		return nil
	case 1:
		return c.confirm(ctx, "Destroy it all the same?")
	}
	return c.confirm(ctx, "Destroy them all the same?")
}

// finish runs the last schedule of a command, and concludes.
func (c Command) finish(ctx context.Context, r *Repository, s *Schedule, saving Saving) (Conclusion, error) {
	results, err := c.execute(ctx, r, s, saving)
	if err != nil {
		return Conclusion{}, err
	}
	return c.Conclude(ctx, results)
}

func (c Command) execute(ctx context.Context, r *Repository, s *Schedule, saving Saving) (*Results, error) {
	results := NewResults(s)
	switch units := s.Units(); {
	case len(units) == 0:
	case c.Workers != nil:
		return c.Workers.Run(ctx, s, saving)
	case s.single: // the terminal stays the engine's, without a status line
		results.Finish(units[0], execute(ctx, r.Local(saving), s.Task(units[0], results.Planned)))
	default:
		parallelism := c.Settings.Run.Parallelism
		if parallelism == 0 {
			parallelism = DefaultParallelism(func() bool { return r.Runner.Relays(ctx) })
		}
		if s.NoAutoApprove && NeedsApproval(s.Args) {
			parallelism = 1
		}
		progress := c.Console.Progress(len(units))
		defer progress.Close()
		if (s.Args.Is(engine.Plans) || s.Args.Command() == "init") && !s.printsJSON() {
			progress.Quiet()
		}
		return s.run(ctx, r.Local(saving), parallelism, progress), nil
	}
	return results, nil
}

// runPlain runs the command in a single unit, whose plan nobody keeps or sums up.
func (c Command) runPlain(ctx context.Context, r *Repository, s *Schedule) (Conclusion, error) {
	u := s.Units()[0]
	out := c.Console.Unit(u.Dir)
	defer out.Close()
	started := time.Now()
	result, err := r.Runner.Run(ctx, unit.Job{Unit: u.Unit, Args: c.Args, Out: out})
	line := newLine(End{Outcome: OutcomeOf(result), Err: err, Started: started, Ended: time.Now()})
	if err = errors.Join(err, c.writeReport(line.entry(filepath.Base(u.Dir), "", c.Args))); err != nil {
		if s.passesForChanges(err) {
			err = errors.New(err.Error()) // without its exit code
		}
		return Conclusion{}, fmt.Errorf("%s failed in %s: %w", c.Args.Command(), u.Dir, err)
	}
	verdicts := rules.Judge(rules.Findings{u.Name: result.Findings})
	if c.announce(verdicts); verdicts.Err() != nil {
		return Conclusion{}, verdicts.Err()
	}
	deferred := len(result.Deferred) > 0
	if deferred && c.Settings.Run.FailOnDeferred {
		return Conclusion{}, errors.New("some work is deferred until apply, and --fail-on-deferred was given")
	}
	return Conclusion{Changes: result.Changes || deferred && s.detailed[u]}, nil
}
