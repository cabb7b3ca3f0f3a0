package unit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// A planner has the engine plan a prepared unit, also one with variables that are not known yet.
type planner struct {
	*Prepared
	// awaiting holds the values with unknown parts that set variables, with the marks that say what they await. unknown
	// holds the same, converted to the variables' types.
	awaiting, unknown map[string]cty.Value
	// known holds all variables that have a value, if the plan needs a copy of the module.
	known map[string]cty.Value
	// reads are the data sources whose results are unknown.
	reads []preview.PendingRead
	// mocks, if set, can tell that a preview with mocks would show more than a plan around the unknowns.
	mocks *mockSource
}

// purpose says who sees a plan.
type purpose int

const (
	forUser purpose = iota
	asProbe         // nobody does, and it is of no use without the probe's resource
)

// planRun is one plan of the engine.
type planRun struct {
	made    bool // false if all of it is deferred
	changes bool // the engine answered -detailed-exitcode with 2
	targets []string
	// deferred is what waits for an unknown variable. An empty address stands for the whole unit.
	deferred []render.Deferred
	outline  *plan.Outline // as printed; nil if that left any doubt
}

// newPlanner finds the variables that the engine cannot be given, and the reads of the states that are about to change.
// A type may drop every unknown part of an input, and the engine still lacks the value. An input is not among them if the
// module does not declare it, or a var file or -var overrides it.
func newPlanner(p *Prepared, changing map[string]string) (planner, error) {
	pl := planner{Prepared: p, unknown: map[string]cty.Value{}}
	tree, err := p.module()
	readsStates := err == nil && len(changing) > 0 && tree.Contains(preview.ReadsState)
	if len(p.inputs.Unknown) == 0 && !readsStates {
		return pl, nil
	} else if err != nil {
		return pl, err
	}
	values, diags := module.ResolveVariables(tree.Written, p.variableSources())
	pl.awaiting = values.Awaiting
	for _, name := range slices.Sorted(maps.Keys(values.Awaiting)) {
		diags, pl.unknown[name] = append(diags, values.Invalid[name]...), values.Known[name]
	}
	if diags.HasErrors() {
		return pl, syntax.Err(diags)
	}
	if pl.known = values.Known; readsStates {
		pl.reads = preview.PendingReads(tree, values.Known, changing)
	}
	return pl, preview.Validate(tree.Rendered, values.Known, pl.unknown)
}

// hasUnknowns reports whether the plan needs a copy of the module.
func (pl planner) hasUnknowns() bool { return len(pl.unknown)+len(pl.reads) > 0 }

// runPlan makes one plan with these arguments.
func (pl planner) runPlan(ctx context.Context, args engine.Args, why purpose) (run planRun, err error) {
	call, printed := pl.call.With(args), &plan.Listener{}
	if len(args.Values("-out")) > len(pl.call.Args.Values("-out")) && call.Env["TF_IN_AUTOMATION"] == "" {
		call.Env = call.Env.With(map[string]string{"TF_IN_AUTOMATION": "1"}) // or the engine advises applying a file that is about to go
	}
	run = planRun{made: true, targets: args.Values("-target")}
	switch {
	case pl.hasUnknowns():
		err = pl.withInit(ctx, func() (err error) {
			run, err = pl.planInCopy(ctx, call, why, printed)
			return pl.explainHidden(err)
		})
	case why == asProbe:
		_, err = pl.output(ctx, call)
	default:
		err = pl.runShown(ctx, call, printed)
	}
	if call.FoundChanges(err) && ctx.Err() == nil {
		run.changes, err = true, nil
	}
	if outline, sure := printed.Outline(); sure {
		run.outline = &outline
	}
	return run, err
}

// withUndeclared completes the targets of a plan from which only the templates' deferred blocks are left out. args
// have no command if no plan is to be made.
func (pl planner) withUndeclared(ctx context.Context, args engine.Args) (engine.Args, []render.Deferred, error) {
	tree, err := pl.module()
	if err != nil {
		return args, nil, err
	}
	current, err := pl.readPlainState(ctx)
	if err != nil {
		return args, nil, err
	}
	nothing := preview.NewDeferral(preview.Source{Tree: tree, Unrendered: pl.renderDeferred(), Hide: pl.hider(nil)}, nil, nil)
	nothing.SetState(current)
	more, waiting := nothing.Undeclared(args.Values("-target"), args.Command() == "")
	return args.WithTargets(more), waiting, nil
}

