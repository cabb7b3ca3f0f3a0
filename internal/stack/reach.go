package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/stack/discover"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
)

// locate says where each of some units keeps its state under the repository's command.
func (r *Repository) locate(ctx context.Context, units []*discover.Component) []state.Location {
	places := make([]state.Location, len(units))
	discover.Each(ctx, units, func(i int, c *discover.Component) {
		places[i] = r.Runner.Locate(ctx, unit.Job{Unit: c.Unit, Args: r.args, Many: true, Outputs: r.Runner})
	})
	return places
}

// checkWorktrees refuses a run in a temporary worktree unless the state of each unit, and of each dependency whose outputs
// it reads, is the same there as in the user's checkout. Otherwise the run would see no state, create everything again,
// and write new state where nobody looks.
func (r *Repository) checkWorktrees(ctx context.Context, selection *discover.Selection) error {
	var needed []*discover.Component
	for _, c := range selection.Selected() {
		if c.Worktree() == "" || c.Removed && !r.Settings.Select.AllowDestroy {
			continue
		}
		for _, used := range append([]*discover.Component{c}, c.Dependencies...) {
			if used.Unit != nil && used.Worktree() != "" && !slices.Contains(needed, used) {
				needed = append(needed, used)
			}
		}
	}
	var faults strings.Builder
	for i, place := range r.locate(ctx, needed) {
		if fault := r.worktreeFault(ctx, needed[i], place); fault != "" {
			fmt.Fprintf(&faults, "\n  %s (at %s): %s", needed[i].Name, needed[i].Commit(), fault)
		}
	}
	if faults.Len() > 0 {
		return fmt.Errorf("a git filter would use these units from a temporary worktree, where their state is out of reach:%s\n"+
			"Check out the end of the range, with nothing uncommitted, and its units run where they are. "+
			"To destroy a removed unit with local state, check out a commit that has it", faults.String())
	}
	return context.Cause(ctx)
}

// worktreeFault says why a unit in a worktree would not find its state at place, or returns "".
func (r *Repository) worktreeFault(ctx context.Context, c *discover.Component, place state.Location) string {
	switch moves := strings.Contains(place.Address(), filepath.Base(filepath.Dir(c.Worktree()))); {
	case place.Kind() == state.Unknown:
		return place.Err().Error()
	case moves && place.Kind() == state.Local && !filepath.IsAbs(place.Setting("path")):
		return "its state is local"
	case moves:
		return "the place of its state depends on the checkout's path"
	}
	if own, err := r.Loader.Unit(c.Home()); err == nil { // or else the checkout does not have the unit
		selected := r.Runner.Locate(ctx, unit.Job{Unit: own, Args: r.args, Many: true}).WorkspaceName()
		if selected != state.DefaultWorkspace && selected != place.WorkspaceName() {
			return "the workspace " + selected + " is selected only in the checkout"
		}
	}
	return ""
}

// spareSharedStates takes out of the selection each removed unit whose state another unit still uses, as after a folder
// was renamed. Destroying the removed unit would destroy the other's resources.
func (r *Repository) spareSharedStates(ctx context.Context, selection *discover.Selection) error {
	removed := slices.DeleteFunc(selection.Selected(), func(c *discover.Component) bool { return !c.Removed })
	if len(removed) == 0 || !r.Settings.Select.AllowDestroy {
		return nil
	}
	remaining, err := selection.Remaining(ctx)
	if err != nil {
		return err
	}
	users := map[string]*discover.Component{}
	for i, place := range r.locate(ctx, remaining) {
		if place.Kind() != state.Unknown {
			users[place.Identity()] = remaining[i]
		} else if remaining[i].Selected { // a renamed unit is among the changed ones, and a broken unit elsewhere blocks nothing
			return fmt.Errorf("%s may still use the state of a removed unit, so none is destroyed: %w. "+
				"Apply it first, without --filter-allow-destroy", remaining[i].Name, place.Err())
		}
	}
	for i, place := range r.locate(ctx, removed) {
		if err := place.Err(); err != nil {
			return fmt.Errorf("%s was removed, and another unit may still use its state: %w", removed[i].Name, err)
		}
		if user := users[place.Identity()]; user != nil {
			why := selection.PathName(user.Dir) + " uses its state"
			if user.Home() == removed[i].Home() {
				why = "the checkout has it again"
			}
			r.console.Log.Warn(removed[i].Name + " was removed, and is not destroyed, because " + why)
			removed[i].Selected = false
		}
	}
	return context.Cause(ctx)
}
