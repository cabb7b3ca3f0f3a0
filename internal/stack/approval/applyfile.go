package approval

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/engine"
	"furrow/internal/hclfile"
	"furrow/internal/marks"
	"furrow/internal/proc"
	"furrow/internal/stack/preview"
	"furrow/internal/tfmodule"
	"furrow/internal/tfvars"
	"furrow/internal/unit"
	"furrow/internal/values"
)

// applyFile has the engine apply a saved plan, and nothing but that.
func (a *application) applyFile(ctx context.Context, file string) (unit.Result, error) {
	job := a.job
	job.Args = job.Args.Without(planningFlags()...).WithPositional(file) // a destroy stays one for hooks and prevent_destroy
	job.Step = func(ctx context.Context, s *unit.Session) error {
		a.warnOfAdditions(s)
		module, diags := tfmodule.LoadRendered(s.Dir, s.Engine.OpenTofu)
		if diags.HasErrors() {
			return hclfile.Err(diags)
		}
		var again []string
		s.Env, again = variablesForSavedPlan(module, s.Env, a.job.Args, a.variableFlags(s))
		return s.Execute(ctx, s.Args.WithCommand("apply").Without(planningFlags()...).With(again...))
	}
	return a.planner.Runner.Run(ctx, job)
}

// variableFlags are those with which the unit is planned: from extra_arguments, the approved plan and this run.
func (a *application) variableFlags(s *unit.Session) engine.Args {
	args := a.job.Args.Only("-var", "-var-file").WithCommand("plan")
	if a.record != nil {
		args = args.WithFirst(a.record.Flags...)
	}
	return s.As(args).Args
}

// variablesForSavedPlan leaves the engine only the variables that a plan cannot supply. OpenTofu 1.11 would take any
// other over the plan's value, and so apply what nobody approved.
func variablesForSavedPlan(module *tfmodule.Module, env proc.Env, args, planned engine.Args) (_ proc.Env, flags []string) {
	settings := preview.SettingsVariables(module)
	needed := func(name string) bool {
		return module.Variables[name] != nil && module.Variables[name].Ephemeral || slices.Contains(settings, name)
	}
	var resolved tfvars.Values // a var file cannot be passed, as it sets other variables too
	if len(planned.Flags("-var", "-var-file")) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(module.Variables)), needed) {
		resolved, _ = tfvars.Resolve(module, tfvars.Sources{Env: env, Args: planned}) // the engine says what it then lacks
	}
	env = maps.Clone(env)
	for name := range module.Variables {
		if value, set := resolved.Known[name]; !needed(name) {
			delete(env, "TF_VAR_"+name)
		} else if set && !value.IsNull() {
			env["TF_VAR_"+name] = variableText(marks.Plain(value))
		}
	}
	for _, given := range args.Values("-var") {
		if name, _, _ := strings.Cut(given, "="); needed(name) {
			flags = append(flags, "-var="+given)
		}
	}
	return env, flags
}

func variableText(value cty.Value) string {
	if value.Type() == cty.String {
		return value.AsString()
	}
	text, _ := values.Literal(value) // it was read from text, so it can be written
	return string(text)
}

// warnOfAdditions names what the module gained after the approval, which a saved plan passes over in silence.
func (a *application) warnOfAdditions(s *unit.Session) {
	if a.record == nil {
		return
	}
	if now, err := preview.Declared(s); err == nil {
		for _, address := range now.Additions(a.record.Module) {
			s.Out.Log.Warn(address + " was added after the approval, and is not created. Plan again to include it.")
		}
	}
}
