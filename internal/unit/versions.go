package unit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/hashicorp/go-version"
)

// chooseEngine picks the engine and checks the unit's version constraints.
func (s *Prepared) chooseEngine(ctx context.Context) (err error) {
	if wanted := s.Config.TerragruntVersionConstraint; wanted != "" {
		own, err := version.NewVersion(s.runner.settings.TerragruntVersion)
		if err != nil {
			return err
		}
		if err := s.checkVersion("terragrunt_version_constraint", wanted, "furrow stands for Terragrunt", own); err != nil {
			return fmt.Errorf("%w; to stand for another release, pass --compat or set TG_COMPAT", err)
		}
	}
	name := cmp.Or(s.runner.settings.Engine, s.Config.TerraformBinary)
	if filepath.Base(name) != name && name != "" && !filepath.IsAbs(name) {
		name = filepath.Join(s.Config.Dir, name)
	}
	if s.Engine, err = s.runner.engines.Locate(ctx, name, s.Config.Dir, s.Env); err != nil {
		return err
	}
	wanted := s.Config.TerraformVersionConstraint
	if wanted == "" {
		return nil
	}
	if err := s.identify(ctx); err != nil {
		return err
	}
	return s.checkVersion("terraform_version_constraint", wanted, s.Engine.Path+" is", s.Engine.Version)
}

// identify fills in the engine's version. Each engine is asked once in a run, and only if somebody needs the answer.
func (s *Prepared) identify(ctx context.Context) error {
	if s.Engine.Version != nil {
		return nil
	}
	found, err := s.runner.engines.Find(ctx, s.Engine.Path, s.Config.Dir, s.Env)
	if err == nil {
		s.Engine = found
	}
	return err
}

func (s *Prepared) checkVersion(attribute, wanted, subject string, actual *version.Version) error {
	constraint, err := version.NewConstraint(wanted)
	if err != nil {
		return fmt.Errorf("%s: %s is not a version constraint such as \">= 1.6\": %w", s.Config.Path, attribute, err)
	}
	if !constraint.Check(actual) && !constraint.Check(actual.Core()) {
		return fmt.Errorf("%s: %s is %q, but %s %s", s.Config.Path, attribute, wanted, subject, actual)
	}
	return nil
}
