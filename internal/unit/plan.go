package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
	"furrow/render"
)

// PlanOptions say what a plan rests on, and what its caller needs of it. Each need may cost an engine call, and without
// any a plan is one call.
type PlanOptions struct {
	Name string // of the unit
	// Upstream has the plans of its dependencies, by preview.Key. The outputs of any other come from its state.
	Upstream map[string]*preview.Result
	// AsTerragrunt keeps a plan that the engine can apply even if it was made with mocks, and does not hold its apply to
	// the outputs that it read.
	AsTerragrunt bool

	Outputs  bool // the planned outputs, for dependents
	JSON     bool // Planned.JSON and the list of resources
	Saved    bool // Planned.Saved
	Rules    bool // Result.Findings
	Destroys bool // the list of resources, if the plan destroys or replaces one, or may undo drift
}

// Planned is a unit's plan.
type Planned struct {
	preview.Result
	JSON  []byte
	Saved approval.Saved

	made   bool    // the engine has made a plan
	place  string  // that of the unit's state, as a key of States
	sequel *sequel // set if all of the unit is deferred
}

// Plan plans a unit. Work that waits for an unknown output is no error: it is listed in the plan's Deferred.
func (r *Runner) Plan(ctx context.Context, job Job, options PlanOptions) (Result, *Planned, error) {
	result, planned, mocks, err := r.planWith(ctx, job, options)
	if options.awaitsStack(job, err) {
		job.Out.Log.Warn("A stack that this unit depends on is not applied yet, so its outputs are unknown. Apply it before this unit.")
		job.Mocks = config.UnknownWhenEmpty
		result, planned, mocks, err = r.planWith(ctx, job, options)
	}
	// A planned output can be known, as a name is, before the thing that it names exists. Within one module the engine
	// would put a read of that thing off until the apply.
	if blurred, changed := preview.WithChangesUnknown(options.Upstream); changed && errors.Is(err, engine.ErrFailedRead) && ctx.Err() == nil {
		job.Out.Log.Warn("What could not be read may not exist until the dependencies are applied. " +
			"Planning again, with the outputs that they change taken as unknown.")
		options.Upstream = blurred
		result, planned, mocks, err = r.planWith(ctx, job, options)
	}
	if err != nil {
		return result, nil, err
	}
	if planned.sequel != nil {
		job.sequel = planned.sequel
		previewed := false
		if mocks.wouldHelp(ctx, planned.Deferred) {
			previewed, err = r.previewWithMocks(ctx, job, options, planned)
		}
		if job.Outputs = mocks.upstream; !previewed && err == nil {
			err = r.endUnplanned(ctx, job, planned.Deferred)
		}
		if err != nil {
			return result, nil, err
		}
	}
	for _, d := range planned.Deferred {
		for i, awaited := range d.Awaited {
			if filepath.IsAbs(awaited.Unit) { // it has no plan in this run, and so no name
				d.Awaited[i].Unit = files.Relative(r.settings.StartDir, awaited.Unit)
			}
		}
		logged := slices.ContainsFunc(result.Deferred, func(other render.Deferred) bool { return other.Address == d.Address })
		if !logged && !strings.HasPrefix(d.Address, "output.") {
			job.Out.Log.Info("Deferred: " + preview.Describe(d))
		}
	}
	planned.Changing = planned.Outline == nil || planned.Outline.Changes || len(planned.Deferred) > 0 || options.isAfterChanges()
	if planned.States = preview.ChangingStates(options.Upstream); planned.Reach != preview.AsApplied {
		planned.States[planned.place] = options.Name
	}
	return result, planned, context.Cause(ctx)
}

// awaitsStack reports whether a plan failed for want of the outputs of a stack that has units outside the run. A filter
// selects the dependents of a stack as soon as one unit enters or leaves it, and does not select the other units.
func (o PlanOptions) awaitsStack(job Job, failure error) bool {
	empty, ok := errors.AsType[*config.NoOutputsError](failure)
	return ok && job.Many && !o.AsTerragrunt && slices.ContainsFunc(empty.Members, func(member *config.Unit) bool {
		return o.Upstream[preview.Key(job.Unit, member)] == nil
	})
}

// isAfterChanges reports whether the plan of a unit above this one changes something.
func (o PlanOptions) isAfterChanges() bool {
	for _, planned := range o.Upstream {
		if planned.Changing {
			return true
		}
	}
	return false
}

