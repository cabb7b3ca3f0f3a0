package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

// prepared calls use while it holds the unit's lock, with the working directory filled and the inputs set.
func (s *Prepared) prepared(ctx context.Context, use func() error) (err error) {
	if err := s.takeLock(ctx); err != nil {
		return err
	}
	defer s.lock.release()
	defer func() { err = errors.Join(err, s.Layout.Release()) }()
	if err := s.fill(ctx); err != nil {
		return err
	}
	s.Env = s.Env.With(extraEnv(s.Config.Terraform, s.Args.Command()))
	s.Args = s.withExtraArguments(s.Args)
	defer func() {
		if s.lock.owned() { // or else the owner needs the files, and removes them
			err = errors.Join(err, workdir.RemoveInputs(s.Dir))
		}
	}()
	if err := s.setInputs(ctx); err != nil {
		return err
	}
	err = use()
	return workdir.ExplainDamage(s.root(), err)
}

// fill puts the source, the unit's files and the generated files into the working directory.
func (s *Prepared) fill(ctx context.Context) error {
	spec, err := s.runner.sourceSpec(s.job.Unit, s.Config.Settings, s.Config.Terraform, s.job.Many, s.Env)
	if err != nil {
		return err
	}
	spec.OpenTofu = s.Engine.OpenTofu
	blocks, err := generateBlocks(s.Config)
	if err != nil {
		return err
	}
	if s.Layout.Layout, err = workdir.Locate(spec); err != nil {
		return err
	}
	if err := s.generatedDir().Prune(blocks); err != nil {
		return err
	}
	update, err := s.runner.syncer.Start(ctx, spec, s.Out.Log)
	if err == nil && update.NeedsSource {
		user := s.hooks("init-from-module")
		user.Dir = s.home()
		err = around(ctx, user, func() error { return update.CopySource(ctx) })
	}
	if err != nil {
		return err
	}
	if s.Layout, err = update.Finish(ctx); err != nil {
		return err
	}
	s.Dir = s.Layout.WorkDir
	// Hooks that run only now and then may have put a signed file there for good.
	if !s.Layout.InPlace && !s.hasHooks("init") && !s.hasHooks("init-from-module") {
		if err := s.generatedDir().Sweep(blocks, s.Layout.Copied); err != nil {
			return err
		}
	}
	if err := s.generatedDir().Write(blocks); err != nil {
		return fmt.Errorf("%s: %w", s.Config.Path, err)
	}
	for _, path := range s.generatedDir().Outdated(blocks) {
		s.Out.Log.Warn(path + ` no longer matches its generate block, and stays because if_exists or if_disabled is "skip". ` +
			"Delete it to get what a new checkout would.")
	}
	return nil
}

func (s *Prepared) generatedDir() workdir.Generated {
	return workdir.Generated{Path: s.Layout.WorkDir, Copy: !s.Layout.InPlace}
}

// Source returns a session whose Dir has the unit's module without generated files, for a unit that cannot be evaluated
// yet. It is only for reading. What has to be copied goes into the directory scratch, and no hook runs.
func (r *Runner) Source(ctx context.Context, job Job, scratch string) (*Prepared, error) {
	if _, err := job.Unit.Source(ctx); err != nil { // Validate would leave out one that needs outputs
		return nil, err
	}
	cfg, err := job.Unit.Validate(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.newSession(ctx, job, cfg, &Result{})
	if err != nil {
		return nil, err
	}
	spec, err := r.sourceSpec(job.Unit, cfg.Settings, cfg.Terraform, job.Many, s.Env)
	if err != nil {
		return nil, err
	}
	spec.OpenTofu = s.Engine.OpenTofu
	s.Layout, err = r.syncer.Scratch(ctx, spec, scratch, s.Out.Log)
	s.Dir = s.Layout.WorkDir
	return s, err
}

// home is the directory of the unit's configuration file, unless --config named a file outside the start directory.
func (r *Runner) home(unit *config.Unit) string {
	if unit.Path == r.settings.ConfigFile {
		return r.settings.StartDir
	}
	return unit.Dir
}

func (r *Runner) sourceSpec(unit *config.Unit, settings config.Settings, tf config.Terraform, many bool, env proc.Env) (workdir.Spec, error) {
	address, err := r.settings.Source.Overrides.Apply(tf.Source, many)
	return workdir.Spec{
		UnitDir: r.home(unit), ConfigFile: unit.Path, Source: address, Replaced: address != tf.Source,
		DownloadDir: cmp.Or(r.settings.Source.DownloadDir, settings.DownloadDir),
		Include:     tf.IncludeInCopy, Exclude: tf.ExcludeFromCopy,
		Update: r.settings.Source.Update, Legacy: r.settings.Legacy, Hooked: len(tf.BeforeHooks)+len(tf.AfterHooks) > 0, Env: env,
	}, err
}

// workDir finds the directory that holds a unit's local state and selected workspace, without filling it.
func (r *Runner) workDir(unit *config.Unit, settings config.Settings, tf config.Terraform, many bool, env proc.Env) (string, error) {
	spec, err := r.sourceSpec(unit, settings, tf, many, env)
	if err != nil {
		return "", err
	}
	layout, err := workdir.Locate(spec)
	if err != nil {
		return "", err
	}
	return layout.StateDir()
}

// generateBlocks are the unit's generate blocks, followed by that of remote_state.
func generateBlocks(cfg *config.Config) ([]config.Generate, error) {
	state := cfg.RemoteState
	if state == nil || state.Generate == nil {
		return cfg.Generate, nil
	}
	contents, err := backend.File(state.Backend, state.Config, state.Encryption)
	if err != nil {
		return nil, fmt.Errorf("%s: remote_state: %w", cfg.Path, err)
	}
	block := *state.Generate
	block.Name, block.Contents = "remote_state", string(contents)
	return append(slices.Clone(cfg.Generate), block), nil
}
