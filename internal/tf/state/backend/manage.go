package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/console"
	"furrow/internal/tf/state"
)

// managed is a state in a backend that furrow can also change.
type managed interface {
	object
	bootstrap(ctx context.Context, policy Policy) error
	versioned(ctx context.Context) (bool, error)
	locks() []stateLock                             // Those that the settings turn on, in the order in which the engines take them.
	create(ctx context.Context, state []byte) error // Fails if there is a state.
	remove(ctx context.Context) error
	// workspaces lists those of the unit that have a state.
	workspaces(ctx context.Context) ([]string, error)
}

// Manages reports whether Bootstrap, Delete and Migrate work on a backend.
func Manages(backend string) bool { return backend == "s3" || backend == "gcs" || backend == "azurerm" }

func (c *Client) openManaged(ctx context.Context, ref state.Location) (managed, error) {
	if err := ref.Err(); err != nil {
		return nil, err
	}
	defer c.awaitCredentials(ref)()
	switch ref = withAbsolutePaths(ref); ref.Backend {
	case "s3":
		return c.openS3(ctx, ref)
	case "gcs":
		return c.openGCS(ctx, ref)
	case "azurerm":
		return c.openAzure(ctx, ref)
	}
	return nil, useEngine("changing the " + ref.Backend + " backend")
}

// Delete removes a state from an s3, gcs or azurerm backend, and gives ErrUseEngine for any other.
// It holds the state's lock meanwhile. It refuses if another run has that, and, unless forced, if the bucket keeps no versions.
func (c *Client) Delete(ctx context.Context, ref state.Location, policy Policy) error {
	place, err := c.openManaged(ctx, ref)
	if err != nil {
		return err
	}
	c.warnOfOtherWorkspaces(ctx, place, ref)
	shown, err := c.readWhole(ctx, place)
	absent := errors.Is(err, ErrNoState) // A state that cannot be read may be deleted.
	if !absent {
		if err := checkRemovable(ctx, place, policy); err != nil {
			return err
		}
		if err := policy.ask(ctx, "Delete the state at %s? The resources in it will no longer be managed.", place); err != nil {
			return err
		}
	}
	return c.whileLocked(ctx, "furrow backend delete", []managed{place}, func() error {
		switch now, err := c.readWhole(ctx, place); {
		case err == nil && (shown == nil || !bytes.Equal(now.Raw, shown.Raw)):
			return fmt.Errorf("another run has written the state at %s meanwhile, so it was not deleted", place)
		case err != nil && shown != nil && !errors.Is(err, ErrNoState):
			return err
		}
		if absent { // Said only under the lock, which a first apply holds before it writes.
			c.log.Warn(fmt.Sprintf("Nothing to delete: there is no state at %s", place))
			return nil
		}
		if err := place.remove(ctx); err != nil {
			return fmt.Errorf("deleting the state at %s: %w", place, err)
		}
		c.log.Info(fmt.Sprintf("Deleted the state at %s", place))
		return nil
	})
}

// Workspaces lists those of a unit that have a state in s3, gcs or azurerm. It signs in as Bootstrap does, and so also
// serves where ReadState gives ErrUseEngine.
func (c *Client) Workspaces(ctx context.Context, ref state.Location) ([]string, error) {
	place, err := c.openManaged(ctx, ref)
	if err != nil {
		return nil, err
	}
	return c.listWorkspaces(ctx, place)
}

func (c *Client) listWorkspaces(ctx context.Context, place managed) ([]string, error) {
	defer console.WaitingFor(c.log, "the list of workspaces at "+place.String())()
	return place.workspaces(ctx)
}

func (c *Client) warnOfOtherWorkspaces(ctx context.Context, place managed, ref state.Location) {
	if names, err := c.listWorkspaces(ctx, place); err != nil {
		c.log.Warn(fmt.Sprintf("Acting on the workspace %s only. Others could not be listed: %v", ref.WorkspaceName(), err))
	} else if names = slices.DeleteFunc(names, func(name string) bool { return name == ref.WorkspaceName() }); len(names) > 0 {
		c.log.Warn(fmt.Sprintf("Acting on the workspace %s only. These keep their states where they are: %s. Run this again with TF_WORKSPACE set to each.",
			ref.WorkspaceName(), strings.Join(names, ", ")))
	}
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
