package stack

import (
	"cmp"
	"context"
	"os"

	"furrow/config"
	"furrow/internal/sys/console"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// Local is the Executor that runs units on this machine.
type Local struct {
	Loader  *config.Loader
	Runner  *unit.Runner
	Console *console.Console
	Saving  Saving
	Single  bool // no other unit runs
	Drift   bool // as in RunSettings
}

// Execute implements Executor.
func (l *Local) Execute(ctx context.Context, task Task) (Outcome, error) {
	u, err := l.Loader.Unit(task.Path)
	if err != nil {
		return Outcome{}, err
	}
	out := l.Console.Unit(cmp.Or(task.Home, u.Dir)) // a temporary worktree's path means nothing to the user
	defer out.Close()
	job := unit.Job{Unit: u, Args: engine.ParseArgs(task.Args), Out: out, Many: !l.Single, Home: task.Home, Shows: task.Shows}
	result, plan, err := l.execute(ctx, task, job)
	if err != nil {
		out.Log.Error(err.Error())
		return Outcome{}, err
	}
	out.Succeeded()
	outcome := OutcomeOf(result)
	outcome.Plan = plan
	return outcome, nil
}

func (l *Local) execute(ctx context.Context, task Task, job unit.Job) (result unit.Result, plan *preview.Result, err error) {
	set := approval.Set{Dir: l.Saving.Plans}
	switch command := job.Args.Command(); {
	case command == "plan":
		return l.plan(ctx, task, job)
	case AppliesSet(job.Args, l.Saving.Plans):
		var approved *approval.Approval
		if approved, err = set.Open(task.Name); err == nil {
			job.Shows = approved.Shows
			result, err = l.Runner.Apply(ctx, job, approved)
		}
	case command == "show" && l.Saving.Plans != "" && len(job.Args.Positional()) == 0:
		result, err = l.show(ctx, set, task.Name, job)
	default:
		result, err = l.Runner.Run(ctx, job)
	}
	return result, nil, err
}

func (l *Local) plan(ctx context.Context, task Task, job unit.Job) (unit.Result, *preview.Result, error) {
	if l.Drift {
		result, planned, err := l.Runner.PlanDrift(ctx, job, task.Name)
		if err != nil {
			return unit.Result{}, nil, err
		}
		return result, new(planned.Result), nil
	}
	saving := l.Saving
	result, planned, err := l.Runner.Plan(ctx, job, unit.PlanOptions{
		Name: task.Name, Upstream: task.Upstream, AsTerragrunt: saving.AsTerragrunt,
		Outputs: task.Feeds, JSON: saving.JSON != "" || saving.Resources, Saved: saving.Plans != "",
		Destroys: saving.Destroys, Rules: true,
	})
	if err != nil {
		return unit.Result{}, nil, err
	}
	return result, new(planned.Result), saving.save(planned, job.Out.Log)
}

// show prints a saved plan. Of one that was made with unknowns there is only the JSON.
func (l *Local) show(ctx context.Context, set approval.Set, name string, job unit.Job) (unit.Result, error) {
	file, isJSON, err := set.Shown(name)
	switch {
	case err != nil:
		return unit.Result{}, err
	case file != "" && !isJSON:
		job.Args = job.Args.WithPositional(file)
		return l.Runner.Run(ctx, job)
	case file == "":
		job.Out.Log.Warn("There is no plan to show: none could be made before the unit's dependencies are applied")
	case job.Args.Has("-json"):
		var document []byte
		if document, err = os.ReadFile(file); err == nil {
			_, err = job.Out.Stdout.Write(append(document, '\n'))
		}
	default:
		job.Out.Log.Warn("This unit's plan was made with unknown or mock outputs, so it is saved only as JSON: " + file)
	}
	return unit.Result{}, err
}
