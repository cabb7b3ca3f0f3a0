package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// assumptionsHold reports whether the real outputs of the dependencies are those with which the plan was made.
func (g *gate) assumptionsHold(ctx context.Context) bool {
	if len(g.approval.Assumed) == 0 {
		return true
	}
	upstream := &preview.Upstream{From: g.job.Unit, Applied: g.runner.outputsFor(g.job)}
	_, err := g.job.Unit.Resolve(ctx, upstream, g.job.Mocks)
	return err == nil && g.approval.Holds(upstream.Seen())
}

// setPlanCommand keeps the directory ready for the plan that repeats the approved one.
func (g *gate) setPlanCommand(ctx context.Context) (err error) {
	root := g.checkout(ctx).Root
	if err := g.setCommand(ctx, g.approval.Repeat(g.job.Args, root)); err != nil {
		return err
	}
	g.call.Args, err = g.approval.Complete(g.call.Args, g.applying.Args, root)
	return err
}

// applyApproved applies the saved plan as it is if all that it assumed holds. Otherwise it plans again, and applies that
// plan if it is the approved one.
func (g *gate) applyApproved(ctx context.Context) error {
	a, checkout := g.approval, g.checkout(ctx)
	here := g.locate(g.applying)
	if !g.applying.Args.Has("-state") { // the file does not say whether the plan had that flag
		a.LocateForeign(here)
	}
	place := approval.StateAt(here, checkout)
	if err := a.CheckPlace(place); err != nil {
		return err
	}
	if a.Progress == approval.Applied {
		g.log().Info("This unit's plan has been applied already. Only its hooks run again.")
		return nil
	}
	if g.asIs && a.SameBackend(place) {
		if done, err := g.applyAsIs(ctx, checkout); done {
			return err
		}
	}
	if g.asIs {
		g.asIs = false
		if err := g.setPlanCommand(ctx); err != nil {
			return err
		}
		if err := g.renderReady(ctx, nil); err != nil {
			return err
		}
	}
	if planning := approval.StateAt(g.locate(g.call), checkout); planning.Address != place.Address {
		return approval.Refusal("the unit's extra_arguments give plan and " + g.job.Args.Command() + " different states: give both the same workspace")
	}
	g.log().Info("Planning again with real values, to compare that with the approved plan")
	g.planSeen = !a.Deferred
	r := &replan{gate: g, checkout: checkout}
	_, err := g.applyInStages(ctx, g.call.Args, r)
	g.noteEnd(ctx, err)
	if err == nil && a.Early {
		g.log().Warn("A dependency's plan is not applied yet. Apply this unit again after that, for the rest of its own plan.")
	}
	return err
}

// applyAsIs has the engine apply the saved plan. done is false if nothing was changed, and the unit has to be planned again.
func (g *gate) applyAsIs(ctx context.Context, checkout approval.Checkout) (done bool, _ error) {
	a := g.approval
	variables, err := g.savedVariables(ctx, a.PlanFile, a.File)
	if err != nil {
		return true, err
	}
	if name := g.contradicted(variables); name != "" && a.Foreign {
		return true, approval.Refusal("the plan was made with another value of the variable " + name + ": plan again with it, or leave it out")
	} else if name != "" {
		return false, nil
	}
	if a.Code != nil {
		if code, _, err := g.describe(ctx, checkout, func(string) bool { return false }); err == nil {
			for _, edit := range a.Code.Changes(code) {
				g.log().Warn(edit.Address + " " + edit.Text + ". The saved plan is applied as it is, so plan again to include that.")
			}
		}
	}
	if !a.File.Idle {
		if err := g.checkCollisions(ctx, g.call.Args); err != nil {
			return true, err
		}
	}
	if inStages, err := g.enforceOnSaved(ctx); inStages || err != nil {
		return !inStages, err
	}
	err = g.applyNoted(ctx, a.PlanFile, a.File, variables)
	switch mayReplan := !a.Foreign && errors.Is(err, engine.ErrOtherVariables) || a.Resumable() && errors.Is(err, engine.ErrStalePlan); {
	case mayReplan && ctx.Err() == nil:
		return false, nil
	case errors.Is(err, engine.ErrOtherState) || errors.Is(err, engine.ErrStalePlan):
		return true, errors.Join(err, approval.Refusal("the plan was not applied, because the state is not as it was: plan again"))
	}
	g.noteEnd(ctx, err)
	return true, err
}

