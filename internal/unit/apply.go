package unit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/rules"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// Apply is the gate through which every apply and destroy passes. It checks the unit's protection, mocks and rules, and
// holds the apply to its approval: the one given, or else the plan file that the command names. The hooks run once
// around all that it does.
func (p *Prepared) Apply(ctx context.Context, approved *approval.Approval) (result Result, _ error) {
	if skip, err := p.admit(approved != nil && approved.Destroy); skip || err != nil {
		return Result{Skipped: skip}, err
	}
	if err := p.checkInputsKnown(); err != nil {
		return result, err
	}
	g := &gate{Prepared: p, applying: p.call, created: map[string]bool{}}
	namedFile := approved == nil && p.call.Args.SavedPlan() != ""
	if !namedFile {
		if err := g.enter(ctx, approved); err != nil {
			return result, err
		}
	}
	if bare, err := g.needsNoInit(ctx); err != nil {
		return result, err
	} else if bare {
		return result, g.applyApproved(ctx)
	}
	err := p.withHooks(ctx, func() (err error) {
		if namedFile && g.approval == nil { // only now, since a hook may fetch the file
			if err := g.enterWithFile(ctx); err != nil {
				return err
			}
		}
		if g.approval != nil {
			return g.applyApproved(ctx)
		}
		result.Deferred, err = g.applyInStages(ctx, p.call.Args, g.unapproved())
		return err
	})
	result.Findings = g.allowed
	if a := g.approval; err == nil && a != nil && a.HooksOpen {
		a.HooksOpen = false
		g.save()
	}
	return result, err
}

// A gate is one unit's apply.
type gate struct {
	*Prepared
	// applying is the apply as the user asked for it. The directory may be kept ready for a plan instead.
	applying engine.Invocation

	approval *approval.Approval // nil if the engine plans and asks by itself
	asIs     bool               // the engine's saved plan is to be applied, and the unit not planned again
	began    bool               // the engine has been given an approved plan, and has not refused it outright
	idle     *plan.File         // a plan that has been found to change nothing
	// created holds the instances that the stages so far have created or replaced, as far as furrow saw their plans.
	created map[string]bool

	rules   rules.Set
	allowed []rules.Finding // what the rules that --allow names have found
}

// enter makes the checks that need no engine, and chooses the call for which the directory is rendered and initialized.
func (g *gate) enter(ctx context.Context, approved *approval.Approval) (err error) {
	if g.rules, err = g.runner.Rules(g.job); err != nil {
		return err
	}
	destroys := g.applying.Args.Destroys() || approved != nil && approved.Destroy
	if err := g.checkProtection(destroys); err != nil {
		return err
	}
	if !destroys {
		if err := g.checkMocks(ctx); err != nil {
			return err
		}
	}
	if g.approval = approved; approved == nil {
		return nil
	}
	if opaque := approved.Foreign && approved.File.Opaque; !opaque { // or else the engine alone can read its scope
		if err := approved.CheckScope(g.applying.Args); err != nil {
			return err
		}
	}
	if g.asIs = approved.Appliable && approved.Progress == "" && !approved.Reread && g.assumptionsHold(ctx); !g.asIs {
		return g.setPlanCommand(ctx)
	}
	return g.setCommand(ctx, g.job.Args.WithPositional(approved.PlanFile))
}

// enterWithFile is enter for the plan file that the command names.
func (g *gate) enterWithFile(ctx context.Context) error {
	approved, err := approval.OpenFile(g.argumentPath(g.call.Args.SavedPlan()))
	if err != nil {
		return fmt.Errorf("reading the saved plan: %w", err)
	}
	if err := g.enter(ctx, approved); err != nil || g.asIs {
		return err
	}
	return g.renderReady(ctx, nil)
}

// A stageApplier applies one stage of a unit.
type stageApplier interface {
	// applyStage applies with args. In a stage before the last, needs limits that to what the deferred blocks wait
	// for, and args cover all that is not deferred.
	applyStage(ctx context.Context, args engine.Args, needs []string) error
}

