package preview

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
)

// A -target that leads into a module with count or for_each has to name the instance.

// maxInstances keeps the command line short. A call with more instances is deferred whole.
const maxInstances = 64

// instanceKeys returns the keys of a call, such as [0] or ["a"], if they follow from the variables. A call without count
// and for_each has one, which is empty.
func (f *forecast) instanceKeys(call *hcl.Block) (keys []string, known bool) {
	needed := keysOf(call)
	if len(needed) == 0 {
		return []string{""}, true
	}
	if f == nil || len(needed) > 1 {
		return nil, false
	}
	add := func(key cty.Value) { keys = append(keys, module.AddressStep(hcl.TraverseIndex{Key: key})) }
	switch given := f.value(needed[0].Expr); {
	case !given.IsKnown() || given.IsNull():
		return nil, false
	case needed[0].Name == "count":
		number, err := convert.Convert(given, cty.Number)
		if err != nil {
			return nil, false
		}
		count, _ := number.AsBigFloat().Int64()
		for index := range min(count, maxInstances+1) {
			add(cty.NumberIntVal(index))
		}
	case needed[0].Name == "for_each" && (value.IsMapping(given.Type()) || given.Type().IsSetType() && given.IsWhollyKnown()):
		for key := range given.Elements() {
			if key.Type() != cty.String || key.IsNull() {
				return nil, false
			}
			add(key)
		}
	default:
		return nil, false
	}
	return keys, len(keys) <= maxInstances
}

// isSwitchedOff reports whether an object lies in a call without instances, so that the engine evaluates nothing of it.
func (d *Deferral) isSwitchedOff(address string) bool {
	call, inner := strings.CutSuffix(address, "."+d.refs.objects[address].local)
	return inner && (len(d.refs.objects[call].instanceKeys) == 0 || d.isSwitchedOff(call))
}

// instances spells an object's address for each instance of the calls that lead to it, also for those that only the
// state still has.
func (d *Deferral) instances(address string) []string {
	local := d.refs.objects[address].local
	call, inner := strings.CutSuffix(address, "."+local)
	if !inner {
		return []string{address}
	}
	var found []string
	for _, instance := range d.instances(call) {
		keys := slices.Clone(d.refs.objects[call].instanceKeys)
		if !slices.Contains(keys, "") {
			keys = append(keys, d.storedKeys(instance)...)
		}
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			found = append(found, instance+key+"."+local)
		}
	}
	return found
}

// storedKeys lists the keys with which a module call has objects in the state.
func (d *Deferral) storedKeys(call string) (keys []string) {
	for _, resource := range d.state.Resources {
		if !plan.Covers(call, resource.Module) {
			continue
		}
		if rest := resource.Module[len(call):]; !strings.HasPrefix(rest, "[") {
			keys = append(keys, "")
		} else if path, err := module.ParseAddress("call" + rest); err == nil {
			keys = append(keys, module.AddressStep(path[1]))
		}
	}
	return keys
}
