package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/scratch"
)

// stackRun is one engine command in many units. It makes one pass over them, or with --review two: a plan and an apply.
type stackRun struct {
	inv    *invocation
	saving stack.Saving
	vault  *scratch.Vault
	remote *remote // nil unless workers run the units
}

// pass is a schedule, with the services that its units were loaded through.
type pass struct {
	*stack.Schedule
	services *services
}

// runAll runs an engine command in many units.
func (inv *invocation) runAll(ctx context.Context, args engine.Args) error {
	if err := inv.checkQueueFlags(args); err != nil {
		return err
	}
	inv.explainQueueFlags(args)
	f := &inv.queue
	r := &stackRun{
		inv: inv, vault: inv.newVault(),
		saving: stack.Saving{Plans: inv.path(f.outDir), JSON: inv.path(f.jsonOutDir), Resources: f.planSummary != ""},
	}
	if inv.temporal.server.Address != "" {
		var err error
		if ctx, r.remote, err = inv.connectWorkers(ctx, args); err != nil {
			return err
		}
	}
	if f.reviews(args) {
		return r.review(ctx, args)
	}
	r.saving.AsTerragrunt = f.upstream == "state"
	p, err := r.newPass(ctx, args)
	if err != nil {
		return err
	}
	if p.Changes() && len(p.Units()) > 0 {
		if err := agreed(p.Confirm(ctx, inv.console)); err != nil {
			return err
		}
	}
	return r.finish(ctx, p)
}

func (f *queueFlags) reviews(args engine.Args) bool {
	return f.review && (args.Command() == "apply" || args.Command() == "destroy")
}

func (inv *invocation) checkQueueFlags(args engine.Args) error {
	if inv.queue.reviews(args) && args.SavedPlan() != "" {
		return errors.New("--review makes the plans that it applies: leave out the name of the saved plan")
	}
	return cmp.Or(inv.checkSelection(), inv.queue.checkPlanSummary(), stack.Request{Args: args}.Check())
}

func (f *queueFlags) checkPlanSummary() error {
	if f.planSummary == "" {
		return nil
	}
	return report.CheckOverviewPath(f.planSummary)
}

// explainQueueFlags names the flags that this command on many units cannot honour.
func (inv *invocation) explainQueueFlags(args engine.Args) {
	f, here := &inv.queue, "on this "+args.Command()
	plans := args.Command() == "plan" || f.reviews(args)
	plansOrAppliesSet := plans || stack.AppliesSet(args, f.outDir)
	inv.needs(f.reviews(args), here, "review")
	inv.needs(plans, here, "plan-summary", "json-out-dir", "upstream")
	inv.needs(plansOrAppliesSet, here, "fail-on-deferred")
	inv.needs(plansOrAppliesSet || args.Command() == "show", here, "out-dir")
	inv.needs(false, "on many units", "destroy-dependencies-check")
	inv.needs(inv.temporal.server.Address != "", "without --temporal", "task-queue", "artifacts", "worker-timeout")
}

// review plans every unit, asks once, and applies what was shown.
func (r *stackRun) review(ctx context.Context, args engine.Args) (err error) {
	inv := r.inv
	if r.saving.Plans == "" {
		if r.saving.Plans, err = r.vault.Dir(); err != nil {
			return err
		}
	}
	planArgs := args.WithCommand("plan").Without("-auto-approve", "-backup", "-state-out")
	if args.Command() == "destroy" {
		planArgs = planArgs.With("-destroy")
	}
	planning, err := r.newPass(ctx, planArgs)
	if err != nil {
		return err
	}
	ledger, err := r.run(ctx, planning)
	if err != nil {
		return err
	}
	plans := ledger.Overview()
	idle := plans.Count(report.StatusUnchanged)+plans.Count(report.StatusExcluded) == len(plans)
	if idle || ctx.Err() != nil || ledger.Err() != nil || inv.queue.failOnDeferred && plans.Count(report.StatusDeferred) > 0 {
		return inv.conclude(ctx, planning.Schedule, ledger)
	}
	if err := inv.showPlans(planArgs, plans); err != nil {
		return err
	}
	applying, err := r.newPass(ctx, args)
	if err != nil {
		return err
	}
	if err := agreed(inv.console.Confirm(ctx, "Apply these plans?")); err != nil {
		return err
	}
	return r.finish(ctx, applying)
}

