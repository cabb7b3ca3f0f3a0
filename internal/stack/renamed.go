package stack

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// checkRenames refuses to apply a unit that a git range renamed while its resources are still in its former state. The
// apply would create them all again, or destroy them with the former unit.
func (r *Repository) checkRenames(ctx context.Context, selection *discover.Selection) error {
	if !r.args.Is(engine.Applies) {
		return nil
	}
	var errs []error
	for _, renamed := range selection.Renames() {
		if !renamed.To.Selected && (!renamed.From.Selected || !r.Settings.Select.AllowDestroy) {
			continue
		}
		from, to := files.Relative(r.Settings.Unit.StartDir, renamed.From.Home()), files.Relative(r.Settings.Unit.StartDir, renamed.To.Home())
		switch left, err := r.leftBehind(ctx, renamed); {
		case err != nil:
			errs = append(errs, fmt.Errorf("%s looks like %s under a new name, and it is not known whether its state has moved: %w", to, from, err))
		case left:
			errs = append(errs, fmt.Errorf("%s looks like %s under a new name, but its state has not moved, so nothing was applied. Run: furrow move %s %s\n"+
				"If it is another unit, apply it once without a git filter", to, from, proc.ShellWord(from), proc.ShellWord(to)))
		}
	}
	return errors.Join(errs...)
}

// leftBehind reports whether the new unit has no resources, and the former one has some in another state.
func (r *Repository) leftBehind(ctx context.Context, renamed discover.Rename) (bool, error) {
	to, err := r.openState(ctx, renamed.To)
	if err != nil {
		return false, err
	}
	from, formerErr := r.openState(ctx, renamed.From)
	if formerErr == nil && from.Location.Identity() == to.Location.Identity() {
		return false, nil
	}
	if file, err := peek(ctx, to); err != nil || file.HasResources() {
		return false, err
	}
	if formerErr != nil {
		return false, formerErr
	}
	file, err := peekRemoved(ctx, from, renamed.From)
	return err == nil && file.HasResources(), err
}
