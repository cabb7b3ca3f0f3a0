package stack

import (
	"context"
	"os"

	"furrow/config"
	"furrow/internal/console"
	"furrow/internal/engine"
	"furrow/internal/stack/approval"
	"furrow/internal/stack/preview"
	"furrow/internal/unit"
)

// Saving says what becomes of plans.
type Saving struct {
	Plans string `json:"plans,omitempty"` // the folder to which plan saves, and from which apply, destroy and show read
	JSON  string `json:"json,omitempty"`  // a folder for the JSON of plans
	// AsTerragrunt saves the engine's plans alone, even those made with mocks, and nothing to check them against.
	AsTerragrunt bool `json:"as_terragrunt,omitempty"`
	// Resources has each plan list the instances that it changes.
	Resources bool `json:"resources,omitempty"`
}

// Clear removes what earlier plans of some units saved.
func (s Saving) Clear(units []string) error {
	for _, name := range units {
		if s.Plans != "" {
			if err := (approval.Set{Dir: s.Plans}).Clear(name); err != nil {
				return err
			}
		}
		if s.JSON != "" {
			if err := (approval.Set{Dir: s.JSON}).ClearJSON(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Local is the Executor that runs units on this machine.
type Local struct {
	Loader  *config.Loader
	Planner *preview.Planner
	Console *console.Console
	Saving  Saving
}

// Execute implements Executor.
func (l *Local) Execute(ctx context.Context, task Task) (Outcome, error) {
	u, err := l.Loader.Unit(task.Path)
	if err != nil {
		return Outcome{}, err
	}
	out := l.Console.Unit(u.Dir)
	defer out.Close()
	job := unit.Job{Unit: u, Args: engine.ParseArgs(task.Args), Out: out, Many: true}
	result, plan, err := l.execute(ctx, task, job)
	if err != nil {
		out.Log.Error(err.Error())
		return Outcome{}, err
	}
	outcome := OutcomeOf(result)
	outcome.Plan = plan
	return outcome, nil
}

// OutcomeOf keeps of a unit's result what a report needs.
func OutcomeOf(result unit.Result) Outcome {
	return Outcome{Changes: result.Changes, Skipped: result.Skipped, Retried: result.Retried, Ignored: result.Ignored}
}

func (l *Local) execute(ctx context.Context, task Task, job unit.Job) (result unit.Result, plan *preview.Result, err error) {
	set := approval.Set{Dir: l.Saving.Plans}
	switch command := job.Args.Command(); {
	case command == "plan":
		return l.plan(ctx, task, job)
	case AppliesSet(job.Args, l.Saving.Plans):
		result, err = set.Apply(ctx, l.Planner, task.Name, job)
	case command == "show" && l.Saving.Plans != "" && len(job.Args.Positional()) == 0:
		result, err = l.show(ctx, set, task.Name, job)
	default:
		result, err = l.Planner.Runner.Run(ctx, job)
	}
	return result, nil, err
}

// AppliesSet reports whether a command applies the plans that are saved in dir.
func AppliesSet(args engine.Args, dir string) bool {
	return dir != "" && (args.Command() == "apply" || args.Command() == "destroy") && args.SavedPlan() == ""
}

func (l *Local) plan(ctx context.Context, task Task, job unit.Job) (unit.Result, *preview.Result, error) {
	saving := l.Saving
	plan, err := l.Planner.Plan(ctx, preview.Task{
		Job: job, Name: task.Name, Upstream: task.Upstream, KeepMocks: saving.AsTerragrunt,
		Wants: preview.Wants{Outputs: task.Feeds, JSON: saving.JSON != "" || saving.Resources, Saved: saving.Plans != ""},
	})
	if err != nil {
		return unit.Result{}, nil, err
	}
	defer plan.Close()
	switch set := (approval.Set{Dir: saving.Plans}); {
	case saving.Plans == "":
	case saving.AsTerragrunt && plan.File != "":
		if len(plan.Mocked) > 0 {
			job.Out.Log.Warn("The saved plan holds mock_outputs, and applying it would apply them. Without --upstream=state it would not.")
		}
		err = set.SavePlan(plan)
	default:
		err = set.Save(plan, job.Args)
	}
	// In one folder for both, the JSON of a preview is part of the set already.
	if err == nil && saving.JSON != "" && plan.JSON != nil && (saving.JSON != saving.Plans || plan.File != "" || plan.MockPreview) {
		err = approval.Set{Dir: saving.JSON}.SaveJSON(task.Name, plan.JSON)
	}
	return plan.Run, new(plan.Result), err
}

// show prints a saved plan. Of one that was made with unknowns there is only the JSON.
func (l *Local) show(ctx context.Context, set approval.Set, name string, job unit.Job) (unit.Result, error) {
	file, isJSON, err := set.Shown(name)
	switch {
	case err != nil:
		return unit.Result{}, err
	case file != "" && !isJSON:
		job.Args = job.Args.WithPositional(file)
		return l.Planner.Runner.Run(ctx, job)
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