// newPass selects and orders the units for a command, and refuses it if that can be told now.
func (r *stackRun) newPass(ctx context.Context, args engine.Args) (*pass, error) {
	if r.remote == nil { // workers have their own environment
		args = withStandingScope(args, r.inv.env)
	}
	inv, s := r.inv, r.inv.services(args)
	selection, err := inv.selectUnits(ctx, s)
	if err != nil {
		return nil, err
	}
	selected := selection.Selected()
	if len(selected) == 0 {
		inv.log.Warn("No unit was found in " + inv.dir + ", or the filters left none")
	}
	request, err := r.request(args, selected)
	if err != nil {
		return nil, err
	}
	p := &pass{stack.NewSchedule(ctx, selection, s.runner, request), s}
	p.Announce(inv.console)
	if r.remote != nil {
		if err := inv.checkSharedState(ctx, p); err != nil {
			return nil, err
		}
	}
	switch {
	case args.Command() == "plan":
		return p, r.saving.Clear(discover.Names(selected))
	case stack.AppliesSet(args, r.saving.Plans):
		return p, r.checkSavedPlans(p)
	}
	return p, nil
}

// withStandingScope repeats the flags of TF_CLI_ARGS that decide what a plan does, so that they order the units and are
// saved with the plans. Its variables stay where they are, below those of extra_arguments.
func withStandingScope(args engine.Args, env proc.Env) engine.Args {
	if args.Command() != "plan" {
		return args
	}
	standing, _ := engine.ParseArgs([]string{"plan"}).WithStanding(env) // each unit reports what cannot be read
	scope := standing.Only(append(engine.TargetingFlags(), "-replace", "-destroy", "-refresh", "-refresh-only")...)
	return args.WithFirst(scope.List()[1:]...)
}

func (r *stackRun) request(args engine.Args, selected []*discover.Component) (stack.Request, error) {
	byGit := slices.ContainsFunc(selected, selectedByGit)
	if byGit && (args.Destroys() || args.Command() != "plan" && args.Command() != "apply") {
		return stack.Request{}, errors.New("a git filter works with plan and apply only, and without -destroy; --filter-allow-destroy destroys removed units")
	}
	inv, f, set := r.inv, &r.inv.queue, approval.Set{Dir: r.saving.Plans}
	standing, _ := args.WithStanding(inv.env) // each unit reports what cannot be read
	return stack.Request{
		Args: args, Policy: stack.Policy{FailFast: f.failFast, IgnoreErrors: f.ignoreErrors, IgnoreOrder: f.ignoreOrder},
		Destroys:      r.remote == nil && standing.Destroys() || stack.AppliesSet(args, set.Dir) && !byGit && set.Destroys(discover.Names(selected)),
		NoAutoApprove: inv.run.noAutoApprove, AllowDestroy: inv.filters.allowDestroy, FromState: f.upstream == "state",
	}, nil
}

func selectedByGit(c *discover.Component) bool { return c.Ref != "" }

// checkSavedPlans refuses an apply before it begins, unless every unit has a plan that it may apply.
func (r *stackRun) checkSavedPlans(p *pass) error {
	f, set := &r.inv.queue, approval.Set{Dir: r.saving.Plans}
	var errs []error
	for _, c := range p.Units() {
		errs = append(errs, set.Check(c.Name, approval.Demand{Destroy: p.Destroys || c.Removed, Complete: f.failOnDeferred && !f.review}))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("nothing was applied:\n%w", err)
	}
	return nil
}

// finish runs the last pass, and concludes.
func (r *stackRun) finish(ctx context.Context, p *pass) error {
	ledger, err := r.run(ctx, p)
	if err != nil {
		return err
	}
	return r.inv.conclude(ctx, p.Schedule, ledger)
}

func (r *stackRun) run(ctx context.Context, p *pass) (*stack.Ledger, error) {
	inv := r.inv
	if r.remote != nil {
		return inv.runRemotely(ctx, r.remote, p.Schedule, r.saving)
	}
	parallelism := cmp.Or(inv.queue.parallelism, stack.DefaultParallelism())
	if inv.run.noAutoApprove && p.Changes() {
		parallelism = 1
	}
	progress := inv.console.Progress(len(p.Units()))
	defer progress.Close()
	return stack.Run(ctx, p.Schedule, inv.localExecutor(p.services, r.saving, r.vault), parallelism, progress), nil
}