// applyInStages applies what the deferred blocks wait for, as often as it takes, and then everything. Most units have
// one stage. It returns what stays deferred, as under -refresh-only.
func (g *gate) applyInStages(ctx context.Context, args engine.Args, applier stageApplier) ([]render.Deferred, error) {
	done := map[string]bool{}
	for number := 1; ; number++ {
		s, err := planner{Prepared: g.Prepared}.probe(ctx)
		if err != nil {
			return nil, err
		}
		if s.isLast(args) {
			rest, deferred, err := g.withoutDeferred(s, args)
			if g.logDeferred("Deferring", deferred); err != nil || rest.Command() == "" {
				return deferred, err
			}
			if number > 1 {
				g.log().Info("Last stage: applying the rest")
			}
			return deferred, g.applyDecided(ctx, applier, rest, nil, map[string]bool{})
		}
		needs, err := s.needs(done)
		if err != nil {
			return nil, err
		}
		g.log().Info(fmt.Sprintf("Stage %d: applying %s, which %s waits for", number, strings.Join(s.Stage, ", "), s.Deferred[0].Address))
		args, g.call.Args = g.withItemReplacements(args), g.withItemReplacements(g.call.Args)
		records := s.Addresses.Records()
		if err := g.applyDecided(ctx, applier, args.WithTargets(slices.Concat(s.Targets, records)), slices.Concat(needs, records), map[string]bool{}); err != nil {
			return nil, err
		}
		// Every later stage, and its probes, would carry out a -replace again.
		isApplied := func(address string) bool {
			return g.hasCreated(address) || slices.ContainsFunc(needs, func(target string) bool { return plan.Covers(target, address) })
		}
		args, g.call.Args = args.WithoutValues("-replace", isApplied), g.call.Args.WithoutValues("-replace", isApplied)
		g.stored.forget()
		if err := g.renderReady(ctx, nil); err != nil {
			return nil, err
		}
	}
}

// noteCreations is told of each stage's plan before that is applied.
func (g *gate) noteCreations(stage *plan.Plan) {
	for _, change := range stage.Changes {
		if change.Action == plan.Create || change.Action == plan.Replace {
			g.created[module.Canonical(change.Address)] = true
		}
	}
}

// hasCreated reports whether an earlier stage has done what a -replace of the address asks for.
func (g *gate) hasCreated(address string) bool { return g.created[module.Canonical(address)] }

// plainApply leaves it to the engine to plan, ask and apply.
type plainApply struct{ *Prepared }

func (p plainApply) applyStage(ctx context.Context, args engine.Args, needs []string) error {
	if needs != nil {
		args = args.Without("-target").WithTargets(needs)
	}
	if err := p.checkCollisions(ctx, args); err != nil {
		return err
	}
	return p.runShown(ctx, p.call.With(args), nil)
}

// NamesDestroyPlan reports whether the job applies a plan file that was made with -destroy, as far as that can be told
// without preparing the unit.
func (r *Runner) NamesDestroyPlan(ctx context.Context, job Job) bool {
	if job.Args.SavedPlan() == "" {
		return false
	}
	u, err := r.readDeclared(ctx, job)
	if err != nil {
		return false
	}
	layout, err := workdir.Locate(u.spec)
	if err != nil {
		return false
	}
	named, err := approval.OpenFile(files.From(layout.WorkDir, job.Args.SavedPlan()))
	return err == nil && named.Destroy
}

// CheckApproval refuses, without preparing the unit, a saved plan that is known to be for another state or scope, or
// for a unit whose move has not finished. Apply checks that again, and more, once the unit is initialized.
func (r *Runner) CheckApproval(ctx context.Context, job Job, approved *approval.Approval) error {
	if err := r.checkNotMoving(cmp.Or(job.Home, job.Unit.Dir)); err != nil || approved.Foreign && approved.File.Opaque {
		return err
	}
	if err := approved.CheckScope(r.Args(ctx, job)); err != nil {
		return err
	}
	tf, err := job.Unit.Terraform(ctx)
	if err != nil || hasHooks(tf, "init") || anyApplies(tf.BeforeHooks, job.Args.Command()) { // a hook may select the workspace
		return nil
	}
	u, err := r.readDeclared(ctx, job)
	if err != nil {
		return nil // its run reports that
	}
	place, exact := u.locateDeclared()
	if !exact {
		place.Why = "only its module can tell"
	}
	return approved.CheckPlace(approval.StateAt(place, r.checkout(ctx, job.Unit, u.call.Dir)))
}
