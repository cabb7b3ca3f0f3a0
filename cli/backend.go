package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/creds"
	"furrow/internal/fspath"
	"furrow/internal/tfmodule"
)

func backendCommand(inv *invocation) *command {
	var force, wholeBucket bool
	shared := slices.Concat(inv.unitOptions(), inv.backend.options())
	many := slices.Concat(only(inv.queue.options(), "all", "fail-fast"), inv.filters.options())
	forced := []option{{name: "force", value: boolean(&force), usage: "Go on even if the bucket keeps no old versions"}}
	return &command{
		name: "backend", usage: "Create, move and delete remote state",
		subcommands: []*command{{
			name: "bootstrap", usage: "Create the state bucket and lock table",
			options: slices.Concat(many, shared),
			action: func(ctx context.Context, _ []string) error {
				return inv.eachBackend(ctx, func(s *services, ref backend.Ref) error {
					return s.states.Bootstrap(ctx, ref, inv.backendPolicy(false))
				})
			},
		}, {
			name: "delete", usage: "Delete a unit's state",
			options: slices.Concat(forced, []option{
				{name: "bucket", value: boolean(&wholeBucket), hidden: true, usage: "Delete the whole bucket"},
			}, many, shared),
			action: func(ctx context.Context, _ []string) error {
				if wholeBucket {
					return errors.New("--bucket is not supported: other units may keep their state in the same bucket")
				}
				return inv.eachBackend(ctx, func(s *services, ref backend.Ref) error {
					if err := checkWorkspaceNamed(ref); err != nil {
						return err
					}
					return s.states.Delete(ctx, ref, inv.backendPolicy(force))
				})
			},
		}, {
			name: "migrate", args: "FROM TO", usage: "Move the state of one unit to another",
			options: slices.Concat(forced, shared),
			action:  func(ctx context.Context, args []string) error { return inv.migrateState(ctx, args, force) },
		}},
	}
}

func (inv *invocation) backendPolicy(force bool) backend.Policy {
	return backend.Policy{Require: inv.backend.requireBootstrap, NoUpdate: inv.backend.noUpdate, Force: force, Confirm: inv.console.Confirm}
}

// checkWorkspaceNamed keeps a choice that only a working directory remembers from deciding which state is removed.
// Terragrunt would take the default workspace, and the destination of a move has not made that choice.
func checkWorkspaceNamed(ref backend.Ref) error {
	if ref.Env["TF_WORKSPACE"] == "" && ref.Workspace != "" && ref.Workspace != "default" {
		return fmt.Errorf("the workspace %s is selected; say which state is meant with TF_WORKSPACE=%[1]s or TF_WORKSPACE=default", ref.Workspace)
	}
	return nil
}

// eachBackend acts on every selected unit whose remote_state is one that furrow manages.
func (inv *invocation) eachBackend(ctx context.Context, act func(*services, backend.Ref) error) error {
	s := inv.servicesFor("backend")
	failed := false
	return inv.eachUnit(ctx, s, func(u *config.Unit) error {
		if failed && inv.queue.failFast {
			return nil
		}
		ref, err := inv.backendRef(ctx, s, u)
		switch {
		case err != nil:
		case backend.Manages(ref.Backend):
			err = act(s, ref)
		case ref.Backend == "":
			inv.log.Warn(fmt.Sprintf("Nothing done for %s: it has no remote_state", inv.shortPath(u.Dir)))
		default:
			inv.log.Warn(fmt.Sprintf("Nothing done for %s: its backend is %s, and this command manages s3 and gcs", inv.shortPath(u.Dir), ref.Backend))
		}
		if err == nil || errors.Is(err, backend.ErrDeclined) {
			return nil
		}
		failed = true
		return fmt.Errorf("%s: %w", u.Dir, err)
	})
}

// backendRef names a unit's state without downloading its source. It has no Backend for a unit with no remote_state.
func (inv *invocation) backendRef(ctx context.Context, s *services, u *config.Unit) (backend.Ref, error) {
	cfg, err := stateConfig(ctx, s, u)
	if err != nil {
		return backend.Ref{}, err
	}
	env, err := s.broker.Provided(ctx, u.Dir, inv.env)
	if err != nil {
		return backend.Ref{}, err
	}
	state := cmp.Or(cfg.RemoteState, &config.RemoteState{})
	if backend.Manages(state.Backend) {
		if env, err = s.broker.Assume(ctx, env, creds.Role(cfg.Role)); err != nil {
			return backend.Ref{}, err
		}
	}
	for _, extra := range cfg.Terraform.ExtraArguments {
		if slices.Contains(extra.Commands, "init") { // That is the command with which the engine meets the backend.
			env = env.With(extra.EnvVars)
		}
	}
	workDir, err := inv.workDir(u.Dir, cfg.Terraform.Source, cmp.Or(inv.downloadDir(), cfg.DownloadDir))
	ref := backend.Ref{
		Backend: state.Backend, Config: state.Config, Dir: u.Dir, Env: env,
		Workspace: tfmodule.Root{Dir: workDir, Env: env}.Workspace(),
	}
	if fspath.IsDir(workDir) {
		ref.Dir = workDir
	}
	return ref, err
}

// stateConfig evaluates only what locates a unit's state, unless that needs outputs, which a new stack does not have.
func stateConfig(ctx context.Context, s *services, u *config.Unit) (*config.Config, error) {
	state, stateErr := u.RemoteState(ctx)
	settings, settingsErr := u.Settings(ctx)
	terraform, terraformErr := u.Terraform(ctx)
	if errors.Is(terraformErr, config.ErrNeedsOutputs) { // As a rule only its hooks or variables do.
		terraform.Source, terraformErr = u.Source(ctx)
	}
	err := cmp.Or(stateErr, settingsErr, terraformErr)
	if errors.Is(err, config.ErrNeedsOutputs) {
		return u.Resolve(ctx, s.runner, config.MocksWhenEmpty)
	}
	return &config.Config{Settings: settings, Terraform: terraform, RemoteState: state}, err
}
