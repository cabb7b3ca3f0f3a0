package approval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"furrow/internal/tf/plan"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// Refusal is the failure of a unit that would do what was not approved. The same command would end the same way.
type Refusal string

// Error says what was not approved.
func (r Refusal) Error() string { return string(r) }

// planAndApply goes through the unit's stages, of which there is one unless a template reads the unit's own resources.
func (a *application) planAndApply(ctx context.Context) (unit.Result, error) {
	args, err := a.planArgs()
	if err != nil {
		return unit.Result{}, err
	}
	task := preview.Task{Job: a.job, Name: a.name, Wants: preview.Wants{JSON: true}, KeepMocks: true, KeepStage: true}
	task.Job.Args = args
	task.Then = func(ctx context.Context, s *unit.Prepared) (err error) {
		if a.declared, err = preview.Declared(s); err == nil && a.approved == nil {
			a.approved, err = a.readApproved(ctx, s)
		}
		return err
	}
	var waited []render.Deferred
	var staged []string
	for {
		planned, actual, err := a.plan(ctx, &task)
		if err != nil {
			return unit.Result{}, err
		}
		stuck := slices.Equal(staged, planned.Targets) && slices.EqualFunc(waited, planned.Deferred, func(a, b render.Deferred) bool {
			return a.Address == b.Address
		})
		if len(planned.Deferred) > 0 && (planned.File == "" || stuck) {
			planned.Close()
			return planned.Run, errors.New("applying did not make its keys known: " + preview.Describe(planned.Deferred[0]))
		}
		result, err := a.applyIfAgreed(ctx, planned, actual)
		if waited, staged = planned.Deferred, planned.Targets; err != nil || result.Ignored != "" || len(waited) == 0 {
			return result, err
		}
		task.Job.Args = withoutReplacing(task.Job.Args, func(address string) bool { return slices.Contains(staged, plan.RootBlock(address)) })
	}
}

// plan returns no parsed plan if the unit has nothing to do, or its failure is one to ignore. It drops from the task
// each -replace that an earlier try has carried out.
func (a *application) plan(ctx context.Context, task *preview.Task) (*preview.Plan, *plan.Plan, error) {
	planned, err := a.planner.Plan(ctx, *task)
	if err != nil || planned.File == "" || a.approved == nil {
		return planned, nil, err
	}
	actual, err := plan.Parse(planned.JSON)
	if err != nil {
		planned.Close()
		return nil, nil, err
	}
	done := replacedAlready(a.approved, actual)
	rest := withoutReplacing(task.Job.Args, func(address string) bool { return slices.Contains(done, address) })
	if len(rest.Values("-replace")) == len(task.Job.Args.Values("-replace")) {
		return planned, actual, nil
	}
	planned.Close()
	task.Job.Args = rest
	a.job.Out.Log.Info("Planning again without -replace for what has been replaced since the approval")
	return a.plan(ctx, task)
}

func (a *application) readApproved(ctx context.Context, s *unit.Prepared) (*plan.Plan, error) {
	var document []byte
	var err error
	switch {
	case a.record.Plan != "":
		document, err = preview.Show(ctx, s, a.set.path(a.name, planFile))
	case a.record.Preview != "":
		document, err = os.ReadFile(a.set.path(a.name, jsonFile))
	default:
		return &plan.Plan{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the approved plan: %w", err)
	}
	return plan.Parse(document)
}

// applyIfAgreed closes a plan made with real values, after applying it if the approval covers it.
func (a *application) applyIfAgreed(ctx context.Context, plan *preview.Plan, actual *plan.Plan) (unit.Result, error) {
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
		return plan.Run, Refusal("the real plan was not applied, because it differs from the approved one:" +
			bullets(v.breaches, plan) + "\nPlan again, and review that")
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
		return Refusal(problem + "Plan again, now that the dependencies are applied, and review that")
	}
	yes, err := a.job.Out.Confirm(ctx, "The approved plan could not show this deferred work:"+work+"\nApply it?")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return Refusal(problem + "There was nobody to ask. Plan again, now that the dependencies are applied, and review that")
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
