package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/engine"
	"furrow/internal/hclfile"
	"furrow/internal/proc"
	"furrow/internal/stack/preview"
	"furrow/internal/tfmodule"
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
	if err == nil && result.Ignored == "" {
		a.note(applied)
	}
	return result, err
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

func isStale(err error) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && slices.ContainsFunc(tfplan.Failures(exit.Stderr+"\n"+exit.Stdout), func(f tfplan.Failure) bool {
		return f.Summary == "Saved plan is stale" || f.Summary == "Saved plan does not match the given state"
	})
}

// planAndApply goes through the unit's stages, of which there is one unless a template reads the unit's own resources.
func (a *application) planAndApply(ctx context.Context) (unit.Result, error) {
	args, err := a.planArgs()
	if err != nil {
		return unit.Result{}, err
	}
	var approved *tfplan.Plan
	task := preview.Task{Job: a.job, Name: a.name, Wants: preview.Wants{JSON: true}, KeepMocks: true, KeepStage: true}
	task.Job.Args = args
	task.Then = func(ctx context.Context, s *unit.Session) (err error) {
		if approved == nil {
			approved, err = a.approved(ctx, s)
		}
		return err
	}
	var waited []render.Deferred
	var staged []string
	for {
		plan, err := a.planner.Plan(ctx, task)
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
		result, err := a.applyIfAgreed(ctx, approved, plan)
		if waited, staged = plan.Deferred, plan.Targets; err != nil || result.Ignored != "" || len(waited) == 0 {
			return result, err
		}
		task.Job.Args = withoutReplacing(task.Job.Args, staged)
	}
}

// withoutReplacing drops each -replace that a stage has carried out, or the next one would do so again.
func withoutReplacing(args engine.Args, staged []string) engine.Args {
	kept := args.Without("-replace")
	for _, address := range args.Values("-replace") {
		if !slices.Contains(staged, tfplan.RootBlock(address)) {
			kept = kept.With("-replace=" + address)
		}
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

func (a *application) approved(ctx context.Context, s *unit.Session) (*tfplan.Plan, error) {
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

func (a *application) applyIfAgreed(ctx context.Context, approved *tfplan.Plan, plan *preview.Plan) (unit.Result, error) {
	defer plan.Close()
	if plan.File == "" || approved == nil { // the unit had nothing to do, or its failure is one to ignore
		return plan.Run, nil
	}
	if err := a.refuseMocks(plan); err != nil {
		return plan.Run, err
	}
	actual, err := tfplan.Parse(plan.JSON)
	if err != nil {
		return plan.Run, err
	}
	v := a.record.judge(approved, actual)
	if len(v.breaches) > 0 {
		return plan.Run, fmt.Errorf("the real plan was not applied, because it differs from the approved one:%s\nPlan again, and review that",
			bullets(v.breaches, plan))
	}
	if len(v.destructive) > 0 {
		if err := a.ask(ctx, bullets(v.destructive, plan)); err != nil {
			return plan.Run, err
		}
	}
	return a.applyFile(ctx, plan.File)
}

// refuseMocks keeps the stand-ins for an unapplied dependency out of state, even if the configuration allows them for
// apply. Those of skip_outputs, of a disabled dependency and of a merge strategy are its lasting values.
func (a *application) refuseMocks(plan *preview.Plan) error {
	for _, key := range slices.Sorted(maps.Keys(plan.Assumed)) {
		dir := filepath.Dir(filepath.Join(a.job.Unit.Dir, key))
		if plan.Assumed[key].RawEquals(cty.EmptyObjectVal) && slices.Contains(plan.Run.Config.Mocked, dir) {
			return fmt.Errorf("nothing was applied, because %s has no outputs and its mock_outputs would reach the state: "+
				"apply it first, or set skip_outputs if it is not meant to have any", path.Dir(key))
		}
	}
	return nil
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

func bullets(lines []string, plan *preview.Plan) string {
	text := "\n  - " + strings.Join(lines, "\n  - ")
	for _, secret := range plan.Secrets() {
		text = strings.ReplaceAll(text, `["`+secret+`"]`, "[(sensitive)]")
	}
	return text
}

func (a *application) applyFile(ctx context.Context, file string) (unit.Result, error) {
	job := a.job
	job.Args = job.Args.WithCommand("apply").Without(planningFlags()...).WithPositional(file)
	if a.job.Args.Destroys() { // so that prevent_destroy still counts
		job.Args = job.Args.With("-destroy")
	}
	job.Step = func(ctx context.Context, s *unit.Session) error {
		a.warnOfAdditions(s)
		module, diags := tfmodule.LoadRendered(s.Dir, s.Engine.OpenTofu)
		if diags.HasErrors() {
			return hclfile.Err(diags)
		}
		var again []string
		s.Env, again = variablesForSavedPlan(module, s.Env, a.job.Args)
		return s.Execute(ctx, s.Args.Without(planningFlags()...).With(again...))
	}
	return a.planner.Runner.Run(ctx, job)
}

// variablesForSavedPlan leaves the engine only the variables that a plan cannot supply. OpenTofu 1.11 would take any
// other over the plan's value, and so apply what nobody approved.
func variablesForSavedPlan(module *tfmodule.Module, env proc.Env, args engine.Args) (_ proc.Env, flags []string) {
	settings := preview.SettingsVariables(module)
	needed := func(name string) bool {
		return module.Variables[name] != nil && module.Variables[name].Ephemeral || slices.Contains(settings, name)
	}
	env = maps.Clone(env)
	for name := range module.Variables {
		if !needed(name) {
			delete(env, "TF_VAR_"+name)
		}
	}
	for _, given := range args.Values("-var") {
		if name, _, _ := strings.Cut(given, "="); needed(name) {
			flags = append(flags, "-var="+given)
		}
	}
	return env, flags
}

// warnOfAdditions names what the module gained after the approval, which a saved plan passes over in silence.
func (a *application) warnOfAdditions(s *unit.Session) {
	now, _, err := preview.Declared(s)
	if err != nil || a.record == nil || a.record.Module == nil {
		return
	}
	before := slices.Concat(a.record.Module.Blocks, a.record.Module.Groups)
	for _, address := range slices.Concat(now.Blocks, now.Groups) {
		if !slices.Contains(before, address) && !strings.HasPrefix(address, "output.") {
			s.Out.Log.Warn(address + " was added after the approval, and is not created. Plan again to include it.")
		}
	}
}
