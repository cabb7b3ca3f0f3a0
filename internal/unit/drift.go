package unit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// PlanDrift plans a unit with the applied outputs of its dependencies, and lists what it would change. The outputs of a
// dependency that was never applied are unknown. No rule is checked, since nobody is going to apply the plan.
func (r *Runner) PlanDrift(ctx context.Context, job Job, name string) (Result, *Planned, error) {
	if job.Outputs = r; r.wouldCreateState(ctx, job) {
		return Result{}, &Planned{Result: preview.Result{Name: name, Deferred: []render.Deferred{{Reason: "it has no state yet"}}}}, nil
	}
	job.Mocks, job.observes = config.UnknownWhenEmpty, true
	return r.Plan(ctx, job, PlanOptions{Name: name, JSON: true})
}

// borrowingOut calls work, which runs the hooks of plan. A job that observes leaves the unit's -out as it was, since that
// may be an approved plan. But the hooks may read that file, so it holds the job's own plan until they have ended.
func (p *Prepared) borrowingOut(work func() error) (err error) {
	if !p.job.observes || !p.hasHooks("plan") {
		return work()
	}
	unconfined, _ := p.runner.invoke(p.call.Engine, p.call.Dir, p.env, p.config.Terraform, p.job.Args) // they have parsed before
	out := p.outOf(unconfined.Args)
	if info, err := os.Stat(out); out == "" || err == nil && !info.Mode().IsRegular() {
		return work()
	}
	lock, _ := p.runner.borrowed.Do(filepath.Join(files.Resolve(filepath.Dir(out)), filepath.Base(out)), func() (*sync.Mutex, error) { return &sync.Mutex{}, nil })
	lock.Lock()
	defer lock.Unlock()
	kept := out + ".furrow-kept"
	if left, readErr := plan.ReadFile(out); readErr == nil && left.Record != nil && len(left.Record) == 0 {
		err = os.Remove(out) // a killed run has left its own plan, so this run puts back what that one kept
	} else {
		err = os.Rename(out, kept)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer func() {
		restoring := os.Rename(kept, out)
		if errors.Is(restoring, fs.ErrNotExist) {
			restoring = files.Remove(out)
		}
		if p.borrowedOut = ""; restoring != nil {
			err = restoring
		}
	}()
	p.borrowedOut = out
	return work()
}

// wouldCreateState reports whether the unit has no state, in a place where the engine locks and writes an empty one as
// soon as it looks. In any doubt it is false, and the engine's run says what is wrong.
func (r *Runner) wouldCreateState(ctx context.Context, job Job) bool {
	l := r.Locate(ctx, job)
	inAnyWorkspace := l.Backend == "gcs" || l.Backend == "azurerm"
	if l.Kind() != state.Remote || !inAnyWorkspace && l.WorkspaceName() == state.DefaultWorkspace || module.IsHosted(l.Backend) {
		return false
	}
	s, err := r.readAnyBackend(ctx, job.Unit)
	if err != nil {
		return false
	}
	reader, err := s.reader(ctx, &l, false)
	if err != nil {
		return false
	}
	if file, done, err := reader.readDirectly(ctx, l); done {
		return err == nil && file.Raw == nil
	}
	var names []string
	var store *Store
	if inAnyWorkspace {
		if names, err = r.services.Backends.Workspaces(ctx, l); len(names) > 0 && engine.IsWrapper(reader.engine.Path) {
			return false // the wrapper may choose one of those
		}
	} else if store, err = s.openStore(ctx, l); err == nil { // the engine lists them from the default workspace
		names, err = store.Workspaces(ctx)
	}
	return err == nil && !slices.Contains(names, l.WorkspaceName())
}

// LocateWorkspaces is Locate for a unit's applies, where it does not matter which workspace they take. A working
// directory that was initialized for another place is no reason for doubt here: the result then has Former set.
func (r *Runner) LocateWorkspaces(ctx context.Context, u *config.Unit) state.Location {
	l := r.Locate(ctx, Job{Unit: u, Args: engine.ParseArgs([]string{"apply"}), Many: true, Outputs: r, anyWorkspace: true})
	if l.Former != "" {
		if l.Why = ""; !backend.NamesObject(l) {
			l = state.LastUsed(engine.Invocation{Dir: l.Dir, Env: l.Env})
		}
	}
	if l.Kind() == state.Remote && !backend.NamesObject(l) {
		l.Why = "its backend lacks settings, which init may be given by hand"
	}
	return l
}

// Strays is backend.Client.Strays for the bucket of a unit, whose state is at l.
func (r *Runner) Strays(ctx context.Context, u *config.Unit, l state.Location, used []state.Location) ([]backend.Stray, error) {
	s, err := r.readAnyBackend(ctx, u)
	if err == nil {
		_, err = s.reader(ctx, &l, false) // for the unit's role
	}
	if err != nil {
		return nil, err
	}
	return r.services.Backends.Strays(ctx, l, used)
}
