package unit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/cloud"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
)

// bootstrap creates the bucket and table of a remote_state, if the invocation asks for that.
func (r *Runner) bootstrap(ctx context.Context, remote *config.RemoteState, call engine.Invocation, confirm func(context.Context, string) (bool, error)) error {
	settings := r.settings.Init
	if remote == nil || remote.DisableInit || !settings.Bootstrap {
		return nil
	}
	if r.settings.Legacy && remote.Backend == "azurerm" { // Terragrunt 0.67 bootstraps unasked, and never Azure
		return nil
	}
	return r.services.Backends.Bootstrap(ctx, state.Location{Backend: remote.Backend, Config: remote.Config, Dir: call.Dir, Env: call.Env},
		backend.Policy{Require: settings.RequireBootstrap, NoUpdate: settings.NoBucketUpdate, Confirm: confirm})
}

// A StateManager creates, deletes and moves what the remote_state of units names, for the backend commands. A question
// that is answered with no gives backend.ErrDeclined.
type StateManager struct {
	Runner *Runner
	Policy backend.Policy
	Many   bool // as in Job
}

// UnmanagedError says that nothing was done, as furrow cannot change the unit's backend.
type UnmanagedError struct {
	Backend string // empty for a unit with no remote_state
}

func (e *UnmanagedError) Error() string {
	if e.Backend == "" {
		return "it has no remote_state"
	}
	return fmt.Sprintf("its backend is %s, and this command manages s3, gcs and azurerm", e.Backend)
}

// managedState is a unit's remote_state, with the credentials that its init has.
type managedState struct {
	*unprepared
	declared state.Location // with the settings that only bootstrap reads
}

func (m StateManager) read(ctx context.Context, u *config.Unit) (s managedState, err error) {
	job := Job{Unit: u, Args: engine.ParseArgs([]string{"apply"}), Many: m.Many, Outputs: m.Runner}
	if s.unprepared, err = m.Runner.readDeclared(ctx, job); errors.Is(err, config.ErrNeedsOutputs) {
		var cfg *config.Config
		if cfg, err = m.Runner.resolve(ctx, job); err == nil {
			s.unprepared, err = m.Runner.newUnprepared(ctx, job, cfg)
		}
	}
	if err != nil {
		return s, err
	}
	remote := cmp.Or(s.config.RemoteState, &config.RemoteState{})
	s.declared = state.Location{Backend: remote.Backend, Config: remote.Config, Dir: s.call.Dir, Env: s.init.Env}
	if !backend.Manages(remote.Backend) {
		return s, &UnmanagedError{remote.Backend}
	}
	s.declared.Env, err = m.Runner.services.Broker.Assume(ctx, s.init.Env, cloud.Role(s.config.Role))
	return s, err
}

// readAnyBackend is StateManager.read for a caller that can do with a backend which furrow does not manage.
func (r *Runner) readAnyBackend(ctx context.Context, u *config.Unit) (managedState, error) {
	s, err := StateManager{Runner: r, Many: true}.read(ctx, u)
	if _, unmanaged := errors.AsType[*UnmanagedError](err); unmanaged {
		err = nil
	}
	return s, err
}

// locate returns the state that the unit's runs use. It refuses if there is any doubt which that is. left is the
// address of a state that is being moved to the unit, which its working directory may still know from before a renaming.
func (s managedState) locate(ctx context.Context, left string) (state.Location, error) {
	find := func(job Job) state.Location {
		l := s.runner.Locate(ctx, job)
		if left != "" && l.Former == left {
			l.Why = ""
		}
		return l
	}
	l := find(s.job)
	if l.Kind() == state.Unknown {
		return l, fmt.Errorf("%w; run `furrow init` in the unit, or delete its .terragrunt-cache if that holds no state", l.Err())
	}
	for _, command := range []string{"plan", "destroy"} {
		other := s.job
		other.Args = engine.ParseArgs([]string{command})
		if elsewhere := find(other); elsewhere.Address() != l.Address() && command == "plan" ||
			elsewhere.Env["TF_WORKSPACE"] != "" && elsewhere.Address() != l.Address() {
			return l, fmt.Errorf("the unit's extra_arguments give apply and %s different states, so it is not clear which is meant", command)
		}
	}
	if tf, err := s.job.Unit.Terraform(ctx); err == nil && l.Env["TF_WORKSPACE"] == "" && maySelectWorkspace(s.job.Unit, tf, "init", "apply") {
		return l, errors.New("a hook may select the unit's workspace; say which state is meant with TF_WORKSPACE=NAME or TF_WORKSPACE=default")
	}
	// Terragrunt would take the default workspace, and the destination of a move has not made that choice.
	if l.Env["TF_WORKSPACE"] == "" && l.WorkspaceName() != state.DefaultWorkspace {
		return l, fmt.Errorf("the workspace %s is selected; say which state is meant with TF_WORKSPACE=%[1]s or TF_WORKSPACE=default", l.Workspace)
	}
	if s.declared.Env != nil {
		l.Env = s.declared.Env
	}
	return l, nil
}

