package unit

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/marks"
	"furrow/internal/tfinput"
	"furrow/internal/tfmodule"
)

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
		if err := s.writeDebugInputs(variables); err != nil {
			return err
		}
	}
	return set.Write(s.Dir)
}

// writeDebugInputs saves the known inputs that the module declares, so that the engine can be run by hand.
func (s *Session) writeDebugInputs(variables map[string]*tfmodule.Variable) error {
	declared := map[string]cty.Value{}
	for name, value := range s.Inputs {
		if variables[name] != nil && value.IsWhollyKnown() {
			declared[name] = marks.Plain(value)
		}
	}
	return tfinput.WriteFile(filepath.Join(s.Config.Dir, "terragrunt-debug.tfvars.json"), declared)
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
	if err := s.identify(ctx); err != nil {
		return nil, err
	}
	if module, diags := tfmodule.Load(s.Dir, s.Engine.OpenTofu); !diags.HasErrors() {
		return module.Variables, nil
	}
	return nil, nil
}