// planInCopy plans in a private copy of the module, in which the variables are unknown.
func (pl planner) planInCopy(ctx context.Context, call engine.Invocation, why purpose, printed io.Writer) (planRun, error) {
	if call.Args.Has("-chdir") {
		return pl.deferUnit("a plan with -chdir cannot take unknown inputs"), nil
	}
	root := pl.root()
	root.Dir = files.Resolve(root.Dir) // from there ".." leads where it seems to
	tree, err := root.Tree()
	if err != nil {
		return planRun{}, err
	}
	source := preview.Source{Dir: call.Dir, Tree: tree, Variables: pl.unknown, Known: pl.known, Reads: pl.reads, Hide: pl.hider(nil)}
	if why == forUser {
		source.Unrendered = pl.renderDeferred()
	}
	if !pl.layout.InPlace {
		source.WorkingCopy = workdir.CopyRoot(call.Dir)
	}
	copied, err := preview.MakeCopy(source, pl.runner.services.Vault.Parent)
	if _, noLinks := errors.AsType[*os.LinkError](err); noLinks {
		return pl.deferUnit("planning it with unknown inputs needs symbolic links, which could not be made"), nil
	} else if err != nil {
		return planRun{}, err
	}
	defer func() { _ = copied.Close() }()
	var targets []string
	if why == forUser && pl.call.Args.IsTargeted() {
		targets = call.Args.Values("-target")
	}
	waiting := preview.NewDeferral(source, pl.awaiting, targets)
	call.Dir, call.Env = copied.Dir, call.Env.With(copied.Env)
	return pl.planAround(ctx, call, why, waiting, printed)
}

// planAround plans all that does not wait. If the engine refuses some blocks for unknown keys, it runs again without
// them. Only the last run is shown.
func (pl planner) planAround(ctx context.Context, call engine.Invocation, why purpose, waiting *preview.Deferral, printed io.Writer) (planRun, error) {
	for {
		if waiting.NeedsState() {
			current, err := pl.readPlainState(ctx)
			if err != nil {
				return planRun{}, err
			}
			waiting.SetState(current)
		}
		if waiting.IsIndivisible(pl.call.Args) {
			return pl.deferUnit("its backend, its encryption or -exclude leaves no way to plan only a part"), nil
		}
		args, plannable := waiting.Narrow(call.Args)
		deferred := waiting.List()
		previews := why == forUser && pl.mocks.wouldHelp(ctx, slices.Concat(pl.renderDeferred(), deferred))
		if why == forUser && !pl.call.Args.IsTargeted() {
			more, undeclared := waiting.Undeclared(args.Values("-target"), previews)
			args, plannable, deferred = args.WithTargets(more), plannable || len(more) > 0, append(deferred, undeclared...)
		}
		switch {
		case why == asProbe && slices.ContainsFunc(call.Args.Values("-target"), func(target string) bool {
			return render.IsProbe(target) && !slices.Contains(args.Values("-target"), target)
		}):
			return planRun{}, nil
		case !plannable, previews:
			return planRun{deferred: deferred}, nil
		}
		var stdout, stderr bytes.Buffer
		streams := engine.Streams{Stdout: &stdout}
		if why == forUser {
			streams.Stdin, streams.Stderr = pl.job.Out.Stdin, &stderr
		}
		err := call.With(args).Run(ctx, streams)
		narrowed := !slices.Equal(args.Values("-target"), call.Args.Values("-target"))
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, engine.ErrNeedsStaticValue):
			return pl.deferUnit("the engine needs them before it can plan anything"), nil
		case errors.Is(err, engine.ErrMoveOutsideTarget) && waiting.HoldWholeCalls():
			continue
		case errors.Is(err, engine.ErrMoveOutsideTarget) && (narrowed || why == forUser && !pl.call.Args.IsTargeted()):
			return pl.deferUnit("a moved block keeps the engine from planning only a part"), nil
		case err != nil && waiting.HoldBlamed(engine.Diagnostics(err)):
			continue
		}
		if why == forUser {
			user, flush := pl.streams(call.With(args))
			_, _ = stdout.WriteTo(io.MultiWriter(printed, user.Stdout)) // a console's writes do not fail
			_, _ = stderr.WriteTo(user.Stderr)
			flush()
		}
		return planRun{made: true, targets: args.Values("-target"), deferred: deferred}, err
	}
}

// renderDeferred lists the templates' blocks that a plan leaves out. A destroy and a user's -target need none of them.
func (pl planner) renderDeferred() []render.Deferred {
	if args := pl.call.Args; args.Destroys() || args.IsTargeted() {
		return nil
	}
	return pl.lastRender().Deferred
}

func (pl planner) deferUnit(reason string) planRun {
	awaited := value.AwaitedBy(cty.ObjectVal(pl.awaiting))
	for _, read := range pl.reads {
		awaited = append(awaited, read.Awaited...)
	}
	return planRun{deferred: []render.Deferred{{Awaited: slices.Compact(awaited), Reason: reason}}}
}

// show decodes a plan that the call has made, or one like it.
func (p *Prepared) show(ctx context.Context, file string) (shown *plan.Plan, _ error) {
	err := p.withInit(ctx, func() (err error) {
		shown, err = plan.Show(ctx, p.call, file, p.lastRender().Groups)
		return err
	})
	return shown, p.explainHidden(err)
}
