package approval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/stack/preview"
	"furrow/internal/tfplan"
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
func (r *record) judge(approved, actual *tfplan.Plan, now *preview.Module) (v verdict) {
	promised, added := map[string][]tfplan.Change{}, now.Additions(r.Module)
	for _, change := range approved.Changes {
		promised[change.Address] = append(promised[change.Address], change)
	}
	for _, change := range actual.Changes {
		breach := firstBreach(promised[change.Address], change)
		switch origin := now.Origin(change.Address); {
		case breach == "":
		case slices.Contains(added, origin), slices.ContainsFunc(added, func(block string) bool { return tfplan.InBlock(change.Address, block) }):
			v.breaches = append(v.breaches, finding{change.Address, wouldBe(change.Action) + ", but was added after the approval"})
		case !r.isDeferred(change, origin):
			v.breaches = append(v.breaches, finding{change.Address, breach})
		case change.Action == tfplan.Create:
			v.creating = append(v.creating, change.Address)
		case change.Tainted && slices.Contains(r.Creating, change.Address): // an earlier try left it half made
		case !isHarmless(change):
			v.destructive = append(v.destructive, finding{change.Address, wouldBe(change.Action)})
		}
	}
	if r.Deferred {
		return v
	}
	for _, name := range slices.Sorted(maps.Keys(actual.Outputs)) {
		before, wasPlanned := approved.Outputs[name]
		if after := actual.Outputs[name]; wasPlanned && after.Changes && differs(before.Value, after.Value, false) != nil {
			v.breaches = append(v.breaches, finding{"output." + name, "would get another value than was approved"})
		}
	}
	return v
}

// isDeferred reports whether a change belongs to the work that the plan could not show.
func (r *record) isDeferred(change tfplan.Change, origin string) bool {
	block := tfplan.RootBlock(change.Address)
	switch {
	case !r.Deferred:
		return false
	case strings.HasPrefix(block, bookkeeping):
		return true
	case len(r.Targets) == 0, slices.Contains(r.Waiting, block):
		return true
	case slices.ContainsFunc(r.Targets, func(target string) bool { return tfplan.RootBlock(target) == block }):
		return false
	}
	// A plan that leaves blocks out also leaves out the removal of what the module no longer declares.
	return slices.Contains(r.Waiting, origin) || change.Action == tfplan.Delete || change.Action == tfplan.Forget
}

