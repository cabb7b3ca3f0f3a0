package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state/backend"
)

// locate names a unit's state without downloading its source. It has no Backend for a unit with no remote_state.
func (m StateManager) locate(ctx context.Context, u *config.Unit) (backend.Ref, error) {
	cfg, err := m.stateConfig(ctx, u)
	if err != nil {
		return backend.Ref{}, err
	}
	env, err := m.Broker.Provided(ctx, u.Dir, m.Env)
	if err != nil {
		return backend.Ref{}, err
	}
	state := cmp.Or(cfg.RemoteState, &config.RemoteState{})
	if backend.Manages(state.Backend) {
		if env, err = m.Broker.Assume(ctx, env, cloud.Role(cfg.Role)); err != nil {
			return backend.Ref{}, err
		}
	}
	for _, extra := range cfg.Terraform.ExtraArguments {
		if slices.Contains(extra.Commands, "init") { // That is the command with which the engine meets the backend.
			env = env.With(extra.EnvVars)
		}
	}
	workDir, err := m.WorkDir(u.Dir, cfg.Terraform.Source, cmp.Or(m.DownloadDir, cfg.DownloadDir))
	ref := backend.Ref{
		Backend: state.Backend, Config: state.Config, Dir: u.Dir, Env: env,
		Workspace: module.Root{Dir: workDir, Env: env}.Workspace(),
	}
	if files.IsDir(workDir) {
		ref.Dir = workDir
	}
	return ref, err
}

// stateConfig evaluates only what locates a unit's state, unless that needs outputs, which a new stack does not have.
func (m StateManager) stateConfig(ctx context.Context, u *config.Unit) (*config.Config, error) {
	state, stateErr := u.RemoteState(ctx)
	settings, settingsErr := u.Settings(ctx)
	terraform, terraformErr := u.Terraform(ctx)
	if errors.Is(terraformErr, config.ErrNeedsOutputs) { // As a rule only its hooks or variables do.
		terraform.Source, terraformErr = u.Source(ctx)
	}
	err := cmp.Or(stateErr, settingsErr, terraformErr)
	if errors.Is(err, config.ErrNeedsOutputs) {
		return u.Resolve(ctx, m.Runner, config.MocksWhenEmpty)
	}
	return &config.Config{Settings: settings, Terraform: terraform, RemoteState: state}, err
}

// checkWorkspaceNamed keeps a choice that only a working directory remembers from deciding which state is removed.
// Terragrunt would take the default workspace, and the destination of a move has not made that choice.
func checkWorkspaceNamed(ref backend.Ref) error {
	if ref.Env["TF_WORKSPACE"] == "" && ref.Workspace != "" && ref.Workspace != "default" {
		return fmt.Errorf("the workspace %s is selected; say which state is meant with TF_WORKSPACE=%[1]s or TF_WORKSPACE=default", ref.Workspace)
	}
	return nil
}