// planWith plans a unit under the job's policy for mocks.
func (r *Runner) planWith(ctx context.Context, job Job, options PlanOptions) (result Result, planned *Planned, mocks *mockSource, err error) {
	upstream := &preview.Upstream{From: job.Unit, Applied: r.outputsFor(job), Planned: options.Upstream, Decoded: &r.planned}
	job.Outputs = upstream
	mocks = &mockSource{job: job, upstream: upstream, startDir: r.settings.StartDir}
	result, err = r.run(ctx, job, false, func(ctx context.Context, p *Prepared) (result Result, err error) {
		result, planned, err = p.Plan(ctx, options, mocks)
		return result, err
	})
	if deferred, waits := deferralOf(err, upstream); waits && planned == nil {
		planned = &Planned{Result: preview.Result{Deferred: []render.Deferred{deferred}, Reach: preview.Opaque}}
		planned.Saved.Record, err = r.recordUnevaluated(ctx, job, options, planned, upstream)
		planned.sequel = &sequel{record: planned.Saved.Record}
	}
	if _, unevaluated := errors.AsType[*evaluationError](err); unevaluated && len(upstream.PlannedUnits()) > 0 && ctx.Err() == nil {
		err = fmt.Errorf("%w\nThis is with the outputs that the plan of %s leaves. --upstream=state would use the applied ones",
			err, strings.Join(upstream.PlannedUnits(), ", "))
	}
	if planned == nil { // it had nothing to do, such as a destroy of what is gone, or its failure is ignored
		planned = &Planned{Saved: approval.Saved{Record: approval.NewRecord()}}
		planned.Saved.Record.SetFlags(r.Args(ctx, job), job.Args, options.inheritedStorable())
		if result.Ignored == "" {
			planned.Outline = &plan.Outline{}
		}
	}
	planned.Name = options.Name
	return result, planned, mocks, err
}

// previewWithMocks adds to a deferred unit what it would do with its mock_outputs. None of that is a promise, so only
// the failure of an after hook, which has seen the preview, is an error.
func (r *Runner) previewWithMocks(ctx context.Context, job Job, options PlanOptions, deferred *Planned) (done bool, _ error) {
	job.Out.Log.Warn("This unit waits for outputs that are not known yet. What follows is a preview with mock_outputs.")
	job.Mocks, options.Outputs, options.Saved = config.MocksForUnknown, false, false
	_, mocked, _, err := r.planWith(ctx, job, options)
	if job.sequel.hooked = true; !mocked.made {
		if err != nil {
			job.Out.Log.Warn("The preview with mock_outputs failed, so the unit is only deferred: " + err.Error())
		}
		return false, context.Cause(ctx)
	}
	deferred.MockPreview, deferred.Mocked = true, mocked.Mocked
	deferred.Outline, deferred.Resources, deferred.JSON = mocked.Outline, mocked.Resources, mocked.JSON
	return true, err
}

// Plan plans the unit between its hooks. It returns no plan if it did not get as far as one.
func (p *Prepared) Plan(ctx context.Context, options PlanOptions, mocks *mockSource) (result Result, planned *Planned, _ error) {
	if skip, err := p.admit(false); skip || err != nil {
		return Result{Skipped: skip}, nil, err
	}
	plan := func() error {
		if err := p.job.scratch.checkWorkspace(p.root()); err != nil {
			return err
		}
		pl, err := newPlanner(p, preview.ChangingStates(options.Upstream))
		if err != nil {
			return err
		}
		pl.mocks = mocks
		w := &planning{planner: pl, options: options, out: p.namedPlanFile()}
		if err := w.run(ctx); err != nil {
			return err
		}
		if result, planned = w.result, &w.planned; !w.ran.made {
			return errUnplanned
		}
		planned.made = true
		return nil
	}
	err := p.borrowingOut(func() error { return p.withHooks(ctx, plan) })
	if errors.Is(err, errUnplanned) {
		planned.sequel, err = &sequel{record: planned.Saved.Record, hooked: true}, nil
	}
	return result, planned, err
}

// namedPlanFile is the path of the user's -out, or "".
func (p *Prepared) namedPlanFile() string { return cmp.Or(p.borrowedOut, p.outOf(p.call.Args)) }

func (p *Prepared) outOf(args engine.Args) string {
	names := args.Values("-out")
	if len(names) == 0 {
		return ""
	}
	return p.argumentPath(names[len(names)-1])
}