// save keeps the apply's progress for the next try. Without it, as in a read-only set, that try knows less.
func (g *gate) save() {
	if err := g.approval.Save(); err != nil {
		g.log().Debug("The progress was not recorded: " + err.Error())
	}
}

// noteEnd saves that the plan is applied, or else the state that this try has left. failure is nil if all went well.
func (g *gate) noteEnd(ctx context.Context, failure error) {
	switch a := g.approval; {
	case failure == nil && (g.asIs || !a.Early):
		a.Progress, a.Reached, a.HooksOpen = approval.Applied, nil, anyApplies(g.config.Terraform.AfterHooks, g.job.Args.Command())
	case failure == nil || g.began && a.Resumable() && heldLock(failure):
		// Under -concise the engine has not said what it replaced, so the next try must not count on the list of that.
		if a.Progress = approval.Begun; !g.applying.Args.Has("-concise") || len(a.Replacing()) == 0 {
			a.Reached, _ = g.revision(context.WithoutCancel(ctx), nil) // without it the next try knows less
		}
	default:
		return
	}
	g.save()
}

// heldLock reports whether the engine held the state's lock in its last call. Otherwise the state as it is now may be
// the work of someone else, and must not pass for this approval's own progress.
func heldLock(failure error) bool {
	diagnostics := engine.Diagnostics(failure)
	return len(diagnostics) == 0 || slices.ContainsFunc(diagnostics, func(d engine.Diagnostic) bool { return d.Address != "" })
}

// revision describes the state for which a plan was just made. saved may be nil.
func (p *Prepared) revision(ctx context.Context, saved *plan.File) (*approval.Revision, error) {
	if saved != nil && !saved.Opaque {
		return new(approval.RevisionOf(saved.State)), nil
	}
	file, err := p.readState(ctx, p.call)
	if err != nil {
		return nil, fmt.Errorf("reading the state's lineage: %w", err)
	}
	return new(approval.RevisionOf(file)), nil
}

// plannedValues returns the variables as the plan's command line would give them. That of a saved plan has none, and
// an encrypted plan, or an ephemeral variable, needs them all the same.
func (g *gate) plannedValues(ctx context.Context) (*module.Module, module.Values) {
	tree, err := g.module()
	if err != nil {
		return &module.Module{}, module.Values{} // the engine says why
	}
	values, _ := module.ResolveVariables(tree.Rendered, g.plannedSources(ctx))
	return tree.Rendered, values
}

func (g *gate) plannedSources(ctx context.Context) module.VariableSources {
	sources := g.variableSources()
	if g.approval != nil && g.call.Args.Command() != "plan" {
		a, root := g.approval, g.checkout(ctx).Root
		planning, _ := g.runner.invokeFor(g.job, g.call.Engine, g.call.Dir, g.call.Env, g.config.Terraform, a.Repeat(g.job.Args, root))
		sources.Env = planning.Env
		sources.Args, _ = a.Complete(planning.Args, g.applying.Args, root) // the engine says what it then lacks
	}
	return sources
}

// overridingFlags returns the plan's -var and -var-file flags if its apply needs them again, because they override a file
// that the engine reads by itself. OpenTofu would refuse the plan for that file's value, and either engine would give it
// to an ephemeral variable.
func (g *gate) overridingFlags(ctx context.Context) ([]string, error) {
	sources := g.plannedSources(ctx)
	flags := sources.Args.Only(engine.VariableFlags()...)
	if len(flags.FlagList()) == 0 {
		return nil, nil
	}
	root, planned := g.plannedValues(ctx)
	sources.Args = engine.Args{}
	automatic, _ := module.ResolveVariables(root, sources) // the engine says why
	overrides, ephemeral := false, false
	for name, origin := range automatic.Origins {
		variable := root.Variables[name]
		if (module.IsVarFile(origin) || origin == "inputs") && planned.Known[name] != cty.NilVal &&
			!isSameValue(variable, automatic.Known[name], value.Plain(planned.Known[name])) {
			overrides, ephemeral = true, ephemeral || variable.Ephemeral
		}
	}
	if !overrides {
		return nil, nil
	}
	// Older engines take no variables beside a saved plan.
	if err := g.identifyEngine(ctx); err != nil || !ephemeral && (!g.call.Engine.OpenTofu || !g.call.Engine.AtLeast(1, 11)) {
		return nil, err
	}
	return flags.FlagList(), nil
}

