package stack

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit"
)

// describeRemovals says, by name, what becomes of the units that are no longer in the configuration.
func (r *Repository) describeRemovals(ctx context.Context, selection *discover.Selection, s *Schedule) map[string]*report.Removal {
	removed := selection.Removed()
	if len(removed) == 0 {
		return nil
	}
	successors, users := map[string]*discover.Component{}, map[string]*discover.Component{}
	staying := slices.DeleteFunc(selection.Selected(), func(c *discover.Component) bool { return c.Removed })
	for _, renamed := range selection.Renames() {
		successors[renamed.From.Home()], staying = renamed.To, append(staying, renamed.To)
	}
	for i, place := range r.locate(ctx, staying) {
		if place.Kind() != state.Unknown {
			users[place.Identity()] = staying[i]
		}
	}
	removals, byName := make([]report.Removal, len(removed)), map[string]*report.Removal{}
	discover.Each(ctx, removed, func(i int, c *discover.Component) {
		removal := &removals[i]
		if successor := successors[c.Home()]; successor != nil {
			removal.RenamedTo = selection.PathName(successor.Dir)
		}
		if removal.Destroyed = s.Runs(c); removal.Destroyed {
			return
		}
		store, err := r.openState(ctx, c)
		if err != nil {
			removal.Left, removal.Unread = r.resourcesIn(nil, err)
		} else if user := users[store.Location.Identity()]; user != nil {
			removal.RenamedTo, removal.StateKept = selection.PathName(user.Dir), true
		} else {
			removal.Left, removal.Unread = r.resourcesIn(peekRemoved(ctx, store, c))
		}
	})
	for i, c := range removed {
		byName[c.Name] = &removals[i]
	}
	return byName
}

// resourcesIn lists the resources of a state that was read with the error err, or says why it cannot. It leaves out the
// keys of instances: which of those are secrets cannot be told without the unit's inputs.
func (r *Repository) resourcesIn(file *state.File, err error) (addresses []string, unread string) {
	if err != nil {
		return nil, r.Mask(cause(err))
	} else if file.Opaque() {
		return nil, "it is encrypted, or in an old format"
	}
	for _, resource := range file.Resources {
		address := resource.Type + "." + resource.Name
		if resource.Module != "" {
			address = plan.Resource(resource.Module) + "." + address
		}
		if resource.Mode != "data" && len(resource.Instances) > 0 && !plan.IsOwn(address) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), ""
}

// openState opens the state of a unit. For a unit in a worktree, a local path into that counts from the user's checkout.
func (r *Repository) openState(ctx context.Context, c *discover.Component) (*unit.Store, error) {
	store, err := r.Runner.OpenStore(ctx, c.Unit, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	place := store.Location
	if path := place.Setting("path"); place.Kind() == state.Local && c.Worktree() != "" && files.Within(c.Worktree(), path) {
		place.Config = maps.Clone(place.Config)
		place.Config["path"] = cty.StringVal(filepath.Join(c.Home(), files.Relative(c.Dir, path)))
		return store.At(ctx, place)
	}
	return store, nil
}

func peek(ctx context.Context, store *unit.Store) (*state.File, error) {
	file, err := store.Peek(ctx)
	if errors.Is(err, backend.ErrNoBucket) { // an apply may be about to create it
		return state.None(), nil
	}
	return file, err
}

// peekRemoved is peek for a removed unit. If its state is in its folder, git has left that in the user's checkout.
func peekRemoved(ctx context.Context, store *unit.Store, c *discover.Component) (*state.File, error) {
	file, err := peek(ctx, store)
	if place := store.Location; err != nil || file.HasResources() || place.Kind() != state.Local || filepath.IsAbs(place.Setting("path")) {
		return file, err
	}
	paths, err := stateFiles(c.Home(), math.MaxInt, []string{stateExtension})
	for _, path := range paths {
		if left, err := readStateFile(path); err == nil && left.HasResources() {
			return left, nil
		}
	}
	return file, err
}

func readStateFile(path string) (*state.File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return state.Parse(content)
}
