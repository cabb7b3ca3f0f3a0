package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
)

// This file holds a unit's plans to the rules of its repository. A unit without rules makes none of its engine calls.

// Rules returns the rules that hold for the job's unit.
func (r *Runner) Rules(job Job) (rules.Set, error) {
	dir := r.home(job.Unit)
	set, err := r.rules.For(dir, cmp.Or(job.Home, dir))
	if err != nil {
		return set, forbidden{err}
	}
	return set, nil
}

// judge runs the rules on a plan of the unit.
func (p *Prepared) judge(ctx context.Context, set rules.Set, shown *plan.Plan) ([]rules.Finding, []plan.Change) {
	return set.Check(ctx, rules.Subject{Plan: shown, Env: p.env, Log: p.log(), Hide: p.hider(shown)})
}

// findRules sets the rules that the plan is checked against. A preview with mocks promises nothing, and is not checked.
func (w *planning) findRules() (err error) {
	if w.options.Rules && w.job.Mocks != config.MocksForUnknown {
		w.rules, err = w.runner.Rules(w.job)
	}
	return err
}

// checkRules notes what the rules find in the plan that was made. Whether that breaks one depends on the whole run.
func (w *planning) checkRules(ctx context.Context) (err error) {
	switch {
	case w.rules.IsEmpty() || !w.ran.made, w.shown == nil && !w.rules.CanRefuse():
		return nil
	case w.shown == nil:
		return unchecked(w.rules, engine.ErrCannotSavePlan)
	}
	w.result.Findings, _ = w.judge(ctx, w.rules, w.shown)
	if w.planned.Saved.JSON = w.shown.JSON; w.saved.Opaque && w.options.Saved {
		w.planned.Saved.JSON, err = plan.Conceal(w.shown.JSON, preview.Secrets(w.config.Inputs))
	}
	return cmp.Or(context.Cause(ctx), err)
}

// unchecked refuses a unit whose plan the rules cannot see.
func unchecked(set rules.Set, why error) error {
	return forbidden{fmt.Errorf("the plan cannot be checked against the rules (%s), because %w. "+
		"To let one run go unchecked, give it --allow for each", strings.Join(set.Names(), ", "), why)}
}

// CheckRules returns what the rules find in a saved plan, so that a run can refuse before it applies any. stored is the
// plan's JSON if that was saved too, which spares preparing the unit. Apply checks again, on the plan that it applies.
func (r *Runner) CheckRules(ctx context.Context, job Job, approved *approval.Approval, stored []byte) (findings []rules.Finding, _ error) {
	set, err := r.Rules(job)
	if err != nil || !set.CanRefuse() || approved.Progress == approval.Applied || approved.Unplanned {
		return nil, err
	}
	job.Out = r.services.Console.Unit(cmp.Or(job.Home, job.Unit.Dir))
	defer job.Out.Close()
	var shown *plan.Plan
	if stored != nil {
		if shown, err = plan.Parse(stored, nil); err != nil {
			return nil, err
		}
	}
	if approved.PlanFile != "" && (shown == nil || shown.Reduced) {
		err := r.onState(ctx, job, func(p *Prepared) error {
			if err := p.renderReady(ctx, nil); err != nil {
				return err
			}
			whole, err := p.show(ctx, approved.PlanFile)
			if err == nil {
				findings, _ = p.judge(ctx, set, whole)
			}
			return err
		})
		if err == nil {
			return findings, nil
		} else if shown == nil {
			return nil, fmt.Errorf("its plan was made before it had rules, and cannot be read to check them, so plan again: %w", err)
		}
	}
	if shown == nil { // the unit had nothing to plan
		return nil, nil
	}
	p := &Prepared{runner: r, job: job, env: r.services.Env, config: &config.Config{}}
	if cfg, err := job.Unit.ResolveKnown(ctx, r, config.UnknownWhenEmpty); err == nil { // for its secrets
		p.config = cfg
	}
	if p.env, err = r.services.Broker.Provided(ctx, job.Unit.Dir, p.env); err != nil {
		return nil, err
	}
	findings, _ = p.judge(ctx, set, shown)
	return findings, context.Cause(ctx)
}