// savedVariables returns the values that a saved plan has for its variables.
func (g *gate) savedVariables(ctx context.Context, path string, file *plan.File) (map[string]cty.Value, error) {
	if !file.Opaque {
		return file.Variables, nil
	}
	call := g.call
	call.Env = g.applyEnv(ctx, nil)
	shown, err := plan.Show(ctx, call.Own("plan"), path, nil)
	if err != nil { // the engine has the last word on a file that it cannot read
		return nil, context.Cause(ctx)
	}
	return shown.Variables, nil
}

// contradicted names a variable to which the user's own flags give another value than the plan has, or returns "".
func (g *gate) contradicted(saved map[string]cty.Value) string {
	tree, err := g.module()
	own := g.job.Args.Only(engine.VariableFlags()...).WithFirst(g.applying.Args.FromEnv().Only(engine.VariableFlags()...).FlagList()...)
	if err != nil || len(own.FlagList()) == 0 {
		return ""
	}
	given, _ := module.ResolveVariables(tree.Rendered, module.VariableSources{Args: own})
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		origin, variable := given.Origins[name], tree.Rendered.Variables[name]
		if (origin == "-var" || slices.Contains(own.Values("-var-file"), origin)) && !isSameValue(variable, given.Known[name], saved[name]) {
			return name
		}
	}
	return ""
}

func isSameValue(variable *module.Variable, a, b cty.Value) bool {
	if a == cty.NilVal {
		return false
	}
	first, firstErr := variable.Convert(value.Plain(a))
	second, secondErr := variable.Convert(b)
	return firstErr == nil && secondErr == nil && first.RawEquals(second)
}

// applyEnv is the environment in which the engine applies a plan with these variables. Provisioners see the inputs in
// it, but each with the plan's value, since the engines refuse any other or would apply it. The variables that a plan
// cannot supply get their present values: the ephemeral ones, and those needed to read the plan at all.
func (g *gate) applyEnv(ctx context.Context, saved map[string]cty.Value) map[string]string {
	env := g.env.With(g.inputs.Env).With(extraEnv(g.config.Terraform, g.job.Args.Command()))
	root, values := g.plannedValues(ctx)
	needed := root.SettingsVariables()
	for _, found := range regexp.MustCompile(`\bvar\.([\w-]+)`).FindAllStringSubmatch(env["TF_ENCRYPTION"], -1) {
		needed = append(needed, found[1])
	}
	for name, variable := range root.Variables {
		key := "TF_VAR_" + name
		text, exported := env[key]
		wanted, inPlan := saved[name]
		switch supplied := variable.Ephemeral || slices.Contains(needed, name); {
		case variable.Ephemeral || supplied && !inPlan:
			if wanted, inPlan = values.Known[name]; values.Origins[name] == "" { // a default is the engine's to fill in
				continue
			}
		case !exported && !supplied:
			continue
		}
		if parsed, err := variable.FromText(text); inPlan && exported && err == nil && parsed.RawEquals(value.Plain(wanted)) {
			continue
		}
		if delete(env, key); inPlan {
			if text, ok := variable.Text(wanted); ok && isExportable(variable, text, wanted) {
				env[key] = text
			}
		}
	}
	return env
}

// isExportable reports whether the engine reads text as exactly the value that it has. A var file can give a number to a
// variable for which the environment can only give a string, and OpenTofu would call that another value.
func isExportable(variable *module.Variable, text string, wanted cty.Value) bool {
	parsed, err := variable.FromText(text)
	return err == nil && (variable.Ephemeral || parsed.RawEquals(value.Plain(wanted))) && len(text) < 1<<15 && !strings.Contains(text, "\x00")
}

// applyFile has the engine apply a saved plan, and nothing but that.
func (g *gate) applyFile(ctx context.Context, path string, variables map[string]cty.Value) error {
	overriding, err := g.overridingFlags(ctx)
	if err != nil {
		return err
	}
	call := g.applying
	call.Engine, call.Env = g.call.Engine, g.applyEnv(ctx, variables)
	call.Args = call.Args.WithCommand("apply").Without(append(engine.ScopeFlags(), engine.VariableFlags()...)...).
		With(overriding...).WithPositional(path)
	if g.approval == nil || len(g.approval.Replacing()) == 0 {
		return g.runShown(ctx, call, nil)
	}
	return g.runShown(ctx, call, &plan.Listener{Created: g.noteReplacement})
}

