package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/stack"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// A Resource is the address of a resource, a module or a group, or of one of their instances, before and after a move.
type Resource struct{ From, To string }

// ParseResource reads ADDRESS or ADDRESS=NEW. A key may have an equals sign in it.
func ParseResource(text string) (Resource, error) {
	if isAddress(text) {
		return Resource{module.Canonical(text), module.Canonical(text)}, nil
	}
	for i, c := range text {
		if c == '=' && isAddress(text[:i]) && isAddress(text[i+1:]) {
			return Resource{module.Canonical(text[:i]), module.Canonical(text[i+1:])}, nil
		}
	}
	return Resource{}, fmt.Errorf(`%s is not an address such as aws_vpc.main or 'module.db["a"]', nor two of them with = between; `+
		"a shell needs quotes around one that has a key", text)
}

func isAddress(text string) bool {
	path, err := module.ParseAddress(text)
	if err != nil {
		return false
	}
	_, steps := module.Subject(path)
	return steps > 0
}

// A side is one of the two units of a move of resources.
type side struct {
	name    string
	unit    *config.Unit
	store   *unit.Store
	scratch *unit.Scratch

	last, next unit.Snapshot
	draft      *state.Draft
	changed    bool // draft differs from last
}

// A transfer is what a move of resources does to the two states.
type transfer struct {
	from, to *side
	moved    []render.Move           // each object that leaves the source
	left     []string                // the addresses at which the source must make nothing
	arrived  map[string]state.Object // by their addresses in the destination, also those that an earlier run put there
}

func (r *run) moveResources(ctx context.Context) error {
	repository := r.open()
	t, err := r.readSides(ctx, repository)
	if err != nil {
		return err
	}
	if err := t.takeAll(ctx, r.Resources); err != nil {
		return err
	}
	if err := errors.Join(t.from.seal(ctx), t.to.seal(ctx)); err != nil {
		return err
	}
	if len(t.moved) > 0 {
		if err := r.proveTransfer(ctx, t); err != nil {
			return err
		}
	}
	for _, object := range t.moved {
		if !plan.IsOwn(object.From) {
			r.say(t.from.name + ": " + object.From + " -> " + t.to.name + ": " + object.To)
		}
	}
	if r.DryRun && len(t.moved) > 0 {
		r.say("None of these would be created or destroyed. Nothing was changed, because of --dry-run.")
		return nil
	}
	if err := r.writeTransfer(ctx, repository, t); err != nil {
		return err
	}
	if len(t.moved) == 0 {
		r.say("Nothing is left to move: " + t.to.name + " has it all.")
	} else {
		r.sayDone("Moved. Outputs follow with the next apply of both units.")
		r.nameOtherWorkspaces(ctx, t.from)
	}
	return nil
}

// nameOtherWorkspaces reminds the user that the code has moved for all workspaces, and the objects for one.
func (r *run) nameOtherWorkspaces(ctx context.Context, from *side) {
	names, _ := from.store.Workspaces(ctx) // the move is done without them
	names = slices.DeleteFunc(names, func(name string) bool {
		place := from.store.Location
		if name == place.WorkspaceName() {
			return true
		}
		place.Workspace = name
		store, err := from.store.At(ctx, place)
		if err != nil {
			return false
		}
		file, err := store.Peek(ctx)
		return err == nil && !file.HasResources()
	})
	if len(names) > 0 {
		r.say(from.name + " has resources in other workspaces too: " + strings.Join(names, ", ") + ". Repeat the move for each, with TF_WORKSPACE=NAME.")
	}
}

