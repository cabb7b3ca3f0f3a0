package approval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

// verdict is how a real plan compares with the approved one.
type verdict struct {
	breaches    []finding // what was not approved
	destructive []finding // deferred work that needs a yes of its own
	creating    []string  // the instances that deferred work creates
}

// finding names an address, and in its text perhaps an attribute, but never a value.
type finding struct{ address, text string }

// bookkeeping begins the address of each resource that furrow renders for its own use.
const bookkeeping = "terraform_data.furrow_"

// judge compares the plan of a module, which is as it is now, with the approved one.
func (r *record) judge(approved, actual *plan.Plan, now *preview.Module) (v verdict) {
	promised, added := map[string][]plan.Change{}, now.Additions(r.Module)
	for _, change := range approved.Changes {
		promised[change.Address] = append(promised[change.Address], change)
	}
	for _, change := range actual.Changes {
		breach := firstBreach(promised[change.Address], change)
		switch origin := now.Origin(change.Address); {
		case breach == "":
		case slices.Contains(added, origin), slices.ContainsFunc(added, func(block string) bool { return plan.InBlock(change.Address, block) }):
			v.breaches = append(v.breaches, finding{change.Address, wouldBe(change.Action) + ", but was added after the approval"})
		case !r.isDeferred(change, origin):
			v.breaches = append(v.breaches, finding{change.Address, breach})
		case change.Action == plan.Create:
			v.creating = append(v.creating, change.Address)
		case change.Tainted && slices.Contains(r.Creating, change.Address): // an earlier try left it half made
		case !isHarmless(change):
			v.destructive = append(v.destructive, finding{change.Address, wouldBe(change.Action)})
		}
	}
	if !r.Deferred {
		v.breaches = append(v.breaches, outputBreaches(approved.Outputs, actual.Outputs)...)
	}
	return v
}

func outputBreaches(approved, actual plan.Outputs) (breaches []finding) {
	for _, name := range slices.Sorted(maps.Keys(actual)) {
		promise, wasPlanned := approved[name]
		if !wasPlanned || !actual[name].Changes {
			continue
		}
		if _, found := differs(promise.Value, actual[name].Value, false); found {
			breaches = append(breaches, finding{"output." + name, "would get another value than was approved"})
		}
	}
	return breaches
}

// isDeferred reports whether a change belongs to the work that the plan could not show.
func (r *record) isDeferred(change plan.Change, origin string) bool {
	block := plan.RootBlock(change.Address)
	switch {
	case !r.Deferred:
		return false
	case strings.HasPrefix(block, bookkeeping):
		return true
	case len(r.Targets) == 0, slices.Contains(r.Waiting, block):
		return true
	case slices.ContainsFunc(r.Targets, func(target string) bool { return plan.RootBlock(target) == block }):
		return false
	}
	// A plan that leaves blocks out also leaves out the removal of what the module no longer declares.
	return slices.Contains(r.Waiting, origin) || change.Action == plan.Delete || change.Action == plan.Forget
}

// replacedAlready lists the instances that -replace would replace once more, since an earlier try has done so.
func replacedAlready(approved, actual *plan.Plan) (addresses []string) {
	for _, change := range actual.Changes {
		if change.Requested && slices.ContainsFunc(approved.Changes, func(promise plan.Change) bool {
			return promise.Address == change.Address && !promise.Deposed && promise.ID != "" && promise.ID != change.ID
		}) {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}

func isHarmless(change plan.Change) bool {
	return strings.HasPrefix(change.Address, bookkeeping) ||
		slices.Contains([]plan.Action{plan.Create, plan.Update, plan.Import, plan.Move}, change.Action)
}

// firstBreach says why none of the promises for an address covers a change, or returns "".
func firstBreach(promises []plan.Change, change plan.Change) string {
	breach := wouldBe(change.Action) + ", which the approved plan does not have"
	for _, promise := range promises {
		switch {
		case promise.Deposed && !change.Deposed:
		case !mayBecome(promise, change):
			breach = fmt.Sprintf("%s, but the approved plan has it %s", wouldBe(change.Action), participle(promise.Action))
		case change.Imported && !promise.Imported, change.MovedFrom != "" && change.MovedFrom != promise.MovedFrom:
			breach = "would be imported or moved, which the approved plan does not have"
		case change.Action != plan.Create && change.Action != plan.Update && change.Action != plan.Replace:
			return ""
		default:
			attribute, found := differs(promise.After, change.After, promise.Action == plan.Replace && change.Action == plan.Update)
			if !found {
				return ""
			}
			breach = "would get another value for " + cmp.Or(attribute, "its attributes") + " than was approved"
		}
	}
	return breach
}

// mayBecome allows less than was approved, and what is left of an approved action that failed half way.
func mayBecome(promise, change plan.Change) bool {
	switch {
	case change.Deposed:
		return promise.Action == plan.Replace || promise.Deposed && promise.Action == change.Action
	case change.Action == plan.Import || change.Action == plan.Move: // the rest of it became a no-op
		return true
	case promise.Action == plan.Replace:
		return slices.Contains([]plan.Action{plan.Replace, plan.Update, plan.Create}, change.Action)
	case promise.Action == plan.Create && change.Action == plan.Replace:
		return change.Tainted
	}
	return promise.Action == change.Action
}

func wouldBe(action plan.Action) string { return "would be " + participle(action) }

func participle(action plan.Action) string {
	switch action {
	case plan.Delete:
		return "destroyed"
	case plan.Forget:
		return "forgotten"
	}
	return strings.TrimSuffix(string(action), "e") + "ed"
}
