package hooks

import (
	"context"
	"errors"

	"furrow/internal/tf/engine"
	"furrow/internal/unit/workdir"
)

// forCommand renders as far as the engine's command needs it. Only some commands are given -var and -var-file, so for
// the others a new render may fail, or differ from the one that was planned and applied.
func (p PreRender) forCommand(ctx context.Context, written *workdir.Ledger) (*Rendered, error) {
	args := p.Args
	command := args.Command()
	if plan := savedPlan(args); plan != "" {
		planned := p.fromSavedPlan(plan, written)
		if command == "apply" {
			p.traceOrigins(ctx, planned.Files, written)
		}
		return planned, nil
	}
	last := &Rendered{Kept: true}
	if args.Is(engine.IgnoresCode) && !written.Empty() {
		return last, nil
	}
	d, err := p.draft(ctx, written)
	_, unset := errors.AsType[unsetError](err)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && (args.Is(engine.IgnoresCode) || (args.Is(engine.Installs) || command == "test") && unset):
		p.log().Warn("Going on without a new render, which " + command + " can do. " + err.Error())
		return last, nil
	case err != nil:
		return nil, err
	case args.Is(engine.Installs) && len(d.Probes) > 0 && !written.Empty():
		return last, nil // no probe follows, so this render would hold only stubs
	}
	return d.Rendered, nil
}

// savedPlan is the file that the command applies or shows, or "".
func savedPlan(args engine.Args) string {
	if files := args.Positional(); args.Command() == "show" && len(files) == 1 {
		return files[0]
	}
	return args.SavedPlan()
}
