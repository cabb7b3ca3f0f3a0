package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"furrow/internal/engine"
	"furrow/internal/stack/preview"
	"furrow/internal/tfplan"
	"furrow/internal/unit"
	"furrow/render"
)

// application is the apply of one unit's part of a set.
type application struct {
	set     Set
	planner *preview.Planner
	name    string
	job     unit.Job
	record  *record

	// What the latest plan with real values found.
	approved *tfplan.Plan
	declared *preview.Module
}

// Apply applies a unit's saved plan if all that it assumed holds. Otherwise it plans again, and applies that plan if it
// agrees with the saved one. The job is an apply or a destroy, and the unit's dependencies have been applied.
func (s Set) Apply(ctx context.Context, planner *preview.Planner, name string, job unit.Job) (unit.Result, error) {
	r, err := s.readRecord(name)
	if err != nil {
		return unit.Result{}, err
	}
	a := &application{set: s, planner: planner, name: name, job: job, record: r}
	file, _ := s.planFile(name)
	switch {
	case r == nil:
		return a.applyFile(ctx, file)
	case r.Progress == applied:
		job.Out.Log.Info("This unit's plan has been applied already")
		return unit.Result{}, nil
	}
	if err := r.checkFlags(job.Args); err != nil {
		return unit.Result{}, err
	}
	usable := r.Plan != "" && r.Progress != begun && a.assumptionsHold(ctx)
	a.note(begun)
	var result unit.Result
	if usable {
		result, err = a.applyFile(ctx, file)
	}
	if !usable || isStale(err) {
		job.Out.Log.Info("Planning again with real values, to compare that with the approved plan")
		result, err = a.planAndApply(ctx)
	}
	if err == nil && result.Ignored == "" && (a.approved == nil || !a.isEarly()) {
		a.note(applied)
	}
	return result, err
}

// isEarly reports whether a dependency has a plan in the set that is still to be applied, as under a filter or
// --queue-ignore-errors. What it will change in this unit has then not been done.
func (a *application) isEarly() bool {
	for key := range a.record.Assumed {
		if r, _ := a.set.readRecord(path.Join(a.name, path.Dir(key))); r != nil && r.Progress != applied && !r.Destroy {
			return true
		}
	}
	return false
}

// note saves time when a run is repeated. Without it, as in a read-only set, the engine finds the saved plan stale.
func (a *application) note(p progress) {
	a.record.Progress = p
	if err := a.set.writeRecord(a.name, a.record); err != nil {
		a.job.Out.Log.Debug("The progress was not recorded: " + err.Error())
	}
}

func (a *application) assumptionsHold(ctx context.Context) bool {
	upstream := &preview.Upstream{From: a.job.Unit, Applied: a.planner.Runner}
	if _, err := a.job.Unit.Resolve(ctx, upstream, a.job.Mocks); err != nil {
		return false // the next evaluation reports it
	}
	actual := map[string]string{}
	for key, outputs := range upstream.Seen() {
		if actual[key] = outputsDigest(outputs); actual[key] == "" {
			return false
		}
	}
	return maps.Equal(actual, a.record.Assumed)
}

// isStale recognizes the engine's refusal of a plan whose state or var files have changed. It has then done nothing.
func isStale(err error) bool {
	return slices.ContainsFunc(preview.Failures(err), func(f tfplan.Failure) bool {
		return slices.Contains([]string{
			"Saved plan is stale", "Saved plan does not match the given state",
			"Mismatch between input and plan variable value", "Can't change variable when applying a saved plan",
		}, f.Summary)
	})
}

// planAndApply goes through the unit's stages, of which there is one unless a template reads the unit's own resources.
func (a *application) planAndApply(ctx context.Context) (unit.Result, error) {
	args, err := a.planArgs()
	if err != nil {
		return unit.Result{}, err
	}
	task := preview.Task{Job: a.job, Name: a.name, Wants: preview.Wants{JSON: true}, KeepMocks: true, KeepStage: true}
	task.Job.Args = args
	task.Then = func(ctx context.Context, s *unit.Session) (err error) {
		if a.declared, err = preview.Declared(s); err == nil && a.approved == nil {
			a.approved, err = a.readApproved(ctx, s)
		}
		return err
	}
	var waited []render.Deferred
	var staged []string
	for {
		plan, actual, err := a.plan(ctx, &task)
		if err != nil {
			return unit.Result{}, err
		}
		stuck := slices.Equal(staged, plan.Targets) && slices.EqualFunc(waited, plan.Deferred, func(a, b render.Deferred) bool {
			return a.Address == b.Address
		})
		if len(plan.Deferred) > 0 && (plan.File == "" || stuck) {
			plan.Close()
			return plan.Run, errors.New("applying did not make its keys known: " + preview.Describe(plan.Deferred[0]))
		}
		result, err := a.applyIfAgreed(ctx, plan, actual)
		if waited, staged = plan.Deferred, plan.Targets; err != nil || result.Ignored != "" || len(waited) == 0 {
			return result, err
		}
		task.Job.Args = withoutReplacing(task.Job.Args, func(address string) bool { return slices.Contains(staged, tfplan.RootBlock(address)) })
	}
}

