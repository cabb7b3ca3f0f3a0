package approval

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
)

// SetFlags notes how to repeat a plan. effective are the arguments that the engine acted on, and typed those of the
// user's command line. The variables of extra_arguments are not noted, since the unit gives them again. storable names
// the variables whose -var may be stored.
func (r *Record) SetFlags(effective, typed engine.Args, storable []string) {
	variables := func(args engine.Args) (flags []string) {
		for _, flag := range args.Flags(engine.VariableFlags()...) {
			if name, _, _ := strings.Cut(flag.Value, "="); flag.Name == "-var" && !slices.Contains(storable, name) {
				r.Withheld = append(r.Withheld, name)
			} else {
				flags = append(flags, flag.Name+"="+flag.Value)
			}
		}
		return flags
	}
	r.Destroy = effective.Destroys()
	r.Flags = append(effective.Only(engine.ScopeFlags()...).FlagList(), variables(typed)...)
	r.EnvFlags = variables(effective.FromEnv())
}

func planWith(flags []string) engine.Args { return engine.ParseArgs([]string{"plan"}).With(flags...) }

// Replacing lists the addresses that the plan was given with -replace.
func (r *Record) Replacing() []string { return planWith(r.Flags).Values("-replace") }

// CheckScope refuses an apply that asks for another scope than was planned. The engine would apply the plan regardless.
func (r *Record) CheckScope(applying engine.Args) error {
	planned := planWith(r.Flags)
	if applying.Destroys() && !r.Destroy {
		return Refusal("the plan was made without -destroy, and this run destroys: plan again")
	}
	if applying.Has("-refresh-only") && !planned.Has("-refresh-only") {
		return Refusal("the plan was made without -refresh-only: plan again with it, or leave it out")
	}
	for _, flag := range applying.Flags(append(engine.TargetingFlags(), "-replace", "-invoke")...) {
		if !slices.Contains(planned.Values(flag.Name), flag.Value) {
			return Refusal(fmt.Sprintf("the plan was made without %s=%s: plan again with it, or leave it out", flag.Name, flag.Value))
		}
	}
	for _, flag := range planned.Flags("-target", "-target-file") {
		if len(applying.Flags("-target", "-target-file")) > 0 && !slices.Contains(applying.Values(flag.Name), flag.Value) {
			return Refusal(fmt.Sprintf("the plan also has %s=%s, which this run does not ask for: plan again without it, or give no target",
				flag.Name, flag.Value))
		}
	}
	return nil
}

// Repeat returns the command line that makes the plan again, in a checkout with that root. typed are the user's
// arguments of the apply, whose flags for locking, colour and the like it keeps.
func (r *Record) Repeat(typed engine.Args, root string) engine.Args {
	args := typed.AsPlan().Without(engine.ScopeFlags()...).Without("-input").With("-input=false")
	return args.WithFirst(r.moveVarFiles(r.Flags, root)...)
}

// Complete finishes the arguments of Repeat once those of extra_arguments and the environment have been added. The
// environment may not change the scope. applying are the effective arguments of the apply.
func (r *Record) Complete(planning, applying engine.Args, root string) (engine.Args, error) {
	fromEnv := slices.Concat(r.moveVarFiles(r.EnvFlags, root), planning.FromEnv().Without(engine.ScopeFlags()...).FlagList(),
		applying.FromEnv().Only("-var", "-var-file", "-lock", "-lock-timeout", "-parallelism", "-state").FlagList())
	planning = planning.CommandLine().WithFirst(applying.CommandLine().Only("-lock", "-lock-timeout", "-parallelism", "-state").FlagList()...).WithFromEnv(fromEnv...)
	for _, name := range r.Withheld {
		if !slices.ContainsFunc(planning.Values("-var"), func(given string) bool { return strings.HasPrefix(given, name+"=") }) {
			return planning, fmt.Errorf("the plan was made with -var %s, whose value is not saved: pass it to this command too", name)
		}
	}
	return planning.Without("-out", "-json-into", "-generate-config-out", "-detailed-exitcode"), nil
}

// moveVarFiles makes the paths into the plan's checkout lead into the one at root.
func (r *Record) moveVarFiles(flags []string, root string) []string {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		if path, ok := strings.CutPrefix(flag, "-var-file="); ok && r.Checkout.Root != "" {
			if inside, ok := files.Below(r.Checkout.Root, path); ok {
				flags[i] = "-var-file=" + files.From(root, inside)
			}
		}
	}
	return flags
}
