package move

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
)

// A renaming is what the move of a whole unit does to its states.
type renaming struct {
	repository *stack.Repository // with the unit at its new place
	unit       *config.Unit
	scratch    *unit.Scratch
	workspaces []*workspace // the one in use comes first
	// selected is the workspace that the new folder has selected, and reinit says that it was initialized for the old state.
	selected string
	reinit   bool
}

// A workspace is the two places of one of a unit's states.
type workspace struct {
	from, to      *unit.Store
	source, found unit.Snapshot // what each of them holds
	copies        bool          // source is to replace found
}

func (w *workspace) stays() bool { return w.from.Location.Identity() == w.to.Location.Identity() }

// result is the state that the unit has after the move.
func (w *workspace) result() unit.Snapshot {
	if w.copies {
		return w.source
	}
	return w.found
}

func (r *run) rename(ctx context.Context) error {
	if r.record.Writing && r.record.Copied && !r.isUnit(r.From) { // only the record was left to remove
		r.say("Nothing is left to move.")
		return nil
	}
	if err := r.undo(); err != nil {
		return err
	}
	source, others, err := r.prepareFolders(ctx)
	if err != nil {
		return err
	}
	n, err := r.readWorkspaces(ctx, source, others)
	if err != nil {
		return err
	}
	if !r.record.Writing {
		if err := r.proveRenaming(ctx, n); err != nil {
			return err
		}
	}
	retires := r.isUnit(r.From)
	switch changes := r.describe(n); {
	case !changes && !retires && !r.record.Writing && n.workspaces[0].found.Stored == nil:
		return fmt.Errorf("%s is no unit, and has no state at %s", r.name(r.From), source)
	case !changes && !retires && !r.record.Writing && !n.reinit:
		r.say("Nothing is left to move: the state of " + r.name(r.To) + " is at " + n.workspaces[0].to.String() + ".")
		return nil
	case r.DryRun:
		r.say("Nothing would be created again or destroyed. Nothing was changed, because of --dry-run.")
		return nil
	}
	if err := r.writeWorkspaces(ctx, n); err != nil {
		return err
	}
	if err := r.readyWorkDir(ctx, n); err != nil {
		return err
	}
	if retires {
		if err := r.retireFolder(); err != nil {
			return err
		}
	}
	r.sayDone("Moved " + r.name(r.From) + " to " + r.name(r.To) + ".")
	return nil
}

// prepareFolders opens the unit's former state, and then gives the unit its new folder and mends the paths that lead from
// and to it. others are the repository's other units.
func (r *run) prepareFolders(ctx context.Context) (source *unit.Store, others []*discover.Component, err error) {
	hasOld, hasNew := r.isUnit(r.From), r.isUnit(r.To)
	if !hasOld && !hasNew {
		return nil, nil, fmt.Errorf("neither %s nor %s is a unit", r.name(r.From), r.name(r.To))
	}
	repository := r.open()
	all, err := r.allUnits(ctx, repository)
	if err != nil {
		return nil, nil, err
	}
	if err := r.checkFolders(all); err != nil {
		return nil, nil, err
	}
	links := r.findLinks(ctx, repository, all, !hasNew || r.record.Copied)
	if source, err = r.openFormerState(ctx); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", r.name(r.From), err)
	}
	if !hasNew {
		if err := r.copyFolder(); err != nil {
			return nil, nil, err
		}
	}
	if err := r.makeEdits(links); err != nil {
		return nil, nil, err
	}
	if all, err = r.allUnits(ctx, r.open()); err != nil {
		return nil, nil, err
	}
	others = slices.DeleteFunc(all, func(c *discover.Component) bool { return c.Dir == r.From || c.Dir == r.To })
	return source, others, r.checkLinks(ctx, others)
}