// noteReplacement keeps a later try from repeating a -replace. The state cannot always tell the new object from the old.
// It may note too much, since the name of a group's item only begins with the address that the user gave.
func (g *gate) noteReplacement(address string) {
	if slices.ContainsFunc(g.approval.Replacing(), func(asked string) bool {
		return module.Canonical(asked) == module.Canonical(address) || strings.HasPrefix(address, plan.RootBlock(asked)) && g.hider(nil)(address) == address
	}) {
		g.approval.Replaced = append(g.approval.Replaced, address)
		g.save()
	}
}

// applyNoted is applyFile for an approved plan, whose record it keeps up to date.
func (g *gate) applyNoted(ctx context.Context, path string, saved *plan.File, variables map[string]cty.Value) error {
	if idle, err := g.changesNothing(ctx, saved); err != nil {
		return err
	} else if idle {
		g.reportNoChange()
		return nil
	}
	a := g.approval
	progress, reached := a.Progress, a.Reached
	a.Progress, a.Reached = approval.Begun, nil // this run may be killed
	g.save()
	err := g.applyFile(ctx, path, variables)
	outright := []error{engine.ErrLocked, engine.ErrStalePlan, engine.ErrOtherState, engine.ErrOtherVariables}
	if slices.ContainsFunc(outright, func(cause error) bool { return errors.Is(err, cause) }) {
		a.Progress, a.Reached = progress, reached
		g.save()
	} else {
		g.began = true
	}
	return err
}

// A replan applies the stages of a unit that is planned again, as far as its approval covers them.
type replan struct {
	*gate
	checkout approval.Checkout

	approved *plan.Plan // nil before the first plan
	history  approval.History
}

func (r *replan) applyStage(ctx context.Context, args engine.Args, needs []string) error {
	dir, err := r.runner.services.Vault.Dir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "tfplan")
	// All that can be planned is checked before any of it is applied.
	comparison, saved, err := r.planAndCompare(ctx, args, path, needs != nil)
	if err == nil && needs != nil && slices.ContainsFunc(comparison.Actual.Changes, func(change plan.Change) bool {
		return !change.Own && !slices.ContainsFunc(needs, func(target string) bool { return plan.Covers(target, change.Address) })
	}) {
		if err = r.enforceRules(ctx, comparison.Actual, false); err == nil {
			comparison, saved, err = r.planAndCompare(ctx, args.Without("-target").WithTargets(needs), path, true)
		}
	}
	if err == nil {
		err = r.enforceRules(ctx, comparison.Actual, true)
	}
	if err != nil {
		return err
	}
	verdict, hide := comparison.Verdict(), r.hider(comparison.Actual)
	if len(verdict.Unseen) > 0 {
		if err := r.ask(ctx, bullets(verdict.Unseen, hide)); err != nil {
			return err
		}
	}
	if r.mayCollide() {
		if err := r.reportCollisions(comparison.Actual); err != nil {
			return err
		}
	}
	creating := slices.DeleteFunc(verdict.Creating, func(address string) bool { return hide(address) != address })
	r.approval.Creating = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.approval.Creating, creating))))
	r.history = approval.OwnProgress
	r.noteCreations(comparison.Actual)
	if saved.Opaque {
		saved.Variables = comparison.Actual.Variables
	}
	return r.applyNoted(ctx, path, saved, saved.Variables)
}

