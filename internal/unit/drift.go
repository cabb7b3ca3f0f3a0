package unit

import (
	"context"
	"errors"

	"furrow/config"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// PlanDrift plans a unit with the applied outputs of its dependencies, and lists what it would change. The outputs of a
// dependency that was never applied are unknown. No rule is checked, since nobody is going to apply the plan.
func (r *Runner) PlanDrift(ctx context.Context, job Job, name string) (Result, *Planned, error) {
	if r.wouldCreateState(ctx, job) {
		return Result{}, &Planned{Result: preview.Result{Name: name, Deferred: []render.Deferred{{Reason: "it has no state yet"}}}}, nil
	}
	job.Mocks, job.observes = config.UnknownWhenEmpty, true
	return r.Plan(ctx, job, PlanOptions{Name: name, JSON: true})
}

// wouldCreateState reports whether the unit has no state, in a place where init locks and writes an empty one.
func (r *Runner) wouldCreateState(ctx context.Context, job Job) bool {
	job.Outputs = r
	l := r.Locate(ctx, job)
	if l.Kind() != state.Remote || l.Backend != "gcs" && l.Backend != "azurerm" && l.WorkspaceName() == state.DefaultWorkspace {
		return false
	}
	reader, err := r.readerFor(ctx, job.Unit, &l)
	if err != nil {
		return false // the plan says why
	}
	file, done, err := reader.readDirectly(ctx, l)
	return done && err == nil && file.Raw == nil
}

// readerFor returns a reader for a unit's state, and gives its location the unit's role.
func (r *Runner) readerFor(ctx context.Context, u *config.Unit, l *state.Location) (stateReader, error) {
	s, err := StateManager{Runner: r, Many: true}.read(ctx, u)
	if _, unmanaged := errors.AsType[*UnmanagedError](err); err != nil && !unmanaged {
		return stateReader{}, err
	}
	return s.reader(ctx, l, false)
}

// LocateWorkspaces is Locate for a unit's applies, where it does not matter which workspace they take. A working
// directory that was initialized for another place is no reason for doubt here: the result then has Former set.
func (r *Runner) LocateWorkspaces(ctx context.Context, u *config.Unit) state.Location {
	l := r.Locate(ctx, Job{Unit: u, Args: engine.ParseArgs([]string{"apply"}), Many: true, Outputs: r, anyWorkspace: true})
	if l.Former != "" {
		if l.Why = ""; !backend.NamesObject(l) {
			l = l.LastUsed()
		}
	}
	if l.Kind() == state.Remote && !backend.NamesObject(l) {
		l.Why = "its backend lacks settings, which init may be given by hand"
	}
	return l
}

// Strays is backend.Client.Strays for the bucket of a unit, whose state is at l.
func (r *Runner) Strays(ctx context.Context, u *config.Unit, l state.Location, used []state.Location) ([]backend.Stray, error) {
	if _, err := r.readerFor(ctx, u, &l); err != nil {
		return nil, err
	}
	return r.services.Backends.Strays(ctx, l, used)
}