// readSides locks and reads both states.
func (r *run) readSides(ctx context.Context, repository *stack.Repository) (*transfer, error) {
	t := &transfer{from: &side{name: r.name(r.From)}, to: &side{name: r.name(r.To)}, arrived: map[string]state.Object{}}
	if err := errors.Join(t.from.open(ctx, repository, r.unitPath(r.From)), t.to.open(ctx, repository, r.unitPath(r.To))); err != nil {
		return nil, err
	}
	if t.from.store.Location.Identity() == t.to.store.Location.Identity() {
		return nil, fmt.Errorf("both units keep their state at %s, so there is nothing to move", t.from.store)
	}
	if err := cmp.Or(r.recordStates(t.from.store.Location, t.to.store.Location), t.from.checkWorkspace(t.to), t.to.checkWorkspace(t.from)); err != nil {
		return nil, err
	}
	if !r.DryRun {
		if err := t.to.store.Bootstrap(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.lock(ctx, t.from.store, t.to.store); err != nil {
		return nil, err
	}
	return t, errors.Join(t.from.read(ctx), t.to.read(ctx))
}

func (s *side) open(ctx context.Context, repository *stack.Repository, path string) (err error) {
	if s.unit, err = repository.Loader.Unit(path); err != nil {
		return err
	}
	if s.store, err = repository.Runner.OpenToMove(ctx, s.unit, nil); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.scratch, err = repository.Runner.NewScratch(s.unit, s.store.Location.WorkspaceName())
	return err
}

// checkWorkspace refuses a move between a workspace that is selected in one folder and the default one of the other. That
// folder is probably new, and nobody has chosen its workspace.
func (s *side) checkWorkspace(other *side) error {
	own, others := s.store.Location, other.store.Location
	if own.Env["TF_WORKSPACE"] != "" || others.Env["TF_WORKSPACE"] != "" ||
		own.WorkspaceName() == state.DefaultWorkspace || others.WorkspaceName() != state.DefaultWorkspace {
		return nil
	}
	return fmt.Errorf("%s has the workspace %s selected, and %s has not; say which is meant with TF_WORKSPACE=%[2]s or TF_WORKSPACE=default",
		s.name, own.Workspace, other.name)
}

func (s *side) read(ctx context.Context) (err error) {
	if s.last, err = s.store.Read(ctx, s.scratch); err == nil {
		s.draft, err = s.last.Edit()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// seal sets next.
func (s *side) seal(ctx context.Context) (err error) {
	if s.next = s.last; !s.changed {
		return nil
	}
	if s.next.File, err = s.draft.File(); err != nil {
		return err
	}
	if s.next.Stored, err = s.scratch.Seal(ctx, s.next.File); err != nil {
		return errUnproven(s.name, err)
	}
	return s.store.CheckWrite(s.next)
}

// within lists, sorted, the objects that an address names.
func (s *side) within(address string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.draft.Objects)), func(object string) bool { return !plan.Covers(address, object) })
}

// takeAll moves objects between the drafts. The source's groups are those that it last applied, since their templates
// have left its code.
func (t *transfer) takeAll(ctx context.Context, resources []Resource) error {
	rendered, err := t.to.scratch.Render(ctx)
	if err != nil {
		return errUnproven(t.to.name, err)
	}
	stored := render.StoredAddresses(t.from.last.File)
	for _, resource := range resources {
		if plan.IsOwn(resource.From) {
			return fmt.Errorf("%s is one of furrow's records, which move with the objects that they are about", resource.From)
		}
		found := false
		for _, move := range stored.MovesTo(rendered.Addresses, resource.From, resource.To) {
			sources := t.from.within(move.From)
			for _, source := range sources {
				if err := t.takeObject(source, move.To+strings.TrimPrefix(source, move.From)); err != nil {
					return err
				}
			}
			t.left, found = append(t.left, move.From, resource.From), found || len(sources) > 0
			for _, address := range rendered.Addresses.Rendered(move.To) { // an earlier run may have moved it
				found = found || len(t.to.within(address))+len(t.to.within(move.To)) > 0
			}
		}
		if !found {
			return fmt.Errorf("the state of %s has nothing at %s; `furrow state list` there shows what it has", t.from.name, resource.From)
		}
	}
	return rendered.Addresses.CarryRecords(t.from.draft, t.to.draft, t.moved)
}

// takeObject accepts a destination that has the object already, as it does after an interrupted move.
func (t *transfer) takeObject(from, to string) error {
	object := t.from.draft.Objects[from]
	_, twice := t.arrived[to]
	switch present, taken := t.to.draft.Objects[to]; {
	case twice:
		return fmt.Errorf("two objects would move to %s", to)
	case !taken:
		if err := t.to.draft.Put(to, object); err != nil {
			return fmt.Errorf("%s cannot move: %w", from, err)
		}
		t.to.changed = true
	case !object.IsData() && !present.Same(object):
		return fmt.Errorf("the state of %s has another object at %s; give the moved one another address with --resource OLD=NEW", t.to.name, to)
	}
	delete(t.from.draft.Objects, from)
	t.from.changed, t.arrived[to], t.moved = true, object, append(t.moved, render.Move{From: from, To: to})
	return nil
}

// proveTransfer plans both units with their next states. One that depends on the other sees that one's planned outputs.
func (r *run) proveTransfer(ctx context.Context, t *transfer) error {
	first, second := t.to, t.from
	if edges, _, _ := t.to.unit.Edges(ctx); slices.Contains(edges, t.from.unit.Dir) { // its plan reports an error
		first, second = second, first
	}
	plans := map[*side]*unit.Planned{}
	options := unit.PlanOptions{JSON: true, Outputs: true}
	for _, s := range []*side{first, second} {
		var err error
		options.Name = s.name
		if plans[s], err = s.scratch.Plan(ctx, s.next.Stored, options); err != nil {
			return errUnproven(s.name, err)
		}
		options.Upstream = map[string]*preview.Result{preview.Key(second.unit, first.unit): &plans[first].Result}
	}
	var p proof
	if err := errors.Join(p.keeps(plans[t.to], t.arrived), p.letsGo(plans[t.from], t.left)); err != nil {
		return err
	}
	return r.judge(p)
}

func (r *run) writeTransfer(ctx context.Context, repository *stack.Repository, t *transfer) error {
	if t.from.changed {
		if err := errors.Join(r.backUp("from", t.from.store, t.from.last), r.backUp("to", t.to.store, t.to.last)); err != nil {
			return err
		}
		if err := r.beginWriting(); err != nil {
			return err
		}
		for _, s := range []*side{t.to, t.from} {
			if !s.changed {
				continue
			}
			r.step("write " + s.store.String())
			if err := s.store.Replace(ctx, s.last, s.next); err != nil {
				return err
			}
		}
		if err := keepDestination(ctx, t.from.store, t.to.store, t.to.scratch, t.to.next); err != nil {
			return err
		}
	}
	for _, s := range []*side{t.to, t.from} { // a state file in a unit's folder follows its copy in the working directory
		if r.record.Writing && s.store.Location.Kind() == state.Local {
			if err := repository.Runner.Sync(ctx, s.unit, false); err != nil {
				return err
			}
		}
	}
	return nil
}
