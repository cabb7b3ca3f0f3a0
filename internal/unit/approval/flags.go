package approval

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/tf/engine"
)

// planningFlags decide what a plan holds. The engine refuses most of them beside a saved plan.
func planningFlags() []string {
	return append(engine.TargetingFlags(), "-var", "-var-file", "-replace", "-destroy", "-refresh", "-refresh-only", "-invoke")
}

// checkFlags refuses an apply that asks for another scope than was planned. The engine would apply the plan regardless.
func (r *record) checkFlags(args engine.Args) error {
	planned := engine.ParseArgs([]string{"plan"}).With(r.Flags...)
	if args.Has("-refresh-only") && !planned.Has("-refresh-only") {
		return Refusal("the plan was made without -refresh-only: plan again with it, or leave it out")
	}
	for _, flag := range args.Flags(append(engine.TargetingFlags(), "-replace")...) {
		if !slices.Contains(planned.Values(flag.Name), flag.Value) {
			return Refusal(fmt.Sprintf("the plan was made without %s=%s: plan again with it, or leave it out", flag.Name, flag.Value))
		}
	}
	return nil
}

// storableFlags returns the flags that repeat a plan, and the names of the variables whose -var may not be stored.
func storableFlags(args engine.Args, storable []string) (flags, withheld []string) {
	flags = args.Only(planningFlags()...).Without("-var", "-var-file").List()
	command := slices.Index(flags, args.Command())
	flags = slices.Delete(flags, command, command+1)
	for _, flag := range args.Flags("-var", "-var-file") {
		if name, _, _ := strings.Cut(flag.Value, "="); flag.Name == "-var" && !slices.Contains(storable, name) {
			withheld = append(withheld, name)
		} else {
			flags = append(flags, flag.Name+"="+flag.Value)
		}
	}
	return flags, withheld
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

func withoutReplacing(args engine.Args, done func(address string) bool) engine.Args {
	kept := args.Without("-replace")
	for _, address := range slices.DeleteFunc(args.Values("-replace"), done) {
		kept = kept.With("-replace=" + address)
	}
	return kept
}
