package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/engine"
	"furrow/internal/stack"
	"furrow/internal/stack/approval"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/overview"
	"furrow/internal/stack/preview"
	"furrow/internal/stack/queue"
	"furrow/internal/stack/scratch"
)

// pass is one engine command over the selected units. --review makes two: a plan and an apply.
type pass struct {
	*stack.Schedule
	services *services
	saving   stack.Saving
}

// runAll runs an engine command in many units.
func (inv *invocation) runAll(ctx context.Context, args engine.Args) error {
	if err := inv.checkQueueFlags(args); err != nil {
		return err
	}
	ctx, err := inv.connectWorkers(ctx, args)
	if err != nil {
		return err
	}
	vault := &scratch.Vault{Parent: inv.env["TMPDIR"]}
	inv.onExit(func() {
		if err := vault.Close(); err != nil {
			inv.log.Warn("Temporary plans were left behind: " + err.Error())
		}
	})
	f := &inv.queue
	saving := stack.Saving{Plans: inv.path(f.outDir), JSON: inv.path(f.jsonOutDir), Resources: f.planSummary != ""}
	if inv.reviews(args) {
		return inv.review(ctx, args, saving, vault)
	}
	saving.AsTerragrunt = f.upstream == "state"
	p, err := inv.newPass(ctx, args, saving)
	if err != nil {
		return err
	}
	if p.Changes() && len(p.Units()) > 0 {
		if yes, err := p.Confirm(ctx, inv.console); !yes {
			return declined(err)
		}
	}
	return inv.finishPass(ctx, p, vault)
}

// finishPass runs the last pass of a command, and concludes.
func (inv *invocation) finishPass(ctx context.Context, p *pass, vault *scratch.Vault) error {
	ledger, err := inv.runPass(ctx, p, vault)
	if err != nil {
		return err
	}
	return inv.conclude(ctx, p, ledger)
}

func declined(err error) error {
	if err != nil {
		return err
	}
	return exitDeclined
}

func (inv *invocation) reviews(args engine.Args) bool {
	return inv.queue.review && (args.Command() == "apply" || args.Command() == "destroy")
}

func (inv *invocation) checkQueueFlags(args engine.Args) error {
	f, plans := &inv.queue, args.Command() == "plan" || inv.reviews(args)
	for _, flag := range []struct {
		name         string
		given, works bool
	}{
		{"review", f.review, inv.reviews(args)},
		{"plan-summary", f.planSummary != "", plans},
		{"fail-on-deferred", f.failOnDeferred, plans || stack.AppliesSet(args, f.outDir)},
	} {
		if flag.given && !flag.works {
			inv.log.Warn("--" + flag.name + " has no effect on this " + args.Command())
		}
	}
	switch {
	case inv.reviews(args) && args.SavedPlan() != "":
		return errors.New("--review makes the plans that it applies: leave out the name of the saved plan")
	case f.planSummary != "":
		if err := overview.CheckPath(f.planSummary); err != nil {
			return err
		}
	}
	return stack.Request{Args: args}.Check()
}

// review plans every unit, asks once, and applies what was shown.
func (inv *invocation) review(ctx context.Context, args engine.Args, saving stack.Saving, vault *scratch.Vault) (err error) {
	if saving.Plans == "" {
		if saving.Plans, err = vault.Dir(); err != nil {
			return err
		}
	}
	planArgs := args.WithCommand("plan").Without("-auto-approve", "-backup", "-state-out")
	if args.Command() == "destroy" {
		planArgs = planArgs.With("-destroy")
	}
	planning, err := inv.newPass(ctx, planArgs, saving)
	if err != nil {
		return err
	}
	ledger, err := inv.runPass(ctx, planning, vault)
	if err != nil {
		return err
	}
	plans := ledger.Overview()
	idle := plans.Count(overview.Unchanged)+plans.Count(overview.Excluded) == len(plans)
	if idle || ctx.Err() != nil || ledger.Err() != nil || inv.queue.failOnDeferred && plans.Count(overview.Deferred) > 0 {
		return inv.conclude(ctx, planning, ledger)
	}
	if err := inv.showPlans(planning, plans); err != nil {
		return err
	}
	applying, err := inv.newPass(ctx, args, saving)
	if err != nil {
		return err
	}
	if yes, err := inv.console.Confirm(ctx, "Apply these plans?"); !yes {
		return declined(err)
	}
	return inv.finishPass(ctx, applying, vault)
}

// newPass selects and orders the units for a command, and refuses it if that can be told now.
func (inv *invocation) newPass(ctx context.Context, args engine.Args, saving stack.Saving) (*pass, error) {
	s, f := inv.services(args), &inv.queue
	selection, err := inv.selectUnits(ctx, s)
	if err != nil {
		return nil, err
	}
	selected := selection.Selected()
	if len(selected) == 0 {
		inv.log.Warn("No unit was found in " + inv.dir + ", or the filters left none")
	}
	inWorktree := slices.ContainsFunc(selected, func(c *discovery.Component) bool { return c.Ref != "" })
	if inWorktree && (args.Destroys() || args.Command() != "plan" && args.Command() != "apply") {
		return nil, errors.New("a git filter works with plan and apply only, and without -destroy; --filter-allow-destroy destroys removed units")
	}
	request := stack.Request{
		Args: args, Policy: queue.Policy{FailFast: f.failFast, IgnoreErrors: f.ignoreErrors, IgnoreOrder: f.ignoreOrder},
		NoAutoApprove: inv.run.noAutoApprove, AllowDestroy: inv.filters.allowDestroy, FromState: f.upstream == "state",
	}
	set, appliesSet := approval.Set{Dir: saving.Plans}, stack.AppliesSet(args, saving.Plans)
	request.Destroys = appliesSet && !inWorktree && set.Destroys(stack.Names(selected))
	p := &pass{Schedule: stack.NewSchedule(ctx, selection, s.runner, request), services: s, saving: saving}
	p.Announce(inv.console)
	if inv.remote != nil {
		if err := inv.checkSharedState(ctx, p); err != nil {
			return nil, err
		}
	}
	switch {
	case args.Command() == "plan":
		return p, saving.Clear(stack.Names(selected))
	case appliesSet:
		var errs []error
		for _, c := range p.Units() {
			demand := approval.Demand{Destroy: p.Destroys || c.Removed, Complete: f.failOnDeferred && !f.review}
			errs = append(errs, set.Check(c.Name, demand))
		}
		if err := errors.Join(errs...); err != nil {
			return nil, fmt.Errorf("nothing was applied:\n%w", err)
		}
	}
	return p, nil
}

func (inv *invocation) runPass(ctx context.Context, p *pass, vault *scratch.Vault) (*stack.Ledger, error) {
	if inv.remote != nil {
		return inv.runRemotely(ctx, p)
	}
	parallelism := inv.queue.parallelism
	if inv.run.noAutoApprove && p.Changes() {
		parallelism = 1
	} else if parallelism == 0 {
		parallelism = stack.DefaultParallelism()
	}
	progress := inv.console.Progress(len(p.Units()))
	defer progress.Close()
	return stack.Run(ctx, p.Schedule, inv.localExecutor(p.services, p.saving, vault), parallelism, progress), nil
}

// localExecutor runs units on this machine, be it a client or a worker.
func (inv *invocation) localExecutor(s *services, saving stack.Saving, vault *scratch.Vault) *stack.Local {
	return &stack.Local{
		Loader: s.loader, Console: inv.console, Saving: saving,
		Planner: &preview.Planner{Runner: s.runner, Vault: vault, Dir: inv.dir},
	}
}
