package unit

import (
	"context"

	"furrow/internal/engine"
)

// Execute is Run, with the probes, stages and targeting that templates need.
func (s *Session) Execute(ctx context.Context, args engine.Args) error {
	return s.Run(ctx, args)
}