// plan returns no parsed plan if the unit has nothing to do, or its failure is one to ignore. It drops from the task
// each -replace that an earlier try has carried out.
func (a *application) plan(ctx context.Context, task *preview.Task) (*preview.Plan, *tfplan.Plan, error) {
	plan, err := a.planner.Plan(ctx, *task)
	if err != nil || plan.File == "" || a.approved == nil {
		return plan, nil, err
	}
	actual, err := tfplan.Parse(plan.JSON)
	if err != nil {
		plan.Close()
		return nil, nil, err
	}
	done := replacedAlready(a.approved, actual)
	rest := withoutReplacing(task.Job.Args, func(address string) bool { return slices.Contains(done, address) })
	if len(rest.Values("-replace")) == len(task.Job.Args.Values("-replace")) {
		return plan, actual, nil
	}
	plan.Close()
	task.Job.Args = rest
	a.job.Out.Log.Info("Planning again without -replace for what has been replaced since the approval")
	return a.plan(ctx, task)
}

func withoutReplacing(args engine.Args, done func(address string) bool) engine.Args {
	kept := args.Without("-replace")
	for _, address := range slices.DeleteFunc(args.Values("-replace"), done) {
		kept = kept.With("-replace=" + address)
	}
	return kept
}

// planArgs repeat the approved plan, with this run's flags for locking, colour and the like.
func (a *application) planArgs() (engine.Args, error) {
	for _, name := range a.record.Withheld {
		if !slices.ContainsFunc(a.job.Args.Values("-var"), func(given string) bool { return strings.HasPrefix(given, name+"=") }) {
			return engine.Args{}, fmt.Errorf("the plan was made with -var %s, whose value is not saved: pass it to this command too", name)
		}
	}
	args := a.job.Args.WithCommand("plan").Without("-auto-approve", "-backup", "-state-out")
	if !args.Has("-input") {
		args = args.Without("-input").With("-input=false")
	}
	return args.WithFirst(a.record.Flags...), nil
}

func (a *application) readApproved(ctx context.Context, s *unit.Session) (*tfplan.Plan, error) {
	var document []byte
	var err error
	switch {
	case a.record.Plan != "":
		document, err = preview.Show(ctx, s, a.set.path(a.name, planFile))
	case a.record.Preview != "":
		document, err = os.ReadFile(a.set.path(a.name, jsonFile))
	default:
		return &tfplan.Plan{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the approved plan: %w", err)
	}
	return tfplan.Parse(document)
}

func (a *application) applyIfAgreed(ctx context.Context, plan *preview.Plan, actual *tfplan.Plan) (unit.Result, error) {
	defer plan.Close()
	if actual == nil {
		return plan.Run, nil
	}
	// The mocks of skip_outputs, of a disabled dependency and of a merge strategy are lasting values, if apply may use them.
	if len(plan.StandIns) > 0 && !a.record.Destroy {
		_ = os.Remove(plan.File) // extra_arguments may have put it where it would last
		return plan.Run, fmt.Errorf("nothing was applied, because %s has no outputs and its mock_outputs would reach the state: "+
			"apply it first, or set skip_outputs if it is not meant to have any", plan.StandIns[0])
	}
	v := a.record.judge(a.approved, actual, a.declared)
	if len(v.breaches) > 0 {
		return plan.Run, fmt.Errorf("the real plan was not applied, because it differs from the approved one:%s\nPlan again, and review that",
			bullets(v.breaches, plan))
	}
	if len(v.destructive) > 0 {
		if err := a.ask(ctx, bullets(v.destructive, plan)); err != nil {
			return plan.Run, err
		}
	}
	a.noteCreating(v.creating, plan.Secrets())
	return a.applyFile(ctx, plan.File)
}

// noteCreating lets a later try replace what this one leaves half made.
func (a *application) noteCreating(addresses, secrets []string) {
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return preview.HideSecretKeys(address, secrets) != address })
	if len(addresses) > 0 {
		a.record.Creating = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.record.Creating, addresses))))
		a.note(begun)
	}
}

func (a *application) ask(ctx context.Context, work string) error {
	problem := "the deferred work was not applied, because nobody approved this:" + work + "\n"
	if !a.job.Out.Interactive() {
		return errors.New(problem + "Plan again, now that the dependencies are applied, and review that")
	}
	yes, err := a.job.Out.Confirm(ctx, "The approved plan could not show this deferred work:"+work+"\nApply it?")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return errors.New(problem + "There was nobody to ask. Plan again, now that the dependencies are applied, and review that")
	case !yes:
		return errors.New(problem + "The answer was no")
	}
	return nil
}

func bullets(findings []finding, plan *preview.Plan) string {
	var text strings.Builder
	secrets := plan.Secrets()
	for _, f := range findings {
		text.WriteString("\n  - " + preview.HideSecretKeys(f.address, secrets) + " " + f.text)
	}
	return text.String()
}
