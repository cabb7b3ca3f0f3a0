package preview

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit"
	"furrow/render"
)

// try is one pass through an attempt's step. The unit's retry rules may ask for several.
type try struct {
	*attempt
	session *unit.Prepared
	plan    *Plan // what the try has found so far

	given      engine.Args // the session's arguments, with those from the environment
	tentative  bool        // the plan is made with unknowns or mocks
	mayCollide bool        // the plan has to be checked for files with several writers

	file   string // the engine's -out, if any
	copyTo string // the user's -out, if the engine was given another

	heard     *plan.Listener // nil unless the engine has planned
	postponed bool           // a call of the engine was not made, since nothing can be planned now
}

func (t *try) run(ctx context.Context) error {
	s, plan := t.session, t.plan
	variables, err := unknownVariables(s)
	if err != nil {
		return err
	}
	if t.given, err = s.Args.WithStanding(s.Env); err != nil {
		return err
	}
	plan.Mocked, plan.StandIns = t.usedMocks(ctx, s.Config)
	t.tentative = len(variables) > 0 || len(plan.Mocked) > 0 && !t.task.KeepMocks
	t.mayCollide = len(s.Unknown) > 0 && s.Rendered != nil && len(s.Rendered.Expanded) > 0 && s.Collisions().Possible()
	args, err := t.chooseFile()
	if err != nil {
		return err
	}
	defer t.intercept(variables)()
	if err := t.execute(ctx, args); err != nil {
		return err
	}
	if t.heard == nil {
		s.SkipAfterHooks()
	}
	if wholeUnit := len(plan.Deferred) > 0 && plan.Deferred[0].Address == ""; !wholeUnit {
		plan.Deferred = slices.Concat(t.renderDeferred(), plan.Deferred)
	}
	return t.read(ctx)
}

// intercept has the session's plans listened to and, if there are unknown variables, made in a scratch copy.
func (t *try) intercept(variables map[string]cty.Value) (restore func()) {
	s, launch := t.session, t.session.Launch
	copying := &unknowns{try: t, variables: variables, next: launch}
	s.Launch = func(ctx context.Context, cmd proc.Command) error {
		if called := engine.ParseArgs(cmd.Args); called.Command() == "plan" && !isProbe(called) {
			t.listen(&cmd, called)
		}
		if len(variables) == 0 {
			return launch(ctx, cmd)
		}
		return copying.launch(ctx, cmd)
	}
	return func() {
		copying.removeProbe()
		s.Launch = launch
	}
}

// execute plans. If furrow alone wanted a file, a backend that cannot save one is no reason to fail.
func (t *try) execute(ctx context.Context, args engine.Args) error {
	err := t.session.Execute(ctx, args)
	if wants := t.task.Wants; isUnsavable(err) && !wants.JSON && !wants.Saved && len(t.given.Values("-out")) == 0 {
		t.session.Out.Log.Warn("This backend cannot save a plan. Planning again without: the unit's dependents will see its applied outputs.")
		t.file, t.mayCollide = "", false
		err = t.session.Execute(ctx, t.session.Args)
	}
	switch {
	case t.postponed:
		return nil
	case err != nil || t.copyTo == "" || t.heard == nil:
		return err
	}
	saved, err := os.ReadFile(t.file)
	if err != nil {
		return err
	}
	return files.Write(t.copyTo, saved, 0o600)
}

// renderDeferred lists the templates' blocks that the plan leaves out. A destroy and a user's -target need none of them.
func (t *try) renderDeferred() []render.Deferred {
	if t.session.Rendered == nil || t.given.Destroys() || t.given.IsTargeted() {
		return nil
	}
	return t.session.Rendered.Deferred
}

func isProbe(args engine.Args) bool {
	return slices.Contains(args.Values("-target"), render.ProbeAddress)
}

// listen follows what the plan prints.
func (t *try) listen(cmd *proc.Command, args engine.Args) {
	t.heard, t.plan.Targets = &plan.Listener{}, args.Values("-target")
	cmd.Stdout = io.MultiWriter(t.heard, cmd.Stdout)
	if t.plan.dir != "" && cmd.Env["TF_IN_AUTOMATION"] == "" { // or the engine advises applying a file that is about to go
		cmd.Env = cmd.Env.With(map[string]string{"TF_IN_AUTOMATION": "1"})
	}
}
