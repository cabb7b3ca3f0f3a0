package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// runCommand takes a prepared session through render, init, hooks and the job's step.
func (s *Prepared) runCommand(ctx context.Context) error {
	command := s.Args.Command()
	if err := s.checkModule(); err != nil {
		return err
	}
	if exclude := s.Config.Exclude; exclude.Applies(command) && exclude.NoRun {
		s.Out.Log.Info("Not running " + command + ", because the unit's exclude block sets no_run")
		s.result.Skipped = true
		return nil
	}
	if s.Config.PreventDestroy && s.withStanding(s.Args).Destroys() {
		return fmt.Errorf("%s: the unit sets prevent_destroy: remove that to destroy it", s.Config.Path)
	}
	if len(s.Unknown) > 0 && s.job.Step == nil {
		return fmt.Errorf("%s: these inputs are not known yet: %s", s.Config.Path, strings.Join(slices.Sorted(maps.Keys(s.Unknown)), ", "))
	}
	if command == "init" {
		return s.renderingAgain(ctx, nil, s.explicitInit)
	}
	return s.runWithHooks(ctx, command)
}

func (s *Prepared) runWithHooks(ctx context.Context, command string) error {
	// A hook may write what a template needs, and may need an initialized directory to do so.
	hooksMayWrite := anyApplies(s.Config.Terraform.BeforeHooks, command) || s.hasHooks("init")
	if err := s.render(ctx, nil); err != nil && !hooksMayWrite {
		return err
	}
	if err := s.renderingAgain(ctx, nil, s.ready); err != nil {
		return err
	}
	user := s.hooks(command)
	var err error
	if s.hasHooks(command) {
		if user.Env, err = s.withProviderCache(ctx, s.Env); err != nil {
			return err
		}
	}
	err = user.Before(ctx)
	if err == nil && hooksMayWrite {
		err = s.takeInChanges(ctx)
	}
	if err == nil {
		err = s.step(ctx)
	}
	if err != nil || !s.result.skipAfterHooks {
		return user.After(ctx, err)
	}
	if anyApplies(s.Config.Terraform.AfterHooks, command) {
		s.Out.Log.Info("Not running the after hooks, because " + command + " left no result for them")
	}
	return nil
}

// takeInChanges sets the inputs and renders again, after hooks that may have changed any file.
func (s *Prepared) takeInChanges(ctx context.Context) error {
	s.module = nil
	if err := s.setInputs(ctx); err != nil {
		return err
	}
	return s.Render(ctx, nil)
}

func (s *Prepared) step(ctx context.Context) error {
	if s.job.Step != nil {
		return s.job.Step(ctx, s)
	}
	if slices.Contains([]string{"state", "output", "show", "graph"}, s.Args.Command()) {
		s.letOthersIn()
	}
	err := s.Execute(ctx, s.Args)
	if s.Args.Command() == "providers" && s.Args.Subcommand() == "lock" {
		err = errors.Join(err, s.copyLockFile())
	}
	if err == nil && s.Args.SavedPlan() != "" && s.planHasStubs() {
		s.Out.Log.Warn("Blocks that the saved plan deferred are still to do. Plan and apply again.")
	}
	return err
}
