package unit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
)

// declaredState reads the state that a unit's remote_state names, with no download and none of its dependencies.
// The error is backend.ErrUseEngine when that is not enough.
func (r *Runner) declaredState(ctx context.Context, unit *config.Unit, many bool) ([]byte, error) {
	state, stateErr := unit.RemoteState(ctx)
	if r.settings.NoStateReads || stateErr == nil && (state == nil || state.DisableDependencyOptimization || !isComplete(state)) {
		return nil, errAskEngine
	}
	settings, settingsErr := unit.Settings(ctx)
	tf, tfErr := unit.Terraform(ctx)
	if errors.Join(stateErr, settingsErr, tfErr) != nil {
		return nil, errAskEngine // evaluating the whole unit gives the answer, or the error
	}
	env, err := r.credentials(ctx, unit, settings)
	if err != nil {
		return nil, err
	}
	if env = env.With(extraEnv(tf, "output")); redirectsState(tf, env) {
		return nil, errAskEngine
	}
	dir, err := r.workDir(unit, settings, tf, many, env)
	if err != nil {
		return nil, err
	}
	ref := newRef(state.Backend, state.Config, dir, env)
	if home := r.home(unit); initializedOtherwise(ref) || overridesBackend(state, home, source.LocalDir(tf.Source, home)) {
		return nil, errAskEngine
	}
	data, err := r.services.Backends.ReadState(ctx, ref)
	if errors.Is(err, backend.ErrNoBucket) && r.settings.Init.Bootstrap {
		if err := r.bootstrap(ctx, state, dir, env, r.services.Console.Confirm); err != nil {
			return nil, err
		}
		data, err = r.services.Backends.ReadState(ctx, ref)
	}
	// The module's own backend block, or a wrapper around the engine, may hold further settings.
	if errors.Is(err, backend.ErrNoState) && (state.Generate == nil || awaitsMove(ref)) ||
		err != nil && engine.IsWrapper(cmp.Or(r.settings.Engine, settings.TerraformBinary)) {
		return nil, errAskEngine
	}
	return data, err
}

// credentials is the environment in which the unit reaches its backend.
func (r *Runner) credentials(ctx context.Context, unit *config.Unit, settings config.Settings) (proc.Env, error) {
	env, err := r.services.Broker.Provided(ctx, unit.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	return r.services.Broker.Assume(ctx, env, cloud.Role(settings.Role))
}

// readState reads the session's state without the engine. The errors are those of backend.Client.ReadState.
func (s *Prepared) readState(ctx context.Context) ([]byte, error) {
	if s.runner.settings.NoStateReads {
		return nil, errAskEngine
	}
	ref, err := s.stateRef()
	if err != nil {
		return nil, err
	}
	if initializedOtherwise(ref) {
		return nil, errAskEngine
	}
	state, err := s.runner.services.Backends.ReadState(ctx, ref)
	if errors.Is(err, backend.ErrNoState) && awaitsMove(ref) || err != nil && engine.IsWrapper(s.Engine.Path) {
		return nil, errAskEngine
	}
	return state, err
}

// hasResources reports whether a state manages anything. One that cannot be read is taken to.
func hasResources(state []byte) bool {
	var file struct {
		Resources []struct {
			Mode      string
			Instances []json.RawMessage
		}
	}
	if err := json.Unmarshal(state, &file); err != nil {
		return true
	}
	for _, resource := range file.Resources {
		if resource.Mode != "data" && len(resource.Instances) > 0 {
			return true
		}
	}
	return false
}
