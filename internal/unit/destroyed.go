package unit

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state/backend"
)

// destroyedAlready reports whether a unit that cannot be evaluated manages nothing, and lacks only the outputs of
// dependencies, as when a destroy has removed some or all of those.
func (r *Runner) destroyedAlready(ctx context.Context, job Job, cause error) bool {
	var tf config.Terraform
	if outline, err := job.Unit.Validate(ctx); err == nil {
		tf = outline.Terraform
	} else if _, missing := errors.AsType[*config.NoOutputsError](cause); !missing {
		return false
	}
	// What is read below is the state that output sees.
	const workspace = "TF_WORKSPACE"
	if job.Args.Has("-state") || extraEnv(tf, job.Args.Command())[workspace] != extraEnv(tf, "output")[workspace] {
		return false
	}
	var pulled []byte
	state, err := r.inspect(ctx, job.Unit, func(s *Prepared) (err error) {
		pulled, err = s.Capture(ctx, engine.ParseArgs([]string{"state", "pull"}))
		return err
	})
	switch {
	case err == nil && state == nil:
		return len(pulled) == 0 || !hasResources(pulled)
	case err != nil && !errors.Is(err, backend.ErrNoState):
		if _, unresolved := r.resolveForState(ctx, job.Unit); unresolved != nil {
			state, err = r.lastUsedState(ctx, job, extraEnv(tf, "output"))
		}
	}
	return errors.Is(err, backend.ErrNoState) || err == nil && !hasResources(state)
}

// lastUsedState reads the state for which the unit's working directory was last initialized. That needs no outputs,
// even if the unit's generated files or hooks do.
func (r *Runner) lastUsedState(ctx context.Context, job Job, extra map[string]string) ([]byte, error) {
	address, sourceErr := job.Unit.Source(ctx)
	settings, settingsErr := job.Unit.Settings(ctx)
	if err := errors.Join(sourceErr, settingsErr); err != nil {
		return nil, err
	}
	env, err := r.credentials(ctx, job.Unit, settings)
	if err != nil {
		return nil, err
	}
	env = env.With(extra)
	dir, err := r.workDir(job.Unit, settings, config.Terraform{Source: address}, job.Many, env)
	if err != nil {
		return nil, err
	}
	ref, err := recordedRef(dir, env)
	if errors.Is(err, fs.ErrNotExist) && hasDataDir(dir, env) {
		ref, err = newRef("local", nil, dir, env), nil
	}
	if err != nil {
		return nil, err
	}
	if !stillNames(ctx, job.Unit, ref) {
		return nil, errAskEngine
	}
	return r.services.Backends.ReadState(ctx, ref)
}

// stillNames reports whether the unit is known to name the state for which its directory was last initialized. One
// checkout may serve several environments, and that init may have been another's.
func stillNames(ctx context.Context, u *config.Unit, last backend.Ref) bool {
	state, stateErr := u.RemoteState(ctx)
	outline, err := u.Validate(ctx)
	if errors.Join(stateErr, err) != nil || redirectsState(outline.Terraform, last.Env) {
		return false
	}
	isLast := func(name string, settings map[string]cty.Value) bool {
		return name == last.Backend && !initializedOtherwise(newRef(name, settings, last.Dir, last.Env))
	}
	if state != nil {
		return isLast(state.Backend, state.Config)
	}
	for _, block := range outline.Generate {
		text, known := []byte(block.Contents), block.Contents != ""
		if !known { // then the last one shows whether it has a backend
			text, _ = os.ReadFile(files.From(last.Dir, block.Path))
		}
		file, diags := module.Parse(block.Path, text)
		if block.Disable || diags.HasErrors() {
			continue
		}
		if declared := module.BackendIn(file.Body); declared != nil {
			if settings, literal := literalSettings(declared); !known || !literal || !isLast(declared.Type, settings) {
				return false
			}
		}
	}
	return true
}
