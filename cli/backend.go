package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit"

	"furrow/internal/stack"
)

func backendCommand(inv *invocation) *command {
	var force, wholeBucket bool
	forced := option{name: "force", value: boolean(&force), usage: "Go on even if the bucket keeps no old versions"}
	forOne := func() []option { return slices.Concat(inv.unitOptions(), inv.backend.options()) }
	forMany := func() []option {
		return slices.Concat(only(inv.queue.options(), "all", "fail-fast"), inv.filters.options(), forOne())
	}
	return &command{
		name: "backend", usage: "Create, move and delete remote state",
		subcommands: []*command{{
			name: "bootstrap", usage: "Create the state bucket and lock table", shared: forMany,
			action: func(ctx context.Context, _ []string) error {
				r := inv.open("backend")
				return inv.eachBackend(ctx, r, r.StateManager(false).Bootstrap)
			},
		}, {
			name: "delete", usage: "Delete a unit's state", shared: forMany,
			options: []option{forced, {name: "bucket", value: boolean(&wholeBucket), hidden: true,
				usage: "Refused: other units may keep their state in the same bucket"}},
			action: func(ctx context.Context, _ []string) error {
				if wholeBucket {
					return errors.New("--bucket is not supported: other units may keep their state in the same bucket")
				}
				r := inv.open("backend")
				return inv.eachBackend(ctx, r, r.StateManager(force).Delete)
			},
		}, {
			name: "migrate", args: "FROM TO", usage: "Move the state of one unit to another",
			options: []option{forced}, shared: forOne,
			action: func(ctx context.Context, args []string) error { return inv.migrateState(ctx, args, force) },
		}},
	}
}

// eachBackend acts on every selected unit. One whose backend furrow does not manage is no failure.
func (inv *invocation) eachBackend(ctx context.Context, r *stack.Repository, act func(context.Context, *config.Unit) error) error {
	return inv.eachUnit(ctx, r, func(u *config.Unit) error {
		err := act(ctx, u)
		if _, unmanaged := errors.AsType[*unit.UnmanagedError](err); unmanaged {
			inv.log.Warn(fmt.Sprintf("Nothing done for %s: %v", inv.shortPath(u.Dir), err))
		} else if err != nil && !errors.Is(err, backend.ErrDeclined) {
			return fmt.Errorf("%s: %w", u.Dir, err)
		}
		return nil
	})
}

func (inv *invocation) migrateState(ctx context.Context, paths []string, force bool) error {
	if len(paths) != 2 {
		return fmt.Errorf("name two units, as in %s backend migrate old-unit new-unit", programName)
	}
	r := inv.open("backend")
	from, fromErr := r.Loader.Unit(inv.path(paths[0]))
	to, toErr := r.Loader.Unit(inv.path(paths[1]))
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	kept, err := r.StateManager(force).Migrate(ctx, from, to, inv.backend.bootstrap)
	switch {
	case !kept && errors.Is(err, backend.ErrDeclined):
		return stack.ErrDeclined
	case kept && err == nil:
		inv.log.Info(fmt.Sprintf("Copied the state of %s to %s. The original is still there: retire that unit without destroying it.", paths[0], paths[1]))
	}
	return err
}
