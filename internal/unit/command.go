package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/tfmodule"
)

// runCommand takes a prepared session through render, init, hooks and the job's step.
func (s *Session) runCommand(ctx context.Context) error {
	command := s.Args.Command()
	if err := s.checkModule(); err != nil {
		return err
	}
	if exclude := s.Config.Exclude; exclude.Applies(command) && exclude.NoRun {
		s.Out.Log.Info("Not running " + command + ", because the unit's exclude block sets no_run")
		s.result.Skipped = true
		return nil
	}
	if all, _ := s.Args.WithStanding(s.Env); s.Config.PreventDestroy && all.Destroys() {
		return fmt.Errorf("%s: the unit sets prevent_destroy: remove that to destroy it", s.Config.Path)
	}
	if len(s.Unknown) > 0 && s.job.Step == nil {
		return fmt.Errorf("%s: these inputs are not known yet: %s", s.Config.Path, strings.Join(slices.Sorted(maps.Keys(s.Unknown)), ", "))
	}
	if command == "init" {
		return s.renderingAgain(ctx, nil, s.explicitInit)
	}

	// A hook may write what a template needs, and may need an initialized directory to do so.
	around := s.hooks(command, s.Dir, s.Env)
	hooked := around.AnyBefore() || s.hooks("init", s.Dir, s.Env).Any()
	if err := s.render(ctx, nil); err != nil && !hooked {
		return err
	}
	if err := s.renderingAgain(ctx, nil, s.ready); err != nil {
		return err
	}
	if around.Any() {
		env, err := s.withProviderCache(ctx, s.Env)
		if err != nil {
			return err
		}
		around = s.hooks(command, s.Dir, env)
	}
	return around.Around(ctx, func() error {
		if hooked {
			s.module = nil
			if err := s.setInputs(ctx); err != nil {
				return err
			}
			if err := s.Render(ctx, nil); err != nil {
				return err
			}
		}
		err := s.step(ctx)
		if err == nil && s.result.withheld {
			return hooks.ErrNoResult
		}
		return err
	})
}

func (s *Session) step(ctx context.Context) error {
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
	return err
}

// Render expands the templates with the given probed values, initializes what that brought in, and applies patches.
func (s *Session) Render(ctx context.Context, probed map[string]cty.Value) error {
	if err := s.render(ctx, probed); err != nil {
		return err
	}
	return s.renderingAgain(ctx, probed, s.ready)
}

func (s *Session) render(ctx context.Context, probed map[string]cty.Value) error {
	rendered, err := s.PreRender(probed).Run(ctx)
	if err != nil {
		return err
	}
	s.Rendered = rendered
	if s.module != nil && (rendered != nil || slices.ContainsFunc(s.module.Files, s.isGone)) {
		s.module = nil
	}
	if rendered != nil {
		return s.checkModule()
	}
	return nil
}

// isGone reports whether a file was deleted, as rendered files are when their template is.
func (s *Session) isGone(file *tfmodule.File) bool { return !exists(s.Dir + "/" + file.Name) }

// PreRender is the hook that renders the session's directory.
func (s *Session) PreRender(probed map[string]cty.Value) hooks.PreRender {
	return hooks.PreRender{
		Dir: s.Dir, InPlace: s.Layout.InPlace, Engine: s.Engine, Env: s.Env, Args: s.Args,
		Inputs: s.Inputs, Secrets: secretVariables(s.Config), Probed: probed, Log: s.Out.Log, Stderr: s.Out.Stderr,
	}
}

// ready initializes the directory if it needs that, and applies patches.
func (s *Session) ready(ctx context.Context) error {
	if err := s.autoInit(ctx, false); err != nil {
		return err
	}
	return s.patch(ctx)
}

func (s *Session) patch(ctx context.Context) error {
	if s.Rendered == nil {
		return s.PreRender(nil).CheckModules()
	}
	return s.Rendered.Patch(ctx)
}