// undecided refuses a plan because a rule reads a value that is known only after the apply.
type undecided struct {
	error
	// needs are the other changes of the plan that such values come from. Once those are applied, a new plan has the values.
	needs []string
}

func (u *undecided) Unwrap() error { return u.error }

// enforceRules refuses a plan that breaks a rule. applying says that this very plan is to be applied, and not a part of it.
func (g *gate) enforceRules(ctx context.Context, shown *plan.Plan, applying bool) error {
	if g.rules.IsEmpty() {
		return nil
	}
	findings, open := g.judge(ctx, g.rules, shown)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	name := files.Relative(g.runner.settings.StartDir, cmp.Or(g.job.Home, g.home()))
	verdicts, err := g.runner.tally.Admit(ctx, name, findings)
	if err = cmp.Or(err, verdicts.Err()); err != nil {
		return forbidden{fmt.Errorf("the plan was not applied, because %w", err)}
	}
	for _, f := range findings {
		if f.Undecided = nil; f.Allowed {
			g.allowed = rules.Merge(g.allowed, []rules.Finding{f})
		}
	}
	if !applying || len(open) == 0 {
		return nil
	}
	first := findings[slices.IndexFunc(findings, func(f rules.Finding) bool { return !f.Allowed && len(f.Undecided) > 0 })]
	return &undecided{needs: g.sourcesOfUnknowns(shown, open), error: forbidden{fmt.Errorf(
		"the plan was not applied, because the rule %q (%s) reads a value of %s that is known only after the apply. "+
			"Set that value in the code, narrow the rule, or let one run pass it with --allow", first.Name, first.File, first.Undecided[0])}}
}

// sourcesOfUnknowns lists the changes from which the open ones take their unknown values. If there are any it adds both
// ends of each move, which the engine leaves out of no plan.
func (g *gate) sourcesOfUnknowns(shown *plan.Plan, open []plan.Change) []string {
	tracer := g.tracer(shown)
	if tracer == nil {
		return nil
	}
	sources, traced := map[string]bool{}, map[string]bool{}
	for _, change := range open {
		key := plan.Resource(change.Address) + fmt.Sprint(change.UnknownAttributes())
		if traced[key] {
			continue
		}
		traced[key] = true
		for _, source := range tracer.Trace(change, change.UnknownAttributes()).Changes {
			sources[source.Address] = true
		}
	}
	for _, change := range shown.Changes {
		if change.MovedFrom != "" && len(sources) > 0 {
			sources[change.MovedFrom], sources[change.Address] = true, true
		}
	}
	return slices.Sorted(maps.Keys(sources))
}

// applyDecided is applier.applyStage, after as many earlier stages as it takes for the rules to decide on its plan.
// tried holds the needs of those that have been begun.
func (g *gate) applyDecided(ctx context.Context, applier stageApplier, args engine.Args, needs []string, tried map[string]bool) error {
	for {
		args = g.withItemReplacements(args).WithoutValues("-replace", g.hasCreated)
		err := applier.applyStage(ctx, args, needs)
		open, waits := errors.AsType[*undecided](err)
		if !waits || len(open.needs) == 0 || tried[strings.Join(open.needs, " ")] {
			return err
		}
		tried[strings.Join(open.needs, " ")] = true
		g.log().Info("A rule reads values that are not known yet, so what they come from is applied first")
		if err := g.applyDecided(ctx, applier, args.Without("-exclude", "-exclude-file"), open.needs, tried); err != nil {
			return err
		}
	}
}

