package unit

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/marks"
	"furrow/internal/refgraph"
	"furrow/internal/tfmodule"
)

// checkKnownForInit refuses an init that reads an unknown input. The engine is not given those, so it would take the
// variable's default, and tie the directory to a backend that is not the unit's.
func (s *Session) checkKnownForInit() error {
	if len(s.Unknown) == 0 || s.loadModule() == nil {
		return nil
	}
	blocks := slices.Concat(s.module.Blocks, s.module.Overrides)
	graph := refgraph.New(blocks)
	for _, block := range blocks {
		what, reads := readByInit(block)
		for _, address := range graph.Needs(refgraph.Subjects(reads)...) {
			name, isVariable := strings.CutPrefix(address, "var.")
			if input, unknown := s.Unknown[name]; isVariable && unknown {
				return &config.UnknownError{What: what, Range: block.DefRange, Awaited: marks.AwaitedBy(input)}
			}
		}
	}
	return nil
}

func readByInit(block *hcl.Block) (what string, reads []hcl.Traversal) {
	switch block.Type {
	case "terraform":
		return "a setting of its backend or encryption", refgraph.References(block.Body)
	case "module":
		for _, name := range []string{"source", "version"} {
			if attr := tfmodule.Attribute(block.Body, name); attr != nil {
				reads = append(reads, attr.Expr.Variables()...)
			}
		}
	}
	return "the source of " + refgraph.Address(block), reads
}

// Source returns a session whose Dir has the unit's module without generated files, for a unit that cannot be evaluated
// yet. It is only for reading. What has to be copied goes into the directory scratch, and no hook runs.
func (r *Runner) Source(ctx context.Context, job Job, scratch string) (*Session, error) {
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
	spec.DownloadDir, spec.OpenTofu = scratch, s.Engine.OpenTofu
	s.Layout, err = r.services.Fetcher.Sync(ctx, spec, func(download func() error) error { return download() })
	s.Dir = s.Layout.WorkDir
	return s, err
}
