package preview

import (
	"context"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit"
)

// Show returns the JSON of a saved plan.
func Show(ctx context.Context, s *unit.Prepared, file string) ([]byte, error) {
	planned, err := s.Args.WithStanding(s.Env)
	if err != nil {
		return nil, err
	}
	bare := *s
	bare.Env = engine.WithoutStanding(s.Env, "show")
	stdout, err := bare.Capture(ctx, planned.Only().WithCommand("show").With("-json", file))
	if err != nil && ctx.Err() == nil && len(planned.Flags("-var", "-var-file")) > 0 {
		// OpenTofu may need variables to decrypt the plan or find modules. Not every engine takes them here.
		if again, againErr := bare.Capture(ctx, planned.Only("-var", "-var-file").WithCommand("show").With("-json", file)); againErr == nil {
			stdout, err = again, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return plan.Document(stdout)
}
