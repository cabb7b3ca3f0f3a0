package unit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"furrow/config"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

// bootstrap creates the bucket and table of the unit's remote_state, if the invocation asks for that.
func (s *Prepared) bootstrap(ctx context.Context) error {
	return s.runner.bootstrap(ctx, s.Config.RemoteState, s.Dir, s.Env, s.Out.Confirm)
}

func (r *Runner) bootstrap(
	ctx context.Context, state *config.RemoteState, dir string, env proc.Env, confirm func(context.Context, string) (bool, error),
) error {
	settings := r.settings.Init
	if state == nil || state.DisableInit || !settings.Bootstrap {
		return nil
	}
	return r.services.Backends.Bootstrap(ctx, newRef(state.Backend, state.Config, dir, env), backend.Policy{
		Require: settings.RequireBootstrap, NoUpdate: settings.NoBucketUpdate, Confirm: confirm,
	})
}

var missingBucket = regexp.MustCompile(`NoSuchBucket|bucket (doesn't|does not) exist`)

// suggestBootstrap adds a remedy to an init that failed because the bucket of the unit's remote_state is missing.
func (s *Prepared) suggestBootstrap(err error) error {
	if s.Config.RemoteState == nil || !missingBucket.MatchString(proc.Stderr(err)) {
		return err
	}
	return fmt.Errorf("%w\nThe state's bucket does not exist: check its name, or create it with `furrow backend bootstrap` or --backend-bootstrap", err)
}

// changedBackend reports whether init failed because the backend's settings differ from the saved ones.
func changedBackend(err error) bool {
	return strings.Contains(proc.Stderr(err), "Backend configuration changed")
}

// checkBackendChange allows a switch to new backend settings unless it would leave resources behind for an empty state.
// It never copies state: settings that differ by environment would carry one environment's state into another.
func (s *Prepared) checkBackendChange(ctx context.Context) error {
	const remedy = "Run `furrow init -migrate-state` to move the state, or `furrow init -reconfigure` to use the new settings as they are"
	switch abandons, err := s.wouldAbandonResources(ctx); {
	case err != nil:
		return fmt.Errorf("the backend settings changed, and the states cannot be compared (%w). %s", err, remedy)
	case abandons:
		return fmt.Errorf("the backend settings changed: the old state has resources, and the new one is empty. %s", remedy)
	}
	return nil
}

func (s *Prepared) wouldAbandonResources(ctx context.Context) (bool, error) {
	backends := s.runner.services.Backends
	next, err := s.stateRef()
	if err != nil {
		return false, err
	}
	if _, err := backends.ReadState(ctx, next); !errors.Is(err, backend.ErrNoState) {
		return false, err
	}
	last, err := recordedRef(s.Dir, s.Env)
	if err != nil {
		return false, err
	}
	state, err := backends.ReadState(ctx, last)
	if errors.Is(err, backend.ErrNoState) {
		return false, nil
	}
	return err == nil && hasResources(state), err
}
