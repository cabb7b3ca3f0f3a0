package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// managed is a state in a backend that furrow can also change.
type managed interface {
	object
	bootstrap(ctx context.Context, policy Policy) error
	versioned(ctx context.Context) (bool, error)
	locked(ctx context.Context) (bool, error)
	create(ctx context.Context, state []byte) error // Fails if there is a state.
	remove(ctx context.Context) error
}

// Manages reports whether Bootstrap, Delete and Migrate work on a backend.
func Manages(backend string) bool { return backend == "s3" || backend == "gcs" }

func (c *Client) openManaged(ctx context.Context, ref Ref) (managed, error) {
	switch ref.Backend {
	case "s3":
		return c.openS3(ctx, ref)
	case "gcs":
		return c.openGCS(ctx, ref)
	}
	return nil, useEngine("changing the " + ref.Backend + " backend")
}

// Delete removes a state from an s3 or gcs backend, and gives ErrUseEngine for any other.
// It refuses while the state is locked, and, unless forced, if the bucket keeps no versions.
func (c *Client) Delete(ctx context.Context, ref Ref, policy Policy) error {
	place, err := c.openManaged(ctx, ref)
	if err != nil {
		return err
	}
	if err := checkRemovable(ctx, place, policy); err != nil {
		return err
	}
	if err := policy.ask(ctx, "Delete the state at %s? The resources in it will no longer be managed.", place); err != nil {
		return err
	}
	if err := checkUnlocked(ctx, place); err != nil {
		return err
	}
	if err := place.remove(ctx); err != nil {
		return fmt.Errorf("deleting the state at %s: %w", place, err)
	}
	c.log.Info(fmt.Sprintf("Deleted the state at %s", place))
	return nil
}

func checkRemovable(ctx context.Context, place managed, policy Policy) error {
	if policy.Force {
		return nil
	}
	switch versioned, err := place.versioned(ctx); {
	case err != nil:
		return fmt.Errorf("checking that the bucket of %s keeps versions: %w", place, err)
	case !versioned:
		return fmt.Errorf("the bucket of %s keeps no versions, so the state could not be restored; turn versioning on, or pass --force", place)
	}
	return nil
}

func checkUnlocked(ctx context.Context, places ...managed) error {
	for _, place := range places {
		switch locked, err := place.locked(ctx); {
		case err != nil:
			return fmt.Errorf("checking the lock of %s: %w", place, err)
		case locked:
			return fmt.Errorf("the state at %s is locked; wait for the run that holds it, or use force-unlock", place)
		}
	}
	return nil
}

// Migrate moves a state, byte for byte, between s3 and gcs backends, each reached with its own credentials.
// It gives ErrUseEngine for any other backend. The source goes only once the copy has been read back,
// and another state at the destination is never replaced, so running it again after a failure is safe.
func (c *Client) Migrate(ctx context.Context, from, to Ref, policy Policy) error {
	source, err := c.openManaged(ctx, from)
	if err != nil {
		return err
	}
	target, err := c.openManaged(ctx, to)
	if err != nil {
		return err
	}
	if source.String() == target.String() {
		return fmt.Errorf("both units keep their state at %s, so there is nothing to move", source)
	}
	if _, err := source.read(ctx); errors.Is(err, ErrNoState) {
		if _, _, err := c.readWhole(ctx, target); err != nil {
			return fmt.Errorf("there is no state at %s to move", source)
		}
		c.log.Info(fmt.Sprintf("Nothing to move: there is no state at %s, and there is one at %s", source, target))
		return nil
	}
	if err := checkRemovable(ctx, source, policy); err != nil {
		return err
	}
	if err := policy.ask(ctx, "Move the state at %s to %s?", source, target); err != nil {
		return err
	}
	if err := c.copyState(ctx, source, target); err != nil {
		return err
	}
	if err := source.remove(ctx); err != nil {
		return fmt.Errorf("the state was copied to %s, but is also still at %s: %w", target, source, err)
	}
	c.log.Info(fmt.Sprintf("Moved the state at %s to %s", source, target))
	return nil
}

func (c *Client) copyState(ctx context.Context, source, target managed) error {
	if err := checkUnlocked(ctx, source, target); err != nil {
		return err
	}
	state, _, err := c.readWhole(ctx, source)
	if err != nil {
		return err
	}
	switch present, _, err := c.readWhole(ctx, target); {
	case errors.Is(err, ErrNoState):
		if err := target.create(ctx, state); err != nil {
			return fmt.Errorf("writing the state to %s: %w", target, err)
		}
	case err != nil:
		return err
	case !bytes.Equal(present, state):
		return fmt.Errorf("there is another state at %s; if it is not needed, remove it with `furrow backend delete`", target)
	}
	for _, place := range []managed{target, source} {
		if now, _, err := c.readWhole(ctx, place); err != nil {
			return err
		} else if !bytes.Equal(now, state) {
			return fmt.Errorf("the state at %s changed while it was being moved; both copies were kept", place)
		}
	}
	return checkUnlocked(ctx, source)
}
