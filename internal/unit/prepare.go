package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/marks"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/tfinput"
	"furrow/internal/tfmodule"
	"furrow/internal/unit/generated"
)

// prepared calls use while it holds the unit's lock, with the working directory filled and the inputs set.
func (s *Session) prepared(ctx context.Context, use func() error) (err error) {
	if err := s.takeLock(ctx); err != nil {
		return err
	}
	defer s.lock.release()
	if err := s.fill(ctx); err != nil {
		return err
	}
	s.Env = s.Env.With(extraEnv(s.Config.Terraform, s.Args.Command()))
	s.Args = s.withExtraArguments(s.Args)
	defer func() {
		if s.lock.owned() { // or else the owner needs the files, and removes them
			err = errors.Join(err, tfinput.Remove(s.Dir))
		}
	}()
	if err := s.setInputs(ctx); err != nil {
		return err
	}
	return use()
}

// fill puts the source, the unit's files and the generated files into the working directory.
func (s *Session) fill(ctx context.Context) error {
	spec, err := s.runner.sourceSpec(s.job.Unit, s.Config.Settings, s.Config.Terraform, s.job.Many, s.Env)
	if err != nil {
		return err
	}
	spec.OpenTofu = s.Engine.OpenTofu
	blocks, err := generateBlocks(s.Config)
	if err != nil {
		return err
	}
	if s.Layout, err = source.Locate(spec); err != nil {
		return err
	}
	if err := s.generatedDir().Prune(blocks); err != nil {
		return err
	}
	s.Layout, err = s.runner.services.Fetcher.Sync(ctx, spec, func(download func() error) error {
		return s.hooks("init-from-module", s.home(), s.Env).Around(ctx, download)
	})
	if err != nil {
		return err
	}
	s.Dir = s.Layout.WorkDir
	// Hooks that run only now and then may have put a signed file there for good.
	if !s.Layout.InPlace && !s.hooks("init", s.Dir, s.Env).Any() && !s.hooks("init-from-module", s.Dir, s.Env).Any() {
		if err := s.generatedDir().Sweep(blocks, s.Layout.Copied); err != nil {
			return err
		}
	}
	if err := s.generatedDir().Write(blocks); err != nil {
		return fmt.Errorf("%s: %w", s.Config.Path, err)
	}
	return nil
}

func (s *Session) generatedDir() generated.Dir {
	return generated.Dir{Path: s.Layout.WorkDir, Copy: !s.Layout.InPlace}
}

// home is the directory of the unit's configuration file, unless --config named a file outside the start directory.
func (r *Runner) home(unit *config.Unit) string {
	if unit.Path == r.settings.ConfigFile {
		return r.settings.StartDir
	}
	return unit.Dir
}

func (r *Runner) sourceSpec(unit *config.Unit, settings config.Settings, tf config.Terraform, many bool, env proc.Env) (source.Spec, error) {
	address, err := r.settings.Source.Overrides.Apply(tf.Source, many)
	return source.Spec{
		UnitDir: r.home(unit), Source: address, DownloadDir: cmp.Or(r.settings.Source.DownloadDir, settings.DownloadDir),
		Include: tf.IncludeInCopy, Exclude: tf.ExcludeFromCopy,
		Update: r.settings.Source.Update, Legacy: r.settings.Legacy, Hooked: len(tf.BeforeHooks)+len(tf.AfterHooks) > 0, Env: env,
	}, err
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

// setInputs hands the inputs to the module as it is now. It may be called again when hooks have run.
func (s *Session) setInputs(ctx context.Context) error {
	s.Env = maps.Clone(s.Env)
	for name := range s.exported {
		delete(s.Env, name)
	}
	variables, err := s.variables(ctx)
	if err != nil {
		return err
	}
	set, err := tfinput.Encode(s.Config.Inputs, variables, s.Env, s.runner.settings.Legacy)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Config.Path, err)
	}
	s.Env, s.exported, s.Inputs, s.Unknown = s.Env.With(set.Env), set.Env, set.Effective, set.Unknown
	if s.runner.settings.InputsDebug {
		declared := map[string]cty.Value{}
		for name, value := range set.Effective {
			if variables[name] != nil && value.IsWhollyKnown() {
				declared[name] = marks.Plain(value)
			}
		}
		if err := tfinput.WriteFile(filepath.Join(s.Config.Dir, "terragrunt-debug.tfvars.json"), declared); err != nil {
			return err
		}
	}
	return set.Write(s.Dir)
}

// variables are those of the module and its templates. A module that does not parse has none: the engine says why.
func (s *Session) variables(ctx context.Context) (map[string]*tfmodule.Variable, error) {
	templates, err := tfmodule.TemplateNames(s.Dir)
	if err != nil {
		return nil, err
	}
	if len(templates) == 0 {
		if module := s.loadModule(); module != nil {
			return module.Variables, nil
		}
		return nil, nil
	}
	if err := s.Identify(ctx); err != nil {
		return nil, err
	}
	if module, diags := tfmodule.Load(s.Dir, s.Engine.OpenTofu); !diags.HasErrors() {
		return module.Variables, nil
	}
	return nil, nil
}
