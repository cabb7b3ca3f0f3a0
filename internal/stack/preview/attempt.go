package preview

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/atomicfile"
	"furrow/internal/engine"
	"furrow/internal/proc"
	"furrow/internal/tfplan"
	"furrow/internal/unit"
	"furrow/render"
)

// attempt is one run of a unit's plan, under one policy for mocks.
type attempt struct {
	*Planner
	task     Task
	upstream *Upstream

	// What the latest try of the step found.
	plan       *Plan
	given      engine.Args // the session's arguments, with those from the environment
	file       string      // the engine's -out, if any
	copyTo     string      // the user's -out, if the engine was given another
	mayCollide bool        // the plan has to be checked for files with several writers
	tentative  bool        // made with unknowns or mocks
	heard      *tfplan.Listener
	postponed  bool // a call of the engine was not made, since nothing can be planned now
}

func (p *Planner) newAttempt(task Task, mocks config.MockPolicy) *attempt {
	a := &attempt{Planner: p, task: task, upstream: &Upstream{From: task.Job.Unit, Applied: p.Runner, Planned: task.Upstream}}
	a.task.Job.Mocks, a.task.Job.Outputs, a.task.Job.Step = mocks, a.upstream, a.step
	return a
}

func (a *attempt) run(ctx context.Context) (*Plan, error) {
	result, err := a.Runner.Run(ctx, a.task.Job)
	plan := a.plan
	if plan == nil {
		plan = &Plan{}
		if deferred, ok := configDeferral(err, a.upstream); ok {
			plan.Deferred, plan.Reach, err = []render.Deferred{deferred}, Opaque, nil
		} else if result.Ignored == "" { // it had nothing to do, such as a destroy of what is gone
			plan.Outline = &tfplan.Outline{}
		}
	}
	if err != nil {
		plan.Close()
		if planned := a.upstream.plannedUnits(); result.Config == nil && len(planned) > 0 && ctx.Err() == nil {
			err = fmt.Errorf("%w\nThis is with the outputs that the plan of %s leaves. --upstream=state would use the applied ones",
				err, strings.Join(planned, ", "))
		}
		return nil, err
	}
	if result.Ignored != "" && plan.Outline == nil {
		plan.File = ""
	}
	plan.Name, plan.Run, plan.Assumed = a.task.Name, result, a.upstream.Seen()
	if plan.Module == nil { // then it cannot tell, but what a dependency's plan shows is no secret in the same set
		for _, planned := range a.task.Upstream {
			plan.Storable = append(plan.Storable, planned.Storable...)
		}
		plan.Storable = slices.Compact(slices.Sorted(slices.Values(plan.Storable)))
	}
	if plan.Reach == Opaque && plan.Module == nil && a.task.Wants.Saved {
		plan.Module = a.declaredInSource(ctx)
	}
	secrets := plan.Secrets()
	for i, resource := range plan.Resources {
		plan.Resources[i].Address = HideSecretKeys(resource.Address, secrets)
	}
	return plan, nil
}

// declaredInSource is what can be told of the module of a unit that cannot be evaluated yet, or nil.
func (a *attempt) declaredInSource(ctx context.Context) *Module {
	dir, err := a.Vault.Dir()
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	var module *Module
	s, err := a.Runner.Source(ctx, a.task.Job, dir)
	if err == nil {
		module, err = Declared(s)
	}
	if err != nil {
		a.task.Job.Out.Log.Warn("The module cannot be read yet, so the approval covers whatever it will create: " + err.Error())
		return nil
	}
	module.SourceOnly = true
	return module
}

// step stands where the engine call stands.
func (a *attempt) step(ctx context.Context, s *unit.Session) error {
	if a.plan != nil { // this is a retry
		a.plan.Close()
	}
	a.plan, a.file, a.copyTo, a.heard, a.postponed = &Plan{}, "", "", nil, false
	variables, err := unknownVariables(s)
	if err != nil {
		return err
	}
	if a.given, err = s.Args.WithStanding(s.Env); err != nil {
		return err
	}
	a.plan.Mocked, a.plan.StandIns = a.usedMocks(ctx, s.Config)
	a.tentative = len(variables) > 0 || len(a.plan.Mocked) > 0 && !a.task.KeepMocks
	a.mayCollide = len(s.Unknown) > 0 && s.Rendered != nil && len(s.Rendered.Expanded) > 0 && s.Collisions().Possible()
	args, err := a.chooseFile(s)
	if err != nil {
		return err
	}

	launch := s.Launch
	defer func() { s.Launch = launch }()
	next := launch
	if len(variables) > 0 {
		copying := &unknowns{attempt: a, session: s, variables: variables, next: launch}
		defer copying.close()
		next = copying.launch
	}
	s.Launch = func(ctx context.Context, cmd proc.Command) error {
		if called := engine.ParseArgs(cmd.Args); called.Command() == "plan" && !isProbe(called) {
			a.listen(&cmd, called)
		}
		return next(ctx, cmd)
	}
	if err := a.execute(ctx, s, args); err != nil {
		return err
	}
	if a.heard == nil {
		s.SkipAfterHooks()
	}
	if len(a.plan.Deferred) == 0 || a.plan.Deferred[0].Address != "" { // else the whole unit is deferred
		a.plan.Deferred = slices.Concat(a.renderDeferred(s), a.plan.Deferred)
	}
	if err := a.read(ctx, s); err != nil || a.task.Then == nil {
		return err
	}
	return a.task.Then(ctx, s)
}

// execute plans. If furrow alone wanted a file, a backend that cannot save one is no reason to fail.
func (a *attempt) execute(ctx context.Context, s *unit.Session, args engine.Args) error {
	err := s.Execute(ctx, args)
	if wants := a.task.Wants; isUnsavable(err) && !wants.JSON && !wants.Saved && len(a.given.Values("-out")) == 0 {
		s.Out.Log.Warn("This backend cannot save a plan. Planning again without: the unit's dependents will see its applied outputs.")
		a.file, a.mayCollide = "", false
		err = s.Execute(ctx, s.Args)
	}
	switch {
	case a.postponed:
		return nil
	case err != nil || a.copyTo == "" || a.heard == nil:
		return err
	}
	saved, err := os.ReadFile(a.file)
	if err != nil {
		return err
	}
	return atomicfile.Write(a.copyTo, saved, 0o600)
}

func isUnsavable(err error) bool {
	return slices.ContainsFunc(Failures(err), func(f tfplan.Failure) bool { return strings.HasPrefix(f.Summary, "Saving a generated plan is") })
}

func (a *attempt) isTargeted() bool { return len(a.given.Flags(targetingFlags()...)) > 0 }

// renderDeferred lists the templates' blocks that the plan leaves out. A destroy and a user's -target need none of them.
func (a *attempt) renderDeferred(s *unit.Session) []render.Deferred {
	if s.Rendered == nil || a.given.Destroys() || a.isTargeted() {
		return nil
	}
	return s.Rendered.Deferred
}

func isProbe(args engine.Args) bool {
	return slices.Contains(args.Values("-target"), render.ProbeAddress)
}

// listen follows what the plan prints.
func (a *attempt) listen(cmd *proc.Command, args engine.Args) {
	a.heard, a.plan.Targets = &tfplan.Listener{}, args.Values("-target")
	cmd.Stdout = io.MultiWriter(a.heard, cmd.Stdout)
	if a.plan.dir != "" && cmd.Env["TF_IN_AUTOMATION"] == "" { // or the engine advises applying a file that is about to go
		cmd.Env = cmd.Env.With(map[string]string{"TF_IN_AUTOMATION": "1"})
	}
}