// planning is one unit's plan in the making.
type planning struct {
	planner
	options PlanOptions
	out     string // the user's -out, if any
	file    string // where the engine saves the plan: out, or a file in the vault; empty if nothing needs a file

	rules   rules.Set
	ran     planRun
	saved   *plan.File // nil unless the engine saved a plan
	shown   *plan.Plan // nil unless its JSON was needed
	result  Result
	planned Planned
}

func (w *planning) run(ctx context.Context) error {
	if err := w.findRules(); err != nil {
		return err
	}
	w.planned.Mocked = w.mocks.used(ctx, w.config)
	if w.options.Outputs {
		w.planned.place = w.locate(w.call).Object()
	}
	if w.mayWriteOutDirectly() {
		w.file = w.out
	} else if w.out != "" || w.options.Outputs || w.options.JSON || w.options.Saved || w.checksCollisions() || w.mayListDestroys() || !w.rules.IsEmpty() {
		dir, err := w.runner.services.Vault.Dir()
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		w.file = filepath.Join(dir, "tfplan")
	}
	err := w.plan(ctx)
	if info, statErr := os.Lstat(w.out); (err != nil || !w.ran.made) && statErr == nil && info.Mode().IsRegular() {
		err = errors.Join(err, os.Remove(w.out)) // an older plan must not pass for this one
	}
	if err == nil && w.ran.made && w.file != "" {
		err = w.read(ctx)
	}
	if err == nil {
		err = w.checkRules(ctx)
	}
	if err == nil && w.options.Outputs && !w.call.Args.Destroys() {
		err = w.readOutputs()
	}
	if err == nil && (w.options.Saved || w.out != "" && (w.saved != nil || !w.ran.made)) {
		err = w.save(ctx)
	}
	return err
}

// mayWriteOutDirectly reports whether the engine can be left to write the user's -out. That file must never hold an
// unmarked preview, even for a moment, and other units may write the same one.
func (w *planning) mayWriteOutDirectly() bool {
	r := w.lastRender()
	return w.out != "" && !w.job.observes && !w.isUnsound() && len(r.Deferred)+len(r.Probes) == 0 && (!w.job.Many || files.Within(w.call.Dir, w.out))
}

// plan probes, and plans all that is not deferred.
func (w *planning) plan(ctx context.Context) error {
	s, err := w.probe(ctx)
	if errors.Is(err, errNothingToPlan) {
		w.planned.Deferred = w.deferUnit(errNothingToPlan.Error()).deferred
		return nil
	} else if err != nil {
		return err
	}
	args, deferred, err := w.withoutDeferred(s, w.call.Args)
	// A plan in a copy may defer more, and then sees to this itself.
	if len(deferred) > 0 && deferred[0].Address != "" && (args.Command() == "" || !w.hasUnknowns()) {
		var waiting []render.Deferred
		args, waiting, err = w.withUndeclared(ctx, args)
		deferred = slices.Concat(deferred, waiting)
	}
	w.logDeferred("Deferring", deferred)
	w.result = Result{Deferred: deferred, Changes: len(deferred) > 0 && w.call.Args.Has("-detailed-exitcode")}
	if w.planned.Deferred = deferred; err != nil || args.Command() == "" {
		return err
	}
	if w.file != "" && w.file == w.out {
		w.ran, err = w.runPlan(ctx, args, forUser)
	} else if w.file != "" {
		w.ran, err = w.runPlan(ctx, args.With("-out="+w.file), forUser)
	}
	if errors.Is(err, engine.ErrCannotSavePlan) && w.out == "" && !w.options.JSON && !w.options.Saved {
		w.log().Warn("This backend cannot save a plan. Planning again without.")
		w.file = ""
	}
	if w.file == "" {
		w.ran, err = w.runPlan(ctx, args, forUser)
	}
	w.planned.Outline, w.planned.Deferred = w.ran.outline, slices.Concat(deferred, w.ran.deferred)
	if len(w.ran.deferred) > 0 && w.ran.deferred[0].Address == "" {
		w.planned.Deferred = w.ran.deferred
	}
	w.result.Changes = w.result.Changes || w.ran.changes || len(w.ran.deferred) > 0 && args.Has("-detailed-exitcode")
	return err
}

// checksCollisions reports whether the plan has to be searched for files with several writers.
func (w *planning) checksCollisions() bool {
	return !w.call.Args.Destroys() && !w.call.Args.Has("-chdir") && w.mayCollide()
}

