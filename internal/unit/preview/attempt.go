package preview

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/tf/plan"
	"furrow/internal/unit"
	"furrow/render"
)

// attempt is one run of a unit's plan, under one policy for mocks.
type attempt struct {
	*Planner
	task     Task
	upstream *Upstream
	latest   *Plan // of the latest try; nil if the run did not get as far as the step
}

func (p *Planner) newAttempt(task Task, mocks config.MockPolicy) *attempt {
	a := &attempt{Planner: p, task: task, upstream: &Upstream{From: task.Job.Unit, Applied: p.Runner, Planned: task.Upstream}}
	a.task.Job.Mocks, a.task.Job.Outputs, a.task.Job.Step = mocks, a.upstream, a.step
	return a
}

func (a *attempt) run(ctx context.Context) (*Plan, error) {
	result, err := a.Runner.Run(ctx, a.task.Job)
	thePlan := a.latest
	if thePlan == nil {
		thePlan = &Plan{}
		if deferred, ok := configDeferral(err, a.upstream); ok {
			thePlan.Deferred, thePlan.Reach, err = []render.Deferred{deferred}, Opaque, nil
		} else if result.Ignored == "" { // it had nothing to do, such as a destroy of what is gone
			thePlan.Outline = &plan.Outline{}
		}
	}
	if err != nil {
		thePlan.Close()
		if planned := a.upstream.plannedUnits(); result.Config == nil && len(planned) > 0 && ctx.Err() == nil {
			err = fmt.Errorf("%w\nThis is with the outputs that the plan of %s leaves. --upstream=state would use the applied ones",
				err, strings.Join(planned, ", "))
		}
		return nil, err
	}
	thePlan.Name, thePlan.Run, thePlan.Assumed = a.task.Name, result, a.upstream.Seen()
	a.complete(ctx, thePlan)
	return thePlan, nil
}

// complete adds to a plan what can only be told once the unit's run has ended.
func (a *attempt) complete(ctx context.Context, plan *Plan) {
	if plan.Run.Ignored != "" && plan.Outline == nil {
		plan.File = ""
	}
	if plan.Module == nil { // then it cannot tell, but what a dependency's plan shows is no secret in the same set
		for _, planned := range a.task.Upstream {
			plan.Storable = append(plan.Storable, planned.Storable...)
		}
		plan.Storable = slices.Compact(slices.Sorted(slices.Values(plan.Storable)))
	}
	if plan.Reach == Opaque && plan.Module == nil && a.task.Wants.Saved {
		plan.Module = a.declaredInSource(ctx)
	}
	secrets := plan.Secrets()
	for i, resource := range plan.Resources {
		plan.Resources[i].Address = HideSecretKeys(resource.Address, secrets)
	}
}

// step stands where the engine call stands.
func (a *attempt) step(ctx context.Context, s *unit.Prepared) error {
	if a.latest != nil { // this is a retry
		a.latest.Close()
	}
	a.latest = &Plan{}
	if err := (&try{attempt: a, session: s, plan: a.latest}).run(ctx); err != nil || a.task.Then == nil {
		return err
	}
	return a.task.Then(ctx, s)
}

// declaredInSource is what can be told of the module of a unit that cannot be evaluated yet, or nil.
func (a *attempt) declaredInSource(ctx context.Context) *Module {
	dir, err := a.Vault.Dir()
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	var module *Module
	s, err := a.Runner.Source(ctx, a.task.Job, dir)
	if err == nil {
		module, err = declaredBeforeEvaluation(s)
	}
	if err != nil {
		a.task.Job.Out.Log.Warn("The module cannot be read yet, so the approval covers whatever it will create: " + err.Error())
		return nil
	}
	return module
}

// configDeferral turns an error that an unknown output caused, before the plan began, into the deferral of the unit.
func configDeferral(err error, upstream *Upstream) (render.Deferred, bool) {
	if unknown, ok := errors.AsType[*config.UnknownError](err); ok {
		deferred := render.Deferred{Awaited: unknown.Awaited, Reason: unknown.What + " is not known yet"}
		if len(deferred.Awaited) == 0 {
			deferred.Awaited = upstream.awaited()
		}
		return deferred, len(deferred.Awaited) > 0
	}
	if slices.ContainsFunc(Failures(err), needsStaticValue) {
		awaited := upstream.awaited()
		return render.Deferred{Awaited: awaited, Reason: "init needs a variable that is not known yet"}, len(awaited) > 0
	}
	return render.Deferred{}, false
}
