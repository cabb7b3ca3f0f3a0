package unit

import (
	"context"

	"furrow/internal/collision"
	"furrow/internal/engine"
	"furrow/internal/tfmodule"
)

// checkCollisions looks for files that several instances would write if the engine were run with args.
// With unknown inputs the engine cannot plan here, and it is up to the Step that can.
func (s *Session) checkCollisions(ctx context.Context, args engine.Args) error {
	if len(s.Unknown) > 0 {
		return nil
	}
	return s.Collisions().Before(ctx, args)
}

// Collisions is the check for files with several writers, for the session's latest render.
func (s *Session) Collisions() collision.Check {
	check := collision.Check{
		Root: tfmodule.Root{Dir: s.Dir, Env: s.Env, OpenTofu: s.Engine.OpenTofu}, Engine: s.Engine.Path, Log: s.Out.Log,
	}
	if s.Rendered != nil {
		check.Expanded = s.Rendered.Expanded
	}
	return check
}
