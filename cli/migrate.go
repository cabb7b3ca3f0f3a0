package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/backend"
)

// migrateState moves the state between two buckets itself, and has the engine copy it in any other case.
func (inv *invocation) migrateState(ctx context.Context, paths []string, force bool) error {
	if len(paths) != 2 {
		return fmt.Errorf("name two units, as in %s backend migrate old-unit new-unit", programName)
	}
	s := inv.servicesFor("backend")
	var (
		units [2]*config.Unit
		refs  [2]backend.Ref
		err   error
	)
	for i, path := range paths {
		if units[i], err = s.loader.Unit(inv.path(path)); err != nil {
			return err
		}
		if refs[i], err = inv.backendRef(ctx, s, units[i]); err == nil {
			err = checkWorkspaceNamed(refs[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", units[i].Dir, err)
		}
	}
	policy := inv.backendPolicy(force)
	if inv.backend.bootstrap {
		if err := s.states.Bootstrap(ctx, refs[1], policy); err != nil {
			return err
		}
	}
	if !backend.Manages(refs[0].Backend) || !backend.Manages(refs[1].Backend) || !encryptAlike(ctx, s, units[0], units[1]) {
		if err := s.runner.CopyState(ctx, units[0], units[1]); err != nil {
			return err
		}
		inv.log.Info(fmt.Sprintf("Copied the state of %s to %s. The original is still there: retire that unit without destroying it.", paths[0], paths[1]))
		return nil
	}
	if err := s.states.Migrate(ctx, refs[0], refs[1], policy); !errors.Is(err, backend.ErrDeclined) {
		return err
	}
	return exitDeclined
}

// encryptAlike reports whether one unit with a remote_state can read the bytes of the other's state.
func encryptAlike(ctx context.Context, s *services, from, to *config.Unit) bool {
	source, sourceErr := stateConfig(ctx, s, from)
	target, targetErr := stateConfig(ctx, s, to)
	return sourceErr == nil && targetErr == nil && maps.EqualFunc(source.RemoteState.Encryption, target.RemoteState.Encryption, cty.Value.RawEquals)
}
