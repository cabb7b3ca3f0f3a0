package unit

import (
	"context"
	"errors"
	"io"

	"github.com/google/uuid"

	"furrow/internal/sys/console"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
)

// This file spares the engine an approved plan that would change nothing, not even the state. Most units of a large run
// have such a plan. In any doubt the engine gets the plan, and does or refuses what it always would.

// needsNoInit reports whether the approved plan changes nothing, in a directory that was never initialized and that no
// hook, rule or template needs to be.
func (g *gate) needsNoInit(ctx context.Context) (bool, error) {
	if !g.asIs || !g.rules.IsEmpty() || g.hasHooks(g.job.Args.Command()) || g.hasHooks("init") || g.awaitsRender() || state.LastUsed(g.applying).Backend != "" {
		return false, nil
	}
	return g.changesNothing(ctx, g.approval.File)
}

// changesNothing compares a plan with the state, under the lock that the engine would take.
func (g *gate) changesNothing(ctx context.Context, saved *plan.File) (bool, error) {
	if saved == g.idle {
		return true, nil
	}
	args := g.applying.Args.Without(engine.ScopeFlags()...).Without(engine.VariableFlags()...).
		Without("-auto-approve", "-input", "-no-color", "-compact-warnings", "-parallelism", "-lock", "-lock-timeout")
	if !saved.Idle || g.approval.Foreign || len(args.FlagList()) > 0 {
		return false, nil
	}
	l := g.locate(g.applying)
	if g.runner.settings.NoStateReads || engine.IsWrapper(g.call.Engine.Path) || g.runner.checkReach(l) != nil {
		return false, nil
	}
	store, err := g.runner.services.Backends.OpenStore(ctx, l)
	unlock := func() error { return nil }
	if err == nil && !g.applying.Args.TurnsOff("-lock") {
		unlock, err = store.Lock(ctx, "OperationTypeApply", uuid.NewString())
	}
	if err != nil {
		return false, context.Cause(ctx)
	}
	stored, readErr := store.Read(ctx)
	if err := errors.Join(unlock(), context.Cause(ctx)); err != nil || readErr != nil || !saved.Leaves(stored) {
		return false, err
	}
	g.idle = saved
	return true, nil
}

// reportNoChange prints the engine's last line, for whatever reads that.
func (g *gate) reportNoChange() {
	g.log().Info("The plan changes nothing, so the engine is not started")
	stdout, stderr := g.job.Out.Engine(g.call.Engine.Path, []string{"apply"}, console.Output{Weigh: plan.Weigher()})
	_, _ = io.WriteString(stdout, "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.\n") // a console's writes do not fail
	_, _ = stdout.Close(), stderr.Close()
}
