package unit

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

// This file creates, deletes and moves what the remote_state of units names, for the backend commands.

// A StateManager acts on the state of units. A question that is answered with no gives backend.ErrDeclined.
type StateManager struct {
	Runner   *Runner
	Backends *backend.Client
	Broker   *cloud.Broker
	Policy   backend.Policy
	Env      proc.Env

	// WorkDir is where the engine runs for a unit with the given terraform.source and download directory.
	WorkDir     func(unitDir, source, downloadDir string) (string, error)
	DownloadDir string // beats that of each unit
}

// UnmanagedError says that nothing was done, as furrow cannot change the unit's backend.
type UnmanagedError struct {
	Backend string // empty for a unit with no remote_state
}

func (e *UnmanagedError) Error() string {
	if e.Backend == "" {
		return "it has no remote_state"
	}
	return fmt.Sprintf("its backend is %s, and this command manages s3 and gcs", e.Backend)
}

// Bootstrap creates a unit's bucket and lock table, or returns an *UnmanagedError.
func (m StateManager) Bootstrap(ctx context.Context, u *config.Unit) error {
	ref, err := m.locateManaged(ctx, u)
	if err != nil {
		return err
	}
	return m.Backends.Bootstrap(ctx, ref, m.Policy)
}

// Delete deletes a unit's state, or returns an *UnmanagedError.
func (m StateManager) Delete(ctx context.Context, u *config.Unit) error {
	ref, err := m.locateManaged(ctx, u)
	if err != nil {
		return err
	}
	if err := checkWorkspaceNamed(ref); err != nil {
		return err
	}
	return m.Backends.Delete(ctx, ref, m.Policy)
}

func (m StateManager) locateManaged(ctx context.Context, u *config.Unit) (backend.Ref, error) {
	ref, err := m.locate(ctx, u)
	if err == nil && !backend.Manages(ref.Backend) {
		err = &UnmanagedError{ref.Backend}
	}
	return ref, err
}

// Migrate moves a state between two buckets itself. In any other case the engine copies it, and the original is kept.
// bootstrap first creates the destination's bucket.
func (m StateManager) Migrate(ctx context.Context, from, to *config.Unit, bootstrap bool) (kept bool, _ error) {
	source, err := m.locateNamed(ctx, from)
	if err != nil {
		return false, err
	}
	target, err := m.locateNamed(ctx, to)
	if err != nil {
		return false, err
	}
	if bootstrap {
		if err := m.Backends.Bootstrap(ctx, target, m.Policy); err != nil {
			return false, err
		}
	}
	if backend.Manages(source.Backend) && backend.Manages(target.Backend) && m.encryptAlike(ctx, from, to) {
		return false, m.Backends.Migrate(ctx, source, target, m.Policy)
	}
	return true, m.Runner.CopyState(ctx, from, to)
}

func (m StateManager) locateNamed(ctx context.Context, u *config.Unit) (backend.Ref, error) {
	ref, err := m.locate(ctx, u)
	if err = cmp.Or(err, checkWorkspaceNamed(ref)); err != nil {
		return ref, fmt.Errorf("%s: %w", u.Dir, err)
	}
	return ref, nil
}

// encryptAlike reports whether one unit with a remote_state can read the bytes of the other's state.
func (m StateManager) encryptAlike(ctx context.Context, from, to *config.Unit) bool {
	source, sourceErr := m.stateConfig(ctx, from)
	target, targetErr := m.stateConfig(ctx, to)
	return sourceErr == nil && targetErr == nil &&
		maps.EqualFunc(source.RemoteState.Encryption, target.RemoteState.Encryption, cty.Value.RawEquals)
}
