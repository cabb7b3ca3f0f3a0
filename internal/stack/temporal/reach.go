package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/source"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// Checker polls at units without running anything in them. It is safe for concurrent use.
type Checker struct {
	Fetcher   *source.Fetcher
	Overrides source.Overrides
	Env       proc.Env
	// Outputs, if set, is asked where a unit's backend depends on the outputs of others.
	Outputs config.Outputs
}

// IsLocal reports whether the unit is known to keep its state in a file. A unit that cannot be evaluated is not: it
// fails in its turn, with its own error.
func (c Checker) IsLocal(ctx context.Context, u *config.Unit) bool {
	state, err := u.RemoteState(ctx)
	if err == nil && state != nil {
		return state.Backend == "local"
	}
	cfg := c.evaluate(ctx, u)
	if cfg == nil {
		return false
	}
	backend, err := c.backend(ctx, cfg)
	return err == nil && (backend == "" || backend == "local")
}

// evaluate returns nil unless all that bears on the backend is known.
func (c Checker) evaluate(ctx context.Context, u *config.Unit) *config.Config {
	_, stateErr := u.RemoteState(ctx)
	_, sourceErr := u.Source(ctx)
	cfg, err := u.Validate(ctx)
	blank := func(block config.Generate) bool { return block.Contents == "" || block.Path == "" } // or unknown
	if errors.Join(stateErr, sourceErr, err) == nil && !slices.ContainsFunc(cfg.Generate, blank) {
		return cfg
	}
	if c.Outputs != nil {
		if cfg, err := u.Resolve(ctx, c.Outputs, config.MocksWhenEmpty); err == nil {
			return cfg
		}
	}
	return nil
}

// backend polls in what would be copied or written into the working directory, the strongest first.
func (c Checker) backend(ctx context.Context, cfg *config.Config) (string, error) {
	if cfg.RemoteState != nil {
		return cfg.RemoteState.Backend, nil
	}
	for _, block := range cfg.Generate {
		if block.Disable || !module.IsConfig(block.Path, true) && !module.IsTemplate(block.Path) {
			continue
		}
		file, diags := syntax.Parse(block.Path, []byte(block.Contents))
		if diags.HasErrors() {
			return "", syntax.Err(diags)
		}
		if backend := module.BackendIn(file.Body); backend != nil {
			return backend.Type, nil
		}
	}
	if backend, err := declaredAt(cfg.Dir); err != nil || backend != "" {
		return backend, err
	}
	address, err := c.Overrides.Apply(cfg.Terraform.Source, true)
	if err != nil || address == "" {
		return "", err
	}
	dir, err := c.Fetcher.Fetch(ctx, address, cfg.Dir, c.Env)
	if err != nil {
		return "", fmt.Errorf("fetching the source: %w", err)
	}
	return declaredAt(dir)
}

func declaredAt(dir string) (string, error) {
	mod, diags := module.Load(dir, true)
	if diags.HasErrors() {
		return "", syntax.Err(diags)
	}
	if backend := mod.Backend(); backend != nil {
		return backend.Type, nil
	}
	for _, template := range mod.Templates {
		if backend := module.BackendIn(template.Body); backend != nil {
			return backend.Type, nil
		}
	}
	return "", nil
}
