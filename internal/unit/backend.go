package unit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/proc"
)

// bootstrap creates the bucket and table of the unit's remote_state, if the invocation asks for that.
func (s *Session) bootstrap(ctx context.Context) error {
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

func changedBackend(err error) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && strings.Contains(exit.Stderr, "Backend configuration changed")
}

// checkBackendChange allows a switch to new backend settings unless it would leave resources behind for an empty state.
// It never copies state: settings that differ by environment would carry one environment's state into another.
func (s *Session) checkBackendChange(ctx context.Context) error {
	const remedy = "Run `furrow init -migrate-state` to move the state, or `furrow init -reconfigure` to use the new settings as they are"
	ref, err := s.stateRef()
	if err == nil {
		_, err = s.runner.services.Backends.ReadState(ctx, ref)
	}
	if errors.Is(err, backend.ErrNoState) {
		var old []byte
		if ref, err = recordedRef(s.Dir, s.Env); err == nil {
			old, err = s.runner.services.Backends.ReadState(ctx, ref)
		}
		if errors.Is(err, backend.ErrNoState) {
			return nil
		}
		if err == nil && hasResources(old) {
			return fmt.Errorf("the backend settings changed: the old state has resources, and the new one is empty. %s", remedy)
		}
	}
	if err != nil {
		return fmt.Errorf("the backend settings changed, and the states cannot be compared (%w). %s", err, remedy)
	}
	return nil
}

// recordedRef names the state for which the directory was last initialized.
func recordedRef(dir string, env proc.Env) (backend.Ref, error) {
	data, err := os.ReadFile(filepath.Join(dataDir(dir, env), "terraform.tfstate"))
	if err != nil {
		return backend.Ref{}, err
	}
	var record struct {
		Backend struct {
			Type   string
			Config map[string]ctyjson.SimpleJSONValue
		}
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return backend.Ref{}, err
	}
	settings := map[string]cty.Value{}
	for name, value := range record.Backend.Config {
		if value.Value != cty.NilVal && !value.IsNull() {
			settings[name] = value.Value
		}
	}
	return newRef(record.Backend.Type, settings, dir, env), nil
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
