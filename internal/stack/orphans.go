package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
)

// An orphanSearch looks where some units keep their states, for states that no unit of the whole repository uses.
type orphanSearch struct {
	*Repository
	root  string
	used  []state.Location // each stands for all of its workspaces
	found report.Orphans
}

// findOrphans searches the buckets, containers and folders of some units.
func (r *Repository) findOrphans(ctx context.Context, units []*discover.Component) *report.Orphans {
	search := &orphanSearch{Repository: r, root: r.Settings.Unit.StartDir}
	if len(units) == 0 {
		return &search.found
	}
	if root := r.rootInCheckout(ctx, units[0]); files.Within(root, search.root) { // the unit may be an external one
		search.root = root
	}
	places := r.locateAll(ctx, units)
	doubts := search.noteUsers(ctx, units, places)
	for _, stray := range slices.Concat(search.inBuckets(ctx, units, places), search.inFolders(ctx, units, places)) {
		search.found.States = append(search.found.States, search.describe(stray))
	}
	slices.SortFunc(search.found.States, func(a, b report.Orphan) int { return cmp.Compare(a.Place, b.Place) })
	if search.found.States = slices.CompactFunc(search.found.States, func(a, b report.Orphan) bool { return a.Place == b.Place }); len(doubts) > 0 {
		search.found.States, search.found.Uncertain = nil, search.found.States
	}
	if len(search.found.Uncertain) > 0 { // the doubts matter only if a state seems unused
		for _, doubt := range doubts {
			search.fail(doubt)
		}
	}
	return &search.found
}

func (s *orphanSearch) fail(err error) {
	s.found.Problems = append(s.found.Problems, s.Mask(cause(err)))
}

// locateAll says where each of some units keeps the states of its workspaces.
func (r *Repository) locateAll(ctx context.Context, units []*discover.Component) []state.Location {
	places := make([]state.Location, len(units))
	discover.Each(ctx, units, func(i int, c *discover.Component) { places[i] = r.Runner.LocateWorkspaces(ctx, c.Unit) })
	return places
}

// noteUsers sets used, from the selected units and all others. It returns the reasons why more states may be in use.
func (s *orphanSearch) noteUsers(ctx context.Context, selected []*discover.Component, places []state.Location) []error {
	q := s.Query(discover.Naming)
	q.Dir = s.root
	inventory, err := discover.TakeInventory(ctx, s.Loader, q)
	if err != nil {
		return []error{err}
	}
	located := map[string]bool{}
	for _, c := range selected {
		located[c.Dir] = true
	}
	others := slices.DeleteFunc(slices.Clone(inventory.Units), func(c *discover.Component) bool { return located[c.Dir] })
	doubts, units := inventory.Gaps, slices.Concat(selected, others)
	for i, place := range slices.Concat(places, s.locateAll(ctx, others)) {
		if err := place.Err(); err == nil {
			if s.used = append(s.used, place); place.Former != "" {
				s.used = append(s.used, state.LastUsed(engine.Invocation{Dir: place.Dir, Env: place.Env}))
			}
		} else if i < len(selected) || !inventory.IsNeverRun(ctx, units[i]) {
			doubts = append(doubts, fmt.Errorf("%s may use any state: %w", files.Relative(s.Settings.Unit.StartDir, units[i].Home()), err))
		}
	}
	if ctx.Err() != nil { // some units have not been located
		return []error{context.Cause(ctx)}
	}
	return doubts
}

// inBuckets searches each bucket once, with the credentials of the first unit that uses it.
func (s *orphanSearch) inBuckets(ctx context.Context, units []*discover.Component, places []state.Location) (strays []backend.Stray) {
	searched := map[string]bool{}
	for i, place := range places {
		bucket := backend.Bucket(place)
		switch {
		case place.Kind() == state.Unknown:
			s.fail(fmt.Errorf("nothing was searched for %s: %w", units[i].Name, place.Err()))
		case place.Kind() == state.Local || searched[bucket]:
		case bucket == "":
			if !slices.Contains(s.found.Unlisted, place.Backend) {
				s.found.Unlisted = append(s.found.Unlisted, place.Backend)
			}
		default:
			searched[bucket] = true
			found, err := s.Runner.Strays(ctx, units[i].Unit, place, s.used)
			if strays = append(strays, found...); err != nil && !errors.Is(err, backend.ErrNoBucket) {
				s.fail(fmt.Errorf("the bucket of %s cannot be searched: %w", units[i].Name, err))
			}
		}
	}
	return strays
}

func (s *orphanSearch) describe(stray backend.Stray) report.Orphan {
	orphan := report.Orphan{Place: stray.Place}
	if files.Within(files.Resolve(s.root), stray.Place) {
		orphan.Place = files.Relative(files.Resolve(s.Settings.Unit.StartDir), stray.Place)
	}
	orphan.Resources, orphan.Unread = s.resourcesIn(stray.File, stray.Err)
	return orphan
}
