package approval

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
)

// applyFile has the engine apply a saved plan, and nothing but that.
func (a *application) applyFile(ctx context.Context, file string) (unit.Result, error) {
	job := a.job
	job.Args = job.Args.Without(planningFlags()...).WithPositional(file) // a destroy stays one for hooks and prevent_destroy
	job.Step = func(ctx context.Context, s *unit.Prepared) error {
		a.warnOfAdditions(s)
		module, diags := module.LoadRendered(s.Dir, s.Engine.OpenTofu)
		if diags.HasErrors() {
			return syntax.Err(diags)
		}
		var again []string
		s.Env, again = variablesForSavedPlan(module, s.Env, a.job.Args, a.variableFlags(s))
		return s.Execute(ctx, s.Args.WithCommand("apply").Without(planningFlags()...).With(again...))
	}
	return a.planner.Runner.Run(ctx, job)
}

// variableFlags are those with which the unit is planned: from extra_arguments, the approved plan and this run.
func (a *application) variableFlags(s *unit.Prepared) engine.Args {
	args := a.job.Args.Only("-var", "-var-file").WithCommand("plan")
	if a.record != nil {
		args = args.WithFirst(a.record.Flags...)
	}
	return s.As(args).Args
}

// variablesForSavedPlan leaves the engine only the variables that a plan cannot supply. OpenTofu 1.11 would take any
// other over the plan's value, and so apply what nobody approved.
func variablesForSavedPlan(mod *module.Module, env proc.Env, args, planned engine.Args) (_ proc.Env, flags []string) {
	settings := preview.SettingsVariables(mod)
	needed := func(name string) bool {
		return mod.Variables[name] != nil && mod.Variables[name].Ephemeral || slices.Contains(settings, name)
	}
	var resolved module.Values // a var file cannot be passed, as it sets other variables too
	if len(planned.Flags("-var", "-var-file")) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(mod.Variables)), needed) {
		resolved, _ = module.ResolveVariables(mod, module.VariableSources{Env: env, Args: planned}) // the engine says what it then lacks
	}
	env = maps.Clone(env)
	for name := range mod.Variables {
		if val, set := resolved.Known[name]; !needed(name) {
			delete(env, "TF_VAR_"+name)
		} else if set && !val.IsNull() {
			env["TF_VAR_"+name] = variableText(value.Plain(val))
		}
	}
	for _, given := range args.Values("-var") {
		if name, _, _ := strings.Cut(given, "="); needed(name) {
			flags = append(flags, "-var="+given)
		}
	}
	return env, flags
}

func variableText(val cty.Value) string {
	if val.Type() == cty.String {
		return val.AsString()
	}
	text, _ := value.Source(val) // it was read from text, so it can be written
	return string(text)
}

// warnOfAdditions names what the module gained after the approval, which a saved plan passes over in silence.
func (a *application) warnOfAdditions(s *unit.Prepared) {
	if a.record == nil {
		return
	}
	if now, err := preview.Declared(s); err == nil {
		for _, address := range now.Additions(a.record.Module) {
			s.Out.Log.Warn(address + " was added after the approval, and is not created. Plan again to include it.")
		}
	}
}