// readWorkspaces locks and reads the old and the new state of each workspace.
func (r *run) readWorkspaces(ctx context.Context, source *unit.Store, others []*discover.Component) (n *renaming, err error) {
	n = &renaming{repository: r.open()}
	if n.unit, err = n.repository.Loader.Unit(r.unitPath(r.To)); err != nil {
		return nil, err
	}
	source, target, err := r.openNewState(ctx, n, source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name(r.To), err)
	}
	home := target.Location
	home.Workspace = state.DefaultWorkspace // every workspace moves
	if err := r.recordStates(home); err != nil {
		return nil, err
	}
	if err := r.pairWorkspaces(ctx, n, source, target); err != nil {
		return nil, err
	}
	if err := checkUnshared(ctx, n, others); err != nil {
		return nil, err
	}
	if n.scratch, err = n.repository.Runner.NewScratch(n.unit, n.workspaces[0].to.Location.WorkspaceName()); err != nil {
		return nil, err
	}
	var stores []*unit.Store
	for _, w := range n.workspaces {
		if stores = append(stores, w.to); !w.stays() {
			stores = append(stores, w.from)
		}
	}
	if err := r.lock(ctx, stores...); err != nil {
		return nil, err
	}
	for _, w := range n.workspaces {
		if err := r.readWorkspace(ctx, w, n.scratch); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// openNewState also corrects the source. A folder that was renamed by hand has brought its working directory along, which
// is initialized for the old state, and may hold it.
func (r *run) openNewState(ctx context.Context, n *renaming, source *unit.Store) (_, target *unit.Store, err error) {
	runner, former := n.repository.Runner, source.Location
	if former.Kind() == state.Local && !r.record.Copied {
		if err := runner.Sync(ctx, n.unit, false); err != nil {
			return nil, nil, err
		}
	}
	carried := func(address string) bool {
		return former.Kind() == state.Local && files.Within(files.Resolve(r.To), files.Resolve(filepath.Dir(address)))
	}
	target, err = runner.OpenToMove(ctx, n.unit, func(address string) bool { return address == former.Address() || carried(address) })
	if err != nil {
		return nil, nil, err
	}
	n.selected, n.reinit = target.Location.WorkspaceName(), target.Location.Former != ""
	path := target.Location.Former
	if rest, inFolder := files.Below(r.From, former.Address()); inFolder && !r.record.Copied && !carried(path) {
		path = filepath.Join(r.To, rest)
	}
	if carried(path) && files.Exists(path) && !files.Exists(former.Address()) && former.WorkspaceName() == state.DefaultWorkspace {
		former.Backend, former.Config, former.Dir = "local", map[string]cty.Value{"path": cty.StringVal(path)}, target.Location.Dir
		if source, err = source.At(ctx, former); err != nil {
			return nil, nil, err
		}
	}
	if !r.DryRun {
		err = target.Bootstrap(ctx)
	}
	return source, target, err
}

// pairWorkspaces also takes those that only the destination has, since an interrupted move may have left their locks.
// Each keeps its name, unless the unit's extra_arguments give the one in use another in the new folder.
func (r *run) pairWorkspaces(ctx context.Context, n *renaming, source, target *unit.Store) error {
	former, inUse := source.Location.WorkspaceName(), n.selected
	if source.Location.Env["TF_WORKSPACE"] == target.Location.Env["TF_WORKSPACE"] {
		if inUse == state.DefaultWorkspace {
			inUse = former
		}
		former = inUse
	}
	names := []string{state.DefaultWorkspace}
	for _, store := range []*unit.Store{source, target} {
		listed, err := store.Workspaces(ctx)
		if err != nil {
			return fmt.Errorf("listing the workspaces of %s, which all move: %w", store, err)
		}
		names = append(names, listed...)
		if store == source && former != inUse && slices.Contains(listed, inUse) {
			if err := checkNameFree(ctx, source, target); err != nil {
				return err
			}
		}
	}
	pairs := [][2]string{{former, inUse}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name != former && name != inUse {
			pairs = append(pairs, [2]string{name, name})
		}
	}
	for _, pair := range pairs {
		from, to := source.Location, target.Location
		from.Workspace, to.Workspace = pair[0], pair[1]
		w := &workspace{}
		var errs [2]error
		w.from, errs[0] = source.At(ctx, from)
		w.to, errs[1] = target.At(ctx, to)
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		n.workspaces = append(n.workspaces, w)
	}
	return nil
}

// checkNameFree refuses if the unit already has resources in a workspace with the name that the one in use is to get.
func checkNameFree(ctx context.Context, source, target *unit.Store) error {
	place := source.Location
	if place.Workspace = target.Location.WorkspaceName(); place.Identity() == target.Location.Identity() {
		return nil // readWorkspace judges what the destination has
	}
	other, err := source.At(ctx, place)
	if err != nil {
		return err
	}
	file, err := other.Peek(ctx)
	if err == nil && file.HasResources() {
		return fmt.Errorf("nothing was moved, because the workspace %s would become %s, which has resources of its own at %s",
			source.Location.WorkspaceName(), place.Workspace, other)
	}
	return err
}

// checkUnshared refuses to move a state from or to a place that another unit uses.
func checkUnshared(ctx context.Context, n *renaming, others []*discover.Component) error {
	places := map[string]*unit.Store{}
	for _, w := range n.workspaces {
		if !w.stays() {
			places[w.from.Location.Identity()], places[w.to.Location.Identity()] = w.from, w.to
		}
	}
	if len(places) == 0 {
		return nil
	}
	errs, runner := make([]error, len(others)), n.repository.Runner
	discover.Each(ctx, others, func(i int, c *discover.Component) {
		if place := places[runner.Locate(ctx, unit.Job{Unit: c.Unit, Args: engine.ParseArgs([]string{"apply"}), Many: true}).Identity()]; place != nil {
			errs[i] = fmt.Errorf("nothing was moved, because %s keeps its state at %s too", c.Name, place)
		}
	})
	return errors.Join(append(errs, context.Cause(ctx))...)
}

// readWorkspace decides which of two states the unit keeps. It refuses if the other has anything that would be lost.
func (r *run) readWorkspace(ctx context.Context, w *workspace, keys *unit.Scratch) (err error) {
	if w.found, err = w.to.Read(ctx, keys); err != nil || w.stays() {
		return err
	}
	if w.source, err = w.from.Read(ctx, keys); err != nil || w.source.IsEmpty() {
		return err
	}
	var errs [3]error
	var hasSame, hasAll, hasNoOther bool
	hasSame, errs[0] = holdsAll(w.found, w.source, true)
	hasAll, errs[1] = holdsAll(w.found, w.source, false)
	hasNoOther, errs[2] = holdsAll(w.source, w.found, false)
	related := w.found.Lineage == w.source.Lineage
	switch {
	case w.found.IsEmpty(), r.record.Copied && files.Within(files.Resolve(r.To), w.to.Location.Address()), // that state is a copy, made with the folder
		related && hasNoOther && w.found.Serial < w.source.Serial:
		w.copies = true
		return w.to.CheckWrite(w.source)
	case hasSame && hasNoOther, related && hasAll && w.found.Serial > w.source.Serial: // it has been copied before
		return errors.Join(errs[:]...)
	}
	return errors.Join(append(errs[:], fmt.Errorf("nothing was moved, because there is another state at %s, which the one at %s would replace", w.to, w.from))...)
}

// proveRenaming plans the unit in its new folder, with the state of the workspace that is in use.
func (r *run) proveRenaming(ctx context.Context, n *renaming) error {
	w := n.workspaces[0]
	switch first := slices.IndexFunc(n.workspaces, func(w *workspace) bool { return w.result().HasResources() }); {
	case first > 0 && n.scratch.MaySelectWorkspace(ctx):
		return fmt.Errorf("nothing was moved, because a hook may select the unit's workspace, and %s has no resources; say which one it selects, as with TF_WORKSPACE=%s",
			w.to.Location.WorkspaceName(), n.workspaces[first].to.Location.WorkspaceName())
	case first != 0:
		return nil
	}
	draft, err := w.result().Edit()
	if err != nil {
		return err
	}
	planned, err := n.scratch.Plan(ctx, w.result().Stored, unit.PlanOptions{Name: r.name(r.To), JSON: true})
	if err != nil {
		return errUnproven(r.name(r.To), err)
	}
	var p proof
	if err := p.keeps(planned, draft.Objects); err != nil {
		return err
	}
	return r.judge(p)
}

// describe lists what changes besides the folder, and reports whether anything does.
func (r *run) describe(n *renaming) (changes bool) {
	for _, w := range n.workspaces {
		if w.source.Stored != nil && !w.source.IsEmpty() {
			r.say("State: " + r.place(w.from) + " -> " + r.place(w.to))
			changes = true
		}
	}
	for _, e := range r.record.Edits {
		for _, change := range e.changes {
			r.say(r.name(files.From(r.To, e.Path)) + ":" + change)
			changes = true
		}
	}
	return changes
}

func (r *run) place(store *unit.Store) string {
	if store.Location.Kind() == state.Local {
		return r.name(store.String())
	}
	return store.String()
}

// writeWorkspaces copies every state before it removes any.
func (r *run) writeWorkspaces(ctx context.Context, n *renaming) error {
	moving := slices.DeleteFunc(slices.Clone(n.workspaces), func(w *workspace) bool { return w.source.Stored == nil })
	for _, w := range moving {
		if err := errors.Join(r.backUp("from", w.from, w.source), r.backUp("to", w.to, w.found)); err != nil {
			return err
		}
	}
	if err := r.beginWriting(); err != nil {
		return err
	}
	if err := r.initForWorkspaces(ctx, n); err != nil {
		return err
	}
	for _, w := range moving {
		if w.copies {
			r.step("write " + w.to.String())
			if err := w.to.Replace(ctx, w.found, w.source); err != nil {
				return err
			}
		}
	}
	for _, w := range moving {
		r.step("remove " + w.from.String())
		if err := w.from.Remove(ctx, w.source); err != nil {
			return err
		}
		if err := keepDestination(ctx, w.from, w.to, n.scratch, w.result()); err != nil {
			return err
		}
	}
	return errors.Join(r.unlock(), r.writeRecord())
}

// initForWorkspaces initializes a new folder before the local states of several workspaces arrive in it. A first init that
// found them there would ask whether to migrate them.
func (r *run) initForWorkspaces(ctx context.Context, n *renaming) error {
	if !r.record.Copied || len(n.workspaces) == 1 || n.workspaces[0].to.Location.Kind() != state.Local {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(n.workspaces[0].to.Location.Address()), 0o777); err != nil { // TF_WORKSPACE may name it
		return err
	}
	return n.repository.Runner.Sync(ctx, n.unit, true)
}

// selectWorkspace has the new folder go on in the workspace that the old one had selected.
func (r *run) selectWorkspace(ctx context.Context, n *renaming) error {
	name := n.workspaces[0].to.Location.WorkspaceName()
	if name == n.selected {
		return nil
	}
	out := r.Console.Unit(r.To)
	defer out.Close()
	_, err := n.repository.Runner.Run(ctx, unit.Job{Unit: n.unit, Args: engine.ParseArgs([]string{"workspace", "select", "-or-create", name}), Out: out, Many: true})
	return err
}

// readyWorkDir leaves the unit's working directory ready for the new state.
func (r *run) readyWorkDir(ctx context.Context, n *renaming) error {
	if n.reinit || n.workspaces[0].to.Location.Kind() == state.Local {
		if err := n.repository.Runner.Sync(ctx, n.unit, n.reinit); err != nil {
			return err
		}
	}
	return r.selectWorkspace(ctx, n)
}
