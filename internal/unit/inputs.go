package unit

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// setInputs hands the inputs to the module as it is now. It may be called again when hooks have run.
func (s *Prepared) setInputs(ctx context.Context) error {
	s.Env = maps.Clone(s.Env)
	for name := range s.exported {
		delete(s.Env, name)
	}
	variables, err := s.variables(ctx)
	if err != nil {
		return err
	}
	set, err := workdir.EncodeInputs(s.Config.Inputs, variables, s.Env, s.runner.settings.Legacy)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Config.Path, err)
	}
	s.Env, s.exported, s.Inputs, s.Unknown = s.Env.With(set.Env), set.Env, set.Effective, set.Unknown
	if s.runner.settings.InputsDebug {
		if err := s.writeDebugInputs(variables); err != nil {
			return err
		}
	}
	return set.Write(s.Dir)
}

// writeDebugInputs saves the known inputs that the module declares, so that the engine can be run by hand.
func (s *Prepared) writeDebugInputs(variables map[string]*module.Variable) error {
	declared := map[string]cty.Value{}
	for name, val := range s.Inputs {
		if variables[name] != nil && val.IsWhollyKnown() {
			declared[name] = value.Plain(val)
		}
	}
	return workdir.WriteVarFile(filepath.Join(s.Config.Dir, "terragrunt-debug.tfvars.json"), declared)
}

// variables are those of the module and its templates. A module that does not parse has none: the engine says why.
func (s *Prepared) variables(ctx context.Context) (map[string]*module.Variable, error) {
	templates, err := module.TemplateNames(s.Dir)
	if err != nil {
		return nil, err
	}
	if len(templates) == 0 {
		if mod := s.loadModule(); mod != nil {
			return mod.Variables, nil
		}
		return nil, nil
	}
	if err := s.identify(ctx); err != nil {
		return nil, err
	}
	if mod, diags := module.Load(s.Dir, s.Engine.OpenTofu); !diags.HasErrors() {
		return mod.Variables, nil
	}
	return nil, nil
}
