package unit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
)

// Outputs returns a unit's applied outputs. They are read once, and again after this Runner has changed the unit.
// It may need the unit's lock, so a Step must not ask for those of its own unit.
func (r *Runner) Outputs(ctx context.Context, target *config.Unit) (cty.Value, error) {
	return r.outputs.Do(target.Path, func() (cty.Value, error) {
		var outputs cty.Value
		state, err := r.inspect(ctx, target, func(s *Prepared) error {
			stdout, err := s.Capture(ctx, s.Args)
			if err == nil {
				outputs, err = engine.ParseOutputs(stdout)
			}
			return err
		})
		switch {
		case errors.Is(err, backend.ErrNoState):
			return cty.EmptyObjectVal, nil
		case err == nil && state != nil:
			outputs, err = engine.StateOutputs(state)
		}
		if err != nil {
			return cty.NilVal, fmt.Errorf("reading the outputs of %s: %w", target.Dir, err)
		}
		return outputs, nil
	})
}

// inspect gets at a unit's state in the cheapest way that is exact. If only the engine can read it, inspect calls ask in
// the unit's initialized directory, as the command "output -json", and returns no state.
func (r *Runner) inspect(ctx context.Context, target *config.Unit, ask func(*Prepared) error) (state []byte, err error) {
	if state, err = r.declaredState(ctx, target, true); !errors.Is(err, backend.ErrUseEngine) {
		return state, err
	}
	cfg, err := r.resolveForState(ctx, target)
	if err != nil {
		return nil, err
	}
	out := r.services.Console.Unit(target.Dir)
	defer out.Close()
	out.Stdout = io.Discard // what a dependency's hooks print there was meant for a program, and may hold its outputs
	job := Job{
		Unit: target, Args: engine.ParseArgs([]string{"output", "-json"}), Out: out, Many: true,
		Step: func(_ context.Context, s *Prepared) error { return ask(s) },
	}
	var readErr error
	_, err = r.attempt(ctx, job, cfg, func(s *Prepared) error {
		return s.prepared(ctx, func() error {
			if cfg.Skip && !s.hasCode() { // as in Terragrunt 0.67, where such a file only holds settings for others
				readErr = backend.ErrNoState
				return nil
			}
			if !s.hooksMayChooseState() && s.checkModule() == nil {
				if state, readErr = s.readState(ctx); !errors.Is(readErr, backend.ErrUseEngine) {
					return nil
				}
			}
			state, readErr = nil, nil
			return s.runCommand(ctx)
		})
	})
	if err != nil {
		return nil, err
	}
	return state, readErr
}

// resolveForState evaluates a unit only to reach its state. No rule of the unit may turn that read into a silent nothing.
func (r *Runner) resolveForState(ctx context.Context, target *config.Unit) (*config.Config, error) {
	resolved, err := target.Resolve(ctx, r, config.UnknownWhenEmpty)
	if err != nil {
		return nil, err
	}
	cfg := *resolved
	cfg.Exclude, cfg.Errors.Ignore = nil, nil
	if cfg.RemoteState != nil && !cfg.RemoteState.DisableDependencyOptimization { // then Terragrunt runs none of them
		skipped := func(hook config.Hook) bool {
			return !slices.Contains(hook.Commands, "init") && !slices.Contains(hook.Commands, "init-from-module")
		}
		cfg.Terraform.BeforeHooks = slices.DeleteFunc(slices.Clone(cfg.Terraform.BeforeHooks), skipped)
		cfg.Terraform.AfterHooks = slices.DeleteFunc(slices.Clone(cfg.Terraform.AfterHooks), skipped)
	}
	return &cfg, nil
}

// hooksMayChooseState reports whether reading outputs runs hooks, which may select a workspace or write the backend.
func (s *Prepared) hooksMayChooseState() bool {
	return s.hasHooks("output") || s.hasHooks("init")
}

// printOutputs answers "output -json" and "output -raw" from the state, where that gives just what the engine would.
func (s *Prepared) printOutputs(ctx context.Context) (done bool, err error) {
	if !s.isPlainOutput() {
		return false, nil
	}
	state, err := s.runner.declaredState(ctx, s.job.Unit, s.job.Many)
	if err != nil {
		return false, nil // the engine has its own words for an empty or unreadable state
	}
	text, ok := engine.PrintOutputs(state, s.Args)
	if !ok {
		return false, nil
	}
	_, err = s.Out.Stdout.Write(text)
	return true, err
}

// isPlainOutput reports whether the job is a simple form of "output" to which nothing adds an argument or a step.
func (s *Prepared) isPlainOutput() bool {
	if s.Args.Command() != "output" || !engine.CanPrintOutputs(s.Args) || s.job.Step != nil {
		return false
	}
	hasArguments := func(extra config.ExtraArguments) bool { return len(extra.Arguments) > 0 }
	return !s.Config.Exclude.Applies("output") && !s.hooksMayChooseState() &&
		s.Env["TF_CLI_ARGS"]+s.Env["TF_CLI_ARGS_output"] == "" &&
		!slices.ContainsFunc(extraFor(s.Config.Terraform, "output"), hasArguments)
}
