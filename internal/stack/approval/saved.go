package approval

import (
	"context"
	"maps"
	"slices"
	"strings"

	"furrow/internal/engine"
	"furrow/internal/hclfile"
	"furrow/internal/proc"
	"furrow/internal/stack/preview"
	"furrow/internal/tfmodule"
	"furrow/internal/unit"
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
		s.Env, again = variablesForSavedPlan(module, s.Env, a.job.Args)
		return s.Execute(ctx, s.Args.WithCommand("apply").Without(planningFlags()...).With(again...))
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
	if a.record == nil {
		return
	}
	if now, err := preview.Declared(s); err == nil {
		for _, address := range now.Additions(a.record.Module) {
			s.Out.Log.Warn(address + " was added after the approval, and is not created. Plan again to include it.")
		}
	}
}