// isPreview reports whether the engine must not apply the plan, because it is incomplete or rests on unknowns or mocks.
func (w *planning) isPreview() bool {
	return w.hasUnknowns() || len(w.planned.Deferred) > 0 || w.job.sequel != nil || len(w.planned.Mocked) > 0 && !w.options.AsTerragrunt
}

// isUnsound also holds for a plan that rests on outputs which are not applied yet, and would be wrong if those never are.
func (w *planning) isUnsound() bool { return w.isPreview() || len(w.mocks.upstream.PlannedUnits()) > 0 }

// read learns from the saved plan what is wanted. It calls "show" only where the printed text cannot tell.
func (w *planning) read(ctx context.Context) (err error) {
	options, printed := w.options, w.planned.Outline
	if w.saved, err = plan.ReadFile(w.file); errors.Is(err, fs.ErrNotExist) && !options.JSON && !options.Saved {
		return nil
	} else if err != nil {
		return err
	}
	refreshes, collides := w.call.Args.Has("-refresh-only"), w.checksCollisions()
	forSet := options.Saved && (w.isPreview() || refreshes)
	forDependents := options.Outputs && (printed == nil || w.saved.Opaque && (printed.ChangesOutputs || len(w.planned.Deferred) > 0))
	if !options.JSON && !collides && !forSet && !forDependents && !w.needsListing() && w.rules.IsEmpty() {
		return nil
	}
	if w.shown, err = w.show(ctx, w.file); err != nil {
		return err
	}
	outline := w.shown.Outline()
	outline.Changes = outline.Changes || w.shown.Drifted && refreshes
	w.planned.JSON, w.planned.Outline = w.shown.JSON, &outline
	w.listChanges(ctx)
	if collides {
		return w.reportCollisions(w.shown)
	}
	return nil
}

// readOutputs sets what the unit's dependents are planned with.
func (w *planning) readOutputs() error {
	var outputs plan.Outputs
	if w.saved != nil && !w.saved.Opaque {
		outputs = w.saved.Outputs
	} else if w.shown != nil {
		outputs = w.shown.Outputs
	}
	var variables module.Values
	tree, err := w.module()
	if err == nil && (outputs.Change() || len(w.planned.Deferred) > 0) {
		if variables, _ = module.ResolveVariables(tree.Written, w.variableSources()); !w.hasUnknowns() { // if it fails, none is known
			outputs = preview.WithoutGuessedOrder(tree, variables.Known, outputs)
		}
	}
	switch targeted := w.call.Args.IsTargeted(); {
	case len(w.planned.Deferred) > 0 && err != nil:
		return err
	case len(w.planned.Deferred) > 0:
		w.planned.Outputs, w.planned.Reach = preview.IncompleteOutputs(tree.Written, variables.Known, outputs, w.planned.Deferred, targeted)
	case w.saved == nil && w.planned.Outline != nil && w.planned.Outline.ChangesOutputs: // only the printed text tells
		w.planned.Reach = preview.Opaque
	case outputs.Change() && targeted:
		w.planned.Outputs, w.planned.Reach = outputs, preview.Targeted
	case outputs.Change():
		w.planned.Outputs, w.planned.Reach = outputs, preview.Whole
	}
	return nil
}

// save makes the plan's record, and writes the user's -out.
func (w *planning) save(ctx context.Context) (err error) {
	saved := &w.planned.Saved
	if w.job.sequel != nil { // this preview with mocks stands for the deferred unit
		saved.Record = w.job.sequel.record
	} else if !w.job.observes {
		if saved.Record, err = w.record(ctx); err != nil {
			return err
		}
	}
	if w.saved == nil {
		return nil
	}
	content, err := os.ReadFile(w.file)
	switch {
	case err != nil:
		return err
	case w.job.observes:
	case !w.isPreview():
		saved.Plan = content
	case w.shown != nil && w.saved.Opaque:
		saved.Preview, err = plan.Conceal(w.shown.JSON, preview.Secrets(w.config.Inputs))
	case w.shown != nil:
		saved.Preview = w.shown.JSON
		saved.Marked, err = saved.Record.Annotate(content, true)
	}
	if err != nil || w.out == "" {
		return err
	}
	return w.deliverPlan(w.out, content, saved.Record, w.isUnsound())
}