// replacedAlready lists the instances that -replace would replace once more, since an earlier try has done so.
func replacedAlready(approved, actual *tfplan.Plan) (addresses []string) {
	for _, change := range actual.Changes {
		if change.Requested && slices.ContainsFunc(approved.Changes, func(promise tfplan.Change) bool {
			return promise.Address == change.Address && !promise.Deposed && promise.ID != "" && promise.ID != change.ID
		}) {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}

func isHarmless(change tfplan.Change) bool {
	return strings.HasPrefix(change.Address, bookkeeping) ||
		slices.Contains([]tfplan.Action{tfplan.Create, tfplan.Update, tfplan.Import, tfplan.Move}, change.Action)
}

// firstBreach says why none of the promises for an address covers a change, or returns "".
func firstBreach(promises []tfplan.Change, change tfplan.Change) string {
	breach := wouldBe(change.Action) + ", which the approved plan does not have"
	for _, promise := range promises {
		switch {
		case promise.Deposed && !change.Deposed:
		case !mayBecome(promise, change):
			breach = fmt.Sprintf("%s, but the approved plan has it %s", wouldBe(change.Action), participle(promise.Action))
		case change.Imported && !promise.Imported, change.MovedFrom != "" && change.MovedFrom != promise.MovedFrom:
			breach = "would be imported or moved, which the approved plan does not have"
		case change.Action != tfplan.Create && change.Action != tfplan.Update && change.Action != tfplan.Replace:
			return ""
		default:
			path := differs(promise.After, change.After, promise.Action == tfplan.Replace && change.Action == tfplan.Update)
			if path == nil {
				return ""
			}
			breach = "would get another value for " + append(path, "its attributes")[0] + " than was approved"
		}
	}
	return breach
}

// mayBecome allows less than was approved, and what is left of an approved action that failed half way.
func mayBecome(promise, change tfplan.Change) bool {
	switch {
	case change.Deposed:
		return promise.Action == tfplan.Replace || promise.Deposed && promise.Action == change.Action
	case change.Action == tfplan.Import || change.Action == tfplan.Move: // the rest of it became a no-op
		return true
	case promise.Action == tfplan.Replace:
		return slices.Contains([]tfplan.Action{tfplan.Replace, tfplan.Update, tfplan.Create}, change.Action)
	case promise.Action == tfplan.Create && change.Action == tfplan.Replace:
		return change.Tainted
	}
	return promise.Action == change.Action
}

func wouldBe(action tfplan.Action) string { return "would be " + participle(action) }

func participle(action tfplan.Action) string {
	switch action {
	case tfplan.Delete:
		return "destroyed"
	case tfplan.Forget:
		return "forgotten"
	}
	return strings.TrimSuffix(string(action), "e") + "ed"
}

// differs returns nil if all that was known of a promised value still holds. Otherwise it returns the attribute that
// differs, if the value has attributes. kept says that the object stays although its replacement was planned: providers
// then report as empty what a new object would have left null.
func differs(promised, actual tfplan.Value, kept bool) (attribute []string) {
	want, wantErr := promised.Decode()
	got, gotErr := actual.Decode()
	switch {
	case wantErr != nil || gotErr != nil:
		return []string{}
	case fulfils(want, got, kept):
		return nil
	case want.Type().IsObjectType() && got.Type().IsObjectType():
		for name, part := range want.Elements() {
			if !got.Type().HasAttribute(name.AsString()) || !fulfils(part, got.GetAttr(name.AsString()), kept) {
				return []string{name.AsString()}
			}
		}
	}
	return []string{}
}

func fulfils(want, got cty.Value, kept bool) bool {
	switch {
	case !want.IsKnown():
		return true
	case !got.IsKnown():
		return false
	case want.IsNull() || got.IsNull():
		return want.IsNull() == got.IsNull() || kept && isEmpty(want) && isEmpty(got)
	case want.Type().IsObjectType() && got.Type().IsObjectType():
		gotAttrs := got.AsValueMap()
		for name, part := range want.AsValueMap() {
			if other, ok := gotAttrs[name]; !ok || !fulfils(part, other, kept) {
				return false
			}
		}
		return len(gotAttrs) == want.LengthInt()
	case want.Type().IsTupleType() && got.Type().IsTupleType():
		return itemsFulfil(want, got, kept)
	}
	return want.RawEquals(got)
}

// itemsFulfil compares in order. But JSON spells a set as a list too, and the items of a set that had unknown parts
// may change places or merge once they are known.
func itemsFulfil(want, got cty.Value, kept bool) bool {
	wants, gots := want.AsValueSlice(), got.AsValueSlice()
	if slices.EqualFunc(wants, gots, func(w, g cty.Value) bool { return fulfils(w, g, kept) }) {
		return true
	}
	if want.IsWhollyKnown() || len(gots) > len(wants) {
		return false
	}
	for _, w := range wants {
		if !slices.ContainsFunc(gots, func(g cty.Value) bool { return fulfils(w, g, kept) }) {
			return false
		}
	}
	return eachHasItsOwn(gots, wants, kept)
}

// eachHasItsOwn reports whether every item can be given a promise that it fulfils and no other item has.
func eachHasItsOwn(items, promises []cty.Value, kept bool) bool {
	holder := slices.Repeat([]int{-1}, len(promises))
	var place func(item int, tried []bool) bool
	place = func(item int, tried []bool) bool {
		for p, promise := range promises {
			if !tried[p] && fulfils(promise, items[item], kept) {
				if tried[p] = true; holder[p] < 0 || place(holder[p], tried) {
					holder[p] = item
					return true
				}
			}
		}
		return false
	}
	for item := range items {
		if !place(item, make([]bool, len(promises))) {
			return false
		}
	}
	return true
}

func isEmpty(v cty.Value) bool {
	return v.IsNull() || v.CanIterateElements() && v.LengthInt() == 0 ||
		slices.ContainsFunc([]cty.Value{cty.StringVal(""), cty.False, cty.Zero}, v.RawEquals)
}