// Bootstrap creates a unit's bucket and lock table, or returns an *UnmanagedError.
func (m StateManager) Bootstrap(ctx context.Context, u *config.Unit) error {
	s, err := m.read(ctx, u)
	if err != nil {
		return err
	}
	return m.Runner.services.Backends.Bootstrap(ctx, s.declared, m.Policy)
}

// Delete deletes a unit's state, or returns an *UnmanagedError.
func (m StateManager) Delete(ctx context.Context, u *config.Unit) error {
	s, err := m.read(ctx, u)
	if err != nil {
		return err
	}
	l, err := s.locate(ctx, "")
	if err != nil {
		return err
	}
	return m.Runner.services.Backends.Delete(ctx, l, m.Policy)
}

// Migrate moves a state between two buckets itself. In any other case the engine copies it, and the original is kept.
// bootstrap first creates the destination's bucket.
func (m StateManager) Migrate(ctx context.Context, from, to *config.Unit, bootstrap bool) (kept bool, _ error) {
	var ends [2]managedState
	var places [2]state.Location
	left := ""
	for i, u := range []*config.Unit{from, to} {
		var err error
		ends[i], err = m.read(ctx, u)
		if _, unmanaged := errors.AsType[*UnmanagedError](err); unmanaged || err == nil {
			places[i], err = ends[i].locate(ctx, left)
			if kept = kept || unmanaged; unmanaged && places[i].Kind() == state.Unknown {
				err = nil // the engine finds it
			}
			left = places[i].Address()
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", u.Dir, err)
		}
	}
	backends := m.Runner.services.Backends
	if bootstrap {
		if err := backends.Bootstrap(ctx, ends[1].declared, m.Policy); err != nil {
			return false, err
		}
	}
	if !kept && maps.EqualFunc(ends[0].config.RemoteState.Encryption, ends[1].config.RemoteState.Encryption, cty.Value.RawEquals) {
		if err := backends.Migrate(ctx, places[0], places[1], m.Policy); !errors.Is(err, backend.ErrUseEngine) {
			return false, err
		}
	}
	return true, m.Runner.copyState(ctx, from, to)
}

// copyState has the engine pull the state of one unit and push it to another, whatever their backends. The state passes
// through no file. It refuses a destination that manages resources.
func (r *Runner) copyState(ctx context.Context, from, to *config.Unit) error {
	var pulled *state.File
	err := r.withPulledState(ctx, from, func(_ *Prepared, file *state.File) error {
		if pulled = file; file.IsEmpty() {
			return fmt.Errorf("%s has no state to copy", from.Dir)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.withPulledState(ctx, to, func(p *Prepared, present *state.File) error {
		if present.HasResources() {
			return fmt.Errorf("the state of %s already has resources, which the copy would replace", to.Dir)
		}
		return p.call.Own("state", "push", "-").Run(ctx, engine.Streams{Stdin: bytes.NewReader(pulled.Raw)})
	})
}

// withPulledState calls use in a unit's initialized directory, in the workspace that its applies use.
func (r *Runner) withPulledState(ctx context.Context, u *config.Unit, use func(*Prepared, *state.File) error) error {
	job := Job{Unit: u, Args: engine.ParseArgs([]string{"state", "pull"}), Out: r.services.Console.Unit(u.Dir), Many: true}
	defer job.Out.Close()
	return r.onState(ctx, job, func(p *Prepared) error {
		if workspace := extraEnv(p.config.Terraform, "apply")["TF_WORKSPACE"]; workspace != "" {
			p.call.Env = p.call.Env.With(map[string]string{"TF_WORKSPACE": workspace})
		}
		if err := p.checkModule(); err != nil {
			return err
		}
		return p.withHooks(ctx, func() error {
			file, err := stateReader{}.decode(p.output(ctx, p.call.Own("state", "pull")))
			if err != nil {
				return err
			}
			return use(p, file)
		})
	})
}