// planAndCompare saves a plan at path, and refuses it unless the approval covers it. partial says that args leave blocks
// for a later stage.
func (r *replan) planAndCompare(ctx context.Context, args engine.Args, path string, partial bool) (c approval.Comparison, _ *plan.File, _ error) {
	if _, err := (planner{Prepared: r.Prepared}).runPlan(ctx, args.With("-out="+path), forUser); err != nil {
		return c, nil, err
	}
	saved, err := plan.ReadFile(path)
	if err != nil {
		return c, nil, err
	}
	var edits []approval.Finding
	if r.approved == nil {
		if edits, err = r.begin(ctx, saved); err != nil {
			return c, nil, err
		}
	}
	c = approval.Comparison{Record: r.approval.Record, Approved: r.approved, History: r.history, Early: r.approval.Early, Checkout: r.checkout, Generated: r.generatedBlocks()}
	if c.Actual, err = r.show(ctx, path); err != nil {
		return c, nil, err
	}
	for name, output := range c.Actual.Outputs { // the JSON has no type for a value with unknown parts
		output.Exact = saved.Outputs[name].Exact
		c.Actual.Outputs[name] = output
	}
	if partial {
		c.Targets = args.Values("-target")
	}
	done := c.Replaced()
	if rest := args.WithoutValues("-replace", func(address string) bool { return slices.Contains(done, address) }); len(edits) == 0 &&
		len(rest.Values("-replace")) < len(args.Values("-replace")) {
		r.log().Info("Planning again without -replace for what has been replaced since the approval")
		return r.planAndCompare(ctx, rest, path, partial)
	}
	breaches := c.Verdict().Breaches
	if len(breaches) > 0 { // the items of a set may have changed places, and only the types tell a set from a list
		if err := c.Actual.ReadTypes(ctx, r.call, saved); err != nil {
			r.log().Warn("Sets are compared as lists, because their types cannot be read: " + err.Error())
		}
		breaches = c.Verdict().Breaches
	}
	if breaches = append(breaches, edits...); len(breaches) > 0 {
		return c, nil, approval.Refusal("the real plan was not applied, because it differs from the approved one:" + bullets(breaches, r.hider(c.Actual)) +
			"\nPlan again, and review that")
	}
	return c, saved, nil
}

// begin reads the approved plan, and checks the state for which the first new plan was made. It returns the edits to the
// unit's code and values since the approval.
func (r *replan) begin(ctx context.Context, saved *plan.File) (edits []approval.Finding, _ error) {
	a := r.approval
	now, err := r.revision(ctx, saved)
	if err != nil {
		return nil, err
	}
	if r.history, err = a.History(*now); err != nil {
		return nil, err
	}
	if r.history != approval.Untouched && !a.Resumable() {
		return nil, approval.Refusal("the plan was not applied, because the state has changed since it was made: plan again")
	}
	switch {
	case a.Unplanned:
		r.approved = &plan.Plan{}
	case a.PlanFile != "":
		r.approved, err = r.show(ctx, a.PlanFile)
	case a.PreviewFile != "":
		r.approved, err = a.ReadPreview(r.lastRender().Groups)
	default:
		r.approved = &plan.Plan{}
	}
	if err != nil || a.Code == nil {
		return nil, err
	}
	code, given, err := r.describe(ctx, r.checkout, func(name string) bool { return a.Code[name] != nil })
	if err != nil {
		return nil, fmt.Errorf("comparing the unit's code with the approved one: %w", err)
	}
	given.MayLack = a.MayLack
	return append(a.Code.Changes(code), a.Values.Changes(given)...), nil
}

// generatedBlocks lists what the files declare that generate blocks and programs wrote, for a record of version 1.
func (r *replan) generatedBlocks() (addresses []string) {
	tree, err := r.module()
	if r.approval.Blocks == nil || err != nil {
		return nil
	}
	var written []string
	for _, block := range r.config.Generate {
		if slices.Contains(r.approval.Blocks.Unseen, "generate."+block.Name) {
			written = append(written, filepath.Base(block.Path))
		}
	}
	if r.rendered != nil && slices.ContainsFunc(r.approval.Blocks.Unseen, func(name string) bool { return strings.HasPrefix(name, "preprocess.") }) {
		for _, file := range r.rendered.Written {
			written = append(written, file.Name)
		}
	}
	for _, block := range slices.Concat(tree.Written.Blocks, tree.Written.TemplateBlocks()) {
		if slices.Contains(written, block.DefRange.Filename) {
			addresses = append(addresses, module.BlockAddress(block))
		}
	}
	return addresses
}

func (r *replan) ask(ctx context.Context, work string) error {
	problem, out := "the deferred work was not applied, because nobody approved this:"+work+"\n", r.job.Out
	if !out.Interactive() {
		return approval.Refusal(problem + "Plan again, now that the dependencies are applied, and review that")
	}
	yes, err := out.Confirm(ctx, "The approved plan could not show this deferred work:"+work+"\nApply it?")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return approval.Refusal(problem + "There was nobody to ask. Plan again, now that the dependencies are applied, and review that")
	case !yes:
		return forbidden{errors.New(problem + "The answer was no")}
	}
	return nil
}

func bullets(findings []approval.Finding, hide func(address string) string) string {
	var text strings.Builder
	for _, f := range findings {
		text.WriteString("\n  - " + hide(f.Address) + " " + f.Text)
	}
	return text.String()
}
