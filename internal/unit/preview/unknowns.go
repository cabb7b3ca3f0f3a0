package preview

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
	"furrow/internal/unit/scratch"
	"furrow/render"
)

// unknownVariables returns the variables that an input with unknown parts sets, converted to their types. A type may
// drop every unknown part, and the engine still lacks the value. An input is not among them if the module does not
// declare it, or a var file or -var overrides it.
func unknownVariables(s *unit.Prepared) (map[string]cty.Value, error) {
	if len(s.Unknown) == 0 {
		return nil, nil
	}
	mod, err := load(s)
	if err != nil {
		return nil, err
	}
	values, diags := module.ResolveVariables(mod, module.VariableSources{Env: s.Env, Args: s.Args, Inputs: s.Inputs})
	variables := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(s.Unknown)) {
		diags = append(diags, values.Invalid[name]...)
		if value, set := values.Known[name]; set && (!value.IsWhollyKnown() || !isOverridden(s, mod, name)) {
			variables[name] = value
		}
	}
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	return variables, nil
}

// isOverridden reports whether a variable has a value even if nothing is known of its input.
func isOverridden(s *unit.Prepared, mod *module.Module, name string) bool {
	values, _ := module.ResolveVariables(mod, module.VariableSources{Env: s.Env, Args: s.Args, Inputs: map[string]cty.Value{name: cty.DynamicVal}})
	return values.Known[name].IsKnown()
}

// unknowns moves each plan of a session into a scratch copy, in which the variables are unknown.
type unknowns struct {
	*try
	variables map[string]cty.Value
	next      func(context.Context, proc.Command) error

	probeDir string // in the vault
}

func (u *unknowns) removeProbe() {
	if u.probeDir != "" {
		_ = os.RemoveAll(u.probeDir) // the vault tries again
	}
}

// launch stands in for the session's Launch.
func (u *unknowns) launch(ctx context.Context, cmd proc.Command) (err error) {
	args := engine.ParseArgs(cmd.Args)
	switch {
	case args.Command() == "show" && u.probeDir != "" && !slices.Contains(args.Positional(), u.file):
		cmd.Args = args.WithPositional(filepath.Join(u.probeDir, "probe")).List()
		fallthrough
	case args.Command() != "plan":
		return u.next(ctx, cmd)
	case args.Has("-chdir"):
		return u.postponeUnit("a plan with -chdir cannot take unknown inputs")
	case isProbe(args): // its plan is made with unknowns too, so it belongs in the vault
		u.removeProbe()
		if u.probeDir, err = u.Vault.Dir(); err != nil {
			return err
		}
		args = args.Without("-out").With("-out=" + filepath.Join(u.probeDir, "probe"))
	}
	return u.planInCopy(ctx, cmd, args)
}

func (u *unknowns) planInCopy(ctx context.Context, cmd proc.Command, args engine.Args) error {
	t, err := loadTree(u.session)
	if err != nil {
		return err
	}
	dir, err := u.Vault.Dir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source := scratch.Source{Dir: u.session.Dir, Root: t.root, Children: t.modules(), Variables: u.variables}
	copied, err := scratch.Make(dir, source)
	if _, noLinks := errors.AsType[*os.LinkError](err); noLinks {
		return u.postponeUnit("planning with unknown inputs needs symbolic links, which could not be made")
	} else if err != nil {
		return err
	}
	cmd.Dir, cmd.Env = copied.Dir, cmd.Env.With(copied.Env)
	return u.planAround(ctx, cmd, args, newDeferral(t, source.Seen, u.inputs()))
}

// planAround plans all that does not wait. If the engine refuses some blocks for unknown keys, it runs again without
// them. Only the last run is shown.
func (u *unknowns) planAround(ctx context.Context, cmd proc.Command, all engine.Args, waiting *deferral) error {
	probes := isProbe(all)
	if !probes {
		waiting.limitTo(u.session.Args.Values("-target"))
	}
	waiting.holdSettings()
	for {
		args, plannable := waiting.narrow(all)
		switch {
		case probes && !isProbe(args):
			return u.postponeUnit("a template reads something that cannot be planned yet")
		case waiting.isIndivisible(u.session.Args, u.given):
			return u.postponeUnit("its backend, its encryption or -exclude leaves no way to plan only a part")
		case !plannable, !probes && u.mocksWouldHelp(ctx, slices.Concat(u.renderDeferred(), waiting.list())):
			return u.postpone(waiting.list())
		}
		var held heldOutput
		err := u.next(ctx, held.command(cmd, args))
		if exit, failed := errors.AsType[*proc.ExitError](err); failed && exit.Code == 1 && ctx.Err() == nil {
			failures := held.failures(exit)
			ownTargets := !probes && !u.given.IsTargeted() || !slices.Equal(args.Values("-target"), all.Values("-target"))
			switch {
			case slices.ContainsFunc(failures, needsStaticValue):
				return u.postponeUnit("the engine needs them before it can plan anything")
			case ownTargets && slices.ContainsFunc(failures, isSplitMove):
				return u.postponeUnit("a moved block keeps the engine from planning only a part")
			case waiting.holdBlamed(failures):
				continue
			}
		}
		if !probes {
			u.plan.Targets, u.plan.Deferred = args.Values("-target"), waiting.list()
		}
		held.release(cmd)
		return err
	}
}

// inputs are the unit's inputs for the unknown variables, with the marks that say what they await.
func (u *unknowns) inputs() map[string]cty.Value {
	inputs := make(map[string]cty.Value, len(u.variables))
	for name := range u.variables {
		inputs[name] = u.session.Unknown[name]
	}
	return inputs
}

func (u *unknowns) postponeUnit(reason string) error {
	return u.postpone([]render.Deferred{{Awaited: value.AwaitedBy(cty.ObjectVal(u.inputs())), Reason: reason}})
}

// postpone stands for a call of the engine that is not made. Its error ends the session's Execute, and no user sees it.
func (u *unknowns) postpone(deferred []render.Deferred) error {
	u.postponed, u.heard, u.plan.Targets, u.plan.Deferred = true, nil, nil, deferred
	return errors.New("the plan is deferred")
}
