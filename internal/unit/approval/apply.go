package approval

import (
	"context"
	"maps"
	"path"
	"slices"

	"furrow/internal/tf/plan"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
)

// application is the apply of one unit's part of a set.
type application struct {
	set     Set
	planner *preview.Planner
	name    string
	job     unit.Job
	record  *record // nil for a plan that came without one

	// These are nil until the unit is planned again, since reading them takes its session.
	approved *plan.Plan
	declared *preview.Module // as it is now
}

// Apply applies a unit's saved plan if all that it assumed holds. Otherwise it plans again, and applies that plan if it
// agrees with the saved one. The job is an apply or a destroy, and the unit's dependencies have been applied.
func (s Set) Apply(ctx context.Context, planner *preview.Planner, name string, job unit.Job) (unit.Result, error) {
	r, err := s.readRecord(name)
	if err != nil {
		return unit.Result{}, err
	}
	a := &application{set: s, planner: planner, name: name, job: job, record: r}
	file, _ := s.findPlan(name)
	switch {
	case r == nil:
		return a.applyFile(ctx, file)
	case r.Progress == applied:
		job.Out.Log.Info("This unit's plan has been applied already")
		return unit.Result{}, nil
	}
	if err := r.checkFlags(job.Args); err != nil {
		return unit.Result{}, err
	}
	early := s.isEarly(name, r) // asked first, since a dependency that runs alongside may end before this unit does
	usable := r.Plan != "" && r.Progress != begun && a.assumptionsHold(ctx)
	a.note(begun)
	var result unit.Result
	if usable {
		result, err = a.applyFile(ctx, file)
	}
	if !usable || isStale(err) {
		job.Out.Log.Info("Planning again with real values, to compare that with the approved plan")
		result, err = a.planAndApply(ctx)
	}
	if err == nil && result.Ignored == "" && (a.approved == nil || !early) {
		a.note(applied)
	}
	return result, err
}

// isEarly reports whether a dependency has a plan in the set that is still to be applied, as under a filter or
// --queue-ignore-errors. What it will change in the unit has then not been done.
func (s Set) isEarly(unit string, r *record) bool {
	for key := range r.Assumed {
		if other, _ := s.readUnverified(path.Join(unit, path.Dir(key))); other != nil && other.Progress != applied && !other.Destroy {
			return true
		}
	}
	return false
}

// note saves time when a run is repeated. Without it, as in a read-only set, the engine finds the saved plan stale.
func (a *application) note(p progress) {
	a.record.Progress = p
	if err := a.set.writeRecord(a.name, a.record); err != nil {
		a.job.Out.Log.Debug("The progress was not recorded: " + err.Error())
	}
}

// assumptionsHold reports whether the real outputs of the dependencies are those with which the plan was made.
func (a *application) assumptionsHold(ctx context.Context) bool {
	upstream := &preview.Upstream{From: a.job.Unit, Applied: a.planner.Runner}
	if _, err := a.job.Unit.Resolve(ctx, upstream, a.job.Mocks); err != nil {
		return false // the next evaluation reports it
	}
	actual := map[string]string{}
	for key, outputs := range upstream.Seen() {
		if actual[key] = outputsDigest(outputs); actual[key] == "" {
			return false
		}
	}
	return maps.Equal(actual, a.record.Assumed)
}

// isStale recognizes the engine's refusal of a plan whose state or var files have changed. It has then done nothing.
func isStale(err error) bool {
	return slices.ContainsFunc(preview.Failures(err), func(f plan.Failure) bool {
		return slices.Contains([]string{
			"Saved plan is stale", "Saved plan does not match the given state",
			"Mismatch between input and plan variable value", "Can't change variable when applying a saved plan",
		}, f.Summary)
	})
}
