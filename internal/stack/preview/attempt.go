package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/engine"
	"furrow/internal/marks"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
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
	plan      *Plan
	given     engine.Args // the session's arguments, with those from the environment
	file      string      // the engine's -out, if any
	tentative bool        // made with unknowns or mocks
	heard     *tfplan.Listener
	postponed bool // a call of the engine was not made, since nothing can be planned now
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
	hideSecretKeys(plan.Resources, plan.Secrets())
	return plan, nil
}

// step stands where the engine call stands.
func (a *attempt) step(ctx context.Context, s *unit.Session) error {
	if a.plan != nil { // this is a retry
		a.plan.Close()
	}
	a.plan, a.file, a.heard, a.postponed = &Plan{}, "", nil, false
	variables, err := unknownVariables(s)
	if err != nil {
		return err
	}
	if a.given, err = s.Args.WithStanding(s.Env); err != nil {
		return err
	}
	a.plan.Mocked = a.mockedUnits(s.Config)
	a.tentative = len(variables) > 0 || len(a.plan.Mocked) > 0 && !a.task.KeepMocks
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
	if err := s.Execute(ctx, args); err != nil && !a.postponed {
		return explainUnsavable(err)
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

func (a *attempt) mockedUnits(cfg *config.Config) []string {
	names := a.upstream.inheritedMocks()
	for _, dir := range cfg.Mocked {
		names = append(names, relativeName(a.Dir, dir))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// chooseFile decides where the engine saves the plan, if anywhere, and returns the arguments that say so.
func (a *attempt) chooseFile(s *unit.Session) (engine.Args, error) {
	args, named := s.Args, a.given.Values("-out")
	if len(named) > 0 {
		path := tfmodule.Root{Dir: s.Dir}.Path(named[len(named)-1])
		if !a.tentative {
			a.file = path
			return args, nil
		}
		s.Out.Log.Warn("This plan rests on unknown or mock outputs, so it is not saved for -out. " +
			"Use --out-dir to approve it, or --upstream=state to plan against applied outputs.")
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() { // an older plan must not pass for this one
			if err := os.Remove(path); err != nil {
				return args, err
			}
		}
		args = args.Without("-out")
		s.SkipAfterHooks()
	}
	if a.task.Wants == (Wants{}) && len(named) == 0 { // one from the environment can only be overridden
		return args, nil
	}
	dir, err := a.Vault.Dir()
	a.plan.dir, a.file = dir, filepath.Join(dir, "tfplan")
	return args.With("-out=" + a.file), err
}

// listen follows what the plan prints.
func (a *attempt) listen(cmd *proc.Command, args engine.Args) {
	a.heard, a.plan.Targets = &tfplan.Listener{}, args.Values("-target")
	cmd.Stdout = io.MultiWriter(a.heard, cmd.Stdout)
	if a.plan.dir != "" && cmd.Env["TF_IN_AUTOMATION"] == "" { // or the engine advises applying a file that is about to go
		cmd.Env = cmd.Env.With(map[string]string{"TF_IN_AUTOMATION": "1"})
	}
}

func explainUnsavable(err error) error {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && strings.Contains(exit.Stderr, "Saving a generated plan is") {
		return fmt.Errorf("%w; this backend cannot save the plan from which dependents get their inputs, so pass --upstream=state", err)
	}
	return err
}

// mocksWouldHelp reports whether a dependency for which something waits has mock_outputs that a plan may use.
func (a *attempt) mocksWouldHelp(ctx context.Context, deferred []render.Deferred) bool {
	var awaited []marks.Awaited
	for _, d := range deferred {
		awaited = append(awaited, d.Awaited...)
	}
	if len(awaited) == 0 || a.task.Job.Mocks == config.MocksForUnknown {
		return false
	}
	cfg, err := a.task.Job.Unit.Resolve(ctx, a.upstream, config.MocksForUnknown)
	return err == nil && slices.ContainsFunc(awaited, func(output marks.Awaited) bool {
		return slices.Contains(a.mockedUnits(cfg), output.Unit)
	})
}