// enforceOnSaved is enforceRules for the approved plan file. inStages says that the rules can decide only if the unit is
// planned again, and applied in stages.
func (g *gate) enforceOnSaved(ctx context.Context) (inStages bool, _ error) {
	if g.rules.IsEmpty() {
		return false, nil
	}
	var shown *plan.Plan
	err := g.withInit(ctx, func() (err error) {
		call := g.call
		call.Env = g.applyEnv(ctx, nil) // an encrypted plan needs some of the variables
		shown, err = plan.Show(ctx, call, g.approval.PlanFile, g.lastRender().Groups)
		return err
	})
	switch {
	case err != nil && g.rules.CanRefuse():
		return false, unchecked(g.rules, fmt.Errorf("the engine cannot show it: %w", err))
	case err != nil:
		return false, context.Cause(ctx)
	}
	err = g.enforceRules(ctx, shown, true)
	if open, waits := errors.AsType[*undecided](err); waits && len(open.needs) > 0 && !g.approval.Foreign {
		return true, nil
	}
	return false, err
}

// unapproved returns what applies the unit when there is no saved plan.
func (g *gate) unapproved() stageApplier {
	if g.rules.IsEmpty() {
		return plainApply{g.Prepared}
	}
	return ruledApply{g}
}

// ruledApply is plainApply for a unit with rules. The engine alone would plan and apply in one call, so furrow has it
// save the plan, checks that, asks as the engine would, and applies the file.
type ruledApply struct{ *gate }

func (r ruledApply) applyStage(ctx context.Context, args engine.Args, needs []string) error {
	if args.Has("-json") && !args.Has("-auto-approve") {
		return errors.New("with -json nobody can be asked to approve the plan: add -auto-approve, or apply a saved plan")
	}
	dir, err := r.runner.services.Vault.Dir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "tfplan")
	shown, err := r.planAndEnforce(ctx, args, path, needs == nil)
	if err == nil && needs != nil { // all that can be planned has been checked before any of it is applied
		shown, err = r.planAndEnforce(ctx, args.Without("-target", "-target-file").WithTargets(needs), path, true)
	}
	switch {
	case errors.Is(err, engine.ErrCannotSavePlan) && r.rules.CanRefuse():
		return unchecked(r.rules, engine.ErrCannotSavePlan)
	case errors.Is(err, engine.ErrCannotSavePlan):
		return plainApply{r.Prepared}.applyStage(ctx, args, needs)
	case err != nil:
		return err
	}
	if !args.Destroys() && !args.Has("-refresh-only") && r.mayCollide() {
		if err := r.reportCollisions(shown); err != nil {
			return err
		}
	}
	if changes := shown.Outline().Changes || shown.Drifted && args.Has("-refresh-only"); changes && !args.Has("-auto-approve") {
		if err := r.askAsEngine(ctx, args); err != nil {
			return err
		}
	}
	saved, err := plan.ReadFile(path)
	if err != nil {
		return err
	}
	if saved.Opaque {
		saved.Variables = shown.Variables
	}
	r.noteCreations(shown)
	return r.applyFile(ctx, path, saved.Variables)
}

func (r ruledApply) planAndEnforce(ctx context.Context, args engine.Args, path string, applying bool) (*plan.Plan, error) {
	if _, err := (planner{Prepared: r.Prepared}).runPlan(ctx, args.AsPlan().With("-out="+path), forUser); err != nil {
		return nil, err
	}
	shown, err := r.show(ctx, path)
	if err != nil {
		return nil, err
	}
	return shown, r.enforceRules(ctx, shown, applying)
}

// askAsEngine asks the question that the engine would have asked, which --non-interactive does not answer.
func (r ruledApply) askAsEngine(ctx context.Context, args engine.Args) error {
	question := "Do you want to perform these actions?"
	if args.Destroys() {
		question = "Do you really want to destroy all resources? There is no undo."
	}
	answer, err := r.job.Out.Prompt(ctx, "\n"+question+"\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: ")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return forbidden{errors.New("the plan was not applied, because there was nobody to approve it: add -auto-approve, or apply a saved plan")}
	case answer != "yes":
		return forbidden{errors.New("the plan was not applied, because the answer was not yes")}
	}
	return nil
}
