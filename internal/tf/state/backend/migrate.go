package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"furrow/internal/tf/state"
)

// Migrate moves a state, byte for byte, between s3, gcs and azurerm backends, each reached with its own credentials.
// It gives ErrUseEngine for any other backend. The source goes only once the copy has been read back,
// and a state with content at the destination is never replaced, so running it again after a failure is safe.
// It holds the locks of both states meanwhile, and refuses if another run has either.
func (c *Client) Migrate(ctx context.Context, from, to state.Location, policy Policy) error {
	source, err := c.openManaged(ctx, from)
	if err != nil {
		return err
	}
	target, err := c.openManaged(ctx, to)
	if err != nil {
		return err
	}
	if from.Address() == to.Address() {
		return fmt.Errorf("both units keep their state at %s, so there is nothing to move", source)
	}
	c.warnOfOtherWorkspaces(ctx, source, from)
	moved, err := c.readWhole(ctx, source)
	if errors.Is(err, ErrNoState) {
		if _, err := c.readWhole(ctx, target); err != nil {
			return fmt.Errorf("there is no state at %s to move", source)
		}
		c.log.Info(fmt.Sprintf("Nothing to move: there is no state at %s, and there is one at %s", source, target))
		return nil
	} else if err != nil {
		return err
	}
	if err := checkRemovable(ctx, source, policy); err != nil {
		return err
	}
	if _, err := c.readReplaceable(ctx, target, moved); err != nil { // So that no question precedes a refusal.
		return err
	}
	if err := policy.ask(ctx, "Move the state at %s to %s?", source, target); err != nil {
		return err
	}
	return c.whileLocked(ctx, "furrow backend migrate", []managed{source, target}, func() error { return c.move(ctx, source, target) })
}

// move reads both states again, as either may have changed before it was locked.
func (c *Client) move(ctx context.Context, source, target managed) error {
	moved, err := c.readWhole(ctx, source)
	if err != nil {
		return err
	}
	if err := c.copyState(ctx, moved, source, target); err != nil {
		return err
	}
	if err := source.remove(ctx); err != nil {
		return fmt.Errorf("the state was copied to %s, but is also still at %s: %w", target, source, err)
	}
	if err := c.keepTarget(context.WithoutCancel(ctx), moved, target); err != nil {
		return err
	}
	c.log.Info(fmt.Sprintf("Moved the state at %s to %s", source, target))
	return nil
}

// copyState writes the state to target and reads both places back: a backend may have no lock to keep other runs out.
func (c *Client) copyState(ctx context.Context, moved *state.File, source, target managed) error {
	present, err := c.readReplaceable(ctx, target, moved)
	switch {
	case err != nil:
		return err
	case present == nil:
		err = target.create(ctx, moved.Raw)
	case !bytes.Equal(present.Raw, moved.Raw):
		if err = target.remove(ctx); err == nil {
			err = target.create(ctx, moved.Raw)
		}
	}
	if err != nil {
		return fmt.Errorf("writing the state to %s: %w", target, err)
	}
	for _, place := range []managed{target, source} {
		if now, err := c.readWhole(ctx, place); err != nil {
			return err
		} else if !bytes.Equal(now.Raw, moved.Raw) {
			return fmt.Errorf("the state at %s changed while it was being moved; both copies were kept", place)
		}
	}
	return nil
}

// readReplaceable returns the state at target, or nil if there is none. It fails if putting moved there would lose anything.
func (c *Client) readReplaceable(ctx context.Context, target managed, moved *state.File) (*state.File, error) {
	present, err := c.readWhole(ctx, target)
	switch {
	case errors.Is(err, ErrNoState):
		return nil, nil
	case err == nil && !bytes.Equal(present.Raw, moved.Raw) && !present.IsEmpty():
		return nil, fmt.Errorf("there is another state at %s; if it is not needed, remove it with `furrow backend delete`", target)
	}
	return present, err
}

// keepTarget puts the state back if removing the source took it. One object can have two names: through an
// access point, or as a GCS bucket that the s3 backend reaches.
func (c *Client) keepTarget(ctx context.Context, moved *state.File, target managed) error {
	if _, err := c.readWhole(ctx, target); err == nil {
		return nil
	}
	if err := target.create(ctx, moved.Raw); err != nil {
		return fmt.Errorf("the source was removed, and now the state at %s cannot be read; if it is gone, restore the source's last version: %w", target, err)
	}
	return nil
}
