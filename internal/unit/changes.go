package unit

import (
	"context"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

// mayListDestroys reports whether the plan is to be saved in case it destroys something, which a summary then names.
// A backend that plans on a server is left alone: saving a plan there fails, or leaves a run that waits to be applied.
func (w *planning) mayListDestroys() bool {
	if !w.options.Destroys {
		return false
	}
	tree, err := w.module()
	return err == nil && !plansOnServer(tree) // the engine reports a module that cannot be read
}

// plansOnServer reports whether a module's backend may have another machine make its plans.
func plansOnServer(tree *module.Tree) bool {
	backend := tree.Rendered.Backend()
	return backend != nil && module.IsHosted(backend.Type)
}

// needsListing reports whether the plan that was made has to be read: for the names of what it destroys, or to tell which
// of its changes undo drift.
func (w *planning) needsListing() bool {
	printed := w.planned.Outline
	return w.options.Destroys && (printed == nil || printed.Destroy+printed.Replace > 0 || printed.Changes && w.saved.Drifted)
}

// listChanges tells a reviewer what the plan does to each resource and why, and what has drifted.
func (w *planning) listChanges(ctx context.Context) {
	hide := w.hider(w.shown)
	inputs := sync.OnceValue(func() map[string]cty.Value { return w.inputsAwaitingChanges(ctx) })
	tracer := sync.OnceValue(func() *preview.Tracer { return w.tracer(w.shown) })
	if w.planned.Drift = preview.Drift(w.shown, hide); len(w.planned.Drift) > 0 && !w.hasUnknowns() && tracer() != nil {
		for i, change := range w.shown.Changes {
			if change.Origin == plan.FromCode && tracer().FollowsDrift(change) {
				w.shown.Changes[i].Origin = plan.FromDrift
			}
		}
	}
	w.planned.Resources = preview.Resources(w.shown, hide, func(change plan.Change) []value.Awaited {
		if len(w.mocks.upstream.PlannedUnits()) == 0 || change.Origin == plan.FromDrift || tracer() == nil {
			return nil
		}
		return tracer().Trace(change, preview.Forcing(change)).Outputs(inputs())
	})
}

// tracer is nil if the module cannot be read.
func (p *Prepared) tracer(shown *plan.Plan) *preview.Tracer {
	tree, err := p.module()
	if err != nil {
		return nil
	}
	return preview.NewTracer(tree, shown, p.lastRender().Groups)
}

// inputsAwaitingChanges returns the unit's inputs with every output unknown that a dependency's plan changes. Each
// unknown part is marked with those outputs, so this tells where they go even if their new values are known.
func (w *planning) inputsAwaitingChanges(ctx context.Context) map[string]cty.Value {
	blurred, changed := preview.WithChangesUnknown(w.options.Upstream)
	if !changed {
		return w.config.Inputs
	}
	upstream := &preview.Upstream{From: w.job.Unit, Applied: w.mocks.upstream.Applied, Planned: blurred}
	cfg, err := w.job.Unit.ResolveKnown(ctx, upstream, w.job.Mocks)
	if err != nil {
		return w.config.Inputs
	}
	return cfg.Inputs
}
