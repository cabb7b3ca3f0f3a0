package plan

import (
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
)

// Origin says why an object and its code disagree.
type Origin string

// The origins.
const (
	FromCode  Origin = ""      // the code, or what it is given, has changed
	FromDrift Origin = "drift" // the object was changed outside the engine, and the plan only puts it back
	FromBoth  Origin = "both"
)

// Drift is an object that the refresh found to differ from the state.
type Drift struct {
	Address string `json:"address"`
	Action  Action `json:"action"` // what happened to it: Update or Delete
	// Attributes names the top-level attributes that an Update changed.
	Attributes []string `json:"attributes,omitempty"`
}

// readDrift sets Drift, and the Origin of each change.
func (p *Plan) readDrift(doc *document) {
	recorded := map[string]cty.Value{} // what the state held for each object that has drifted
	for _, resource := range doc.Drift {
		if resource.Change == nil || resource.Mode != tfjson.ManagedResourceMode || IsOwn(resource.Address) {
			continue
		}
		found := newChange(resource)
		drift := Drift{Address: found.Address, Action: found.Action}
		if found.Action == Update {
			drift.Attributes = differing(found.Before, found.After)
		}
		if found.Action == Delete || len(drift.Attributes) > 0 {
			p.Drift, recorded[found.Address] = append(p.Drift, drift), found.Before
		}
	}
	for i, change := range p.Changes {
		if former, drifted := recorded[change.Address]; drifted {
			p.Changes[i].Origin = change.origin(former)
		}
	}
}

// origin compares the change of an object that has drifted with the values that the state recorded for the object.
func (c Change) origin(recorded cty.Value) Origin {
	edited, planned := differing(recorded, c.After), differing(c.Before, c.After)
	switch {
	case c.Action == Create && len(edited) == 0:
		return FromDrift
	case c.Action == Create:
		return FromBoth
	case c.Action != Update && c.Action != Replace:
		return FromCode
	case !slices.ContainsFunc(differing(recorded, c.Before), func(name string) bool { return slices.Contains(planned, name) }):
		return FromCode
	case slices.ContainsFunc(edited, func(name string) bool { return slices.Contains(planned, name) }):
		return FromBoth
	}
	return FromDrift
}

// OnlyAwaits reports whether an existing object changes only because some of its new values are not known yet.
func (c Change) OnlyAwaits() bool {
	return (c.Action == Update || c.Action == Replace) && !c.Tainted && !c.Requested && len(differing(c.Before, c.After)) == 0
}

// differing names, in order, the attributes that are known to differ between two objects.
func differing(a, b cty.Value) (names []string) {
	all := map[string]cty.Value{}
	maps.Copy(all, attributes(a))
	maps.Copy(all, attributes(b))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if differs(attributeOf(a, name), attributeOf(b, name)) {
			names = append(names, name)
		}
	}
	return names
}

// differs takes null and empty for the same, since providers turn one into the other when they refresh.
func differs(a, b cty.Value) bool {
	switch {
	case !a.IsKnown() || !b.IsKnown() || isEmpty(a) && isEmpty(b):
		return false
	case a.Type().IsObjectType() && b.Type().IsObjectType():
		return len(differing(a, b)) > 0
	case a.Type().IsTupleType() && b.Type().IsTupleType():
		return !slices.EqualFunc(a.AsValueSlice(), b.AsValueSlice(), func(x, y cty.Value) bool { return !differs(x, y) })
	}
	return !a.RawEquals(b)
}

func isEmpty(v cty.Value) bool {
	return v.IsNull() || v.RawEquals(cty.StringVal("")) || v.CanIterateElements() && v.LengthInt() == 0
}

func attributes(object cty.Value) map[string]cty.Value {
	if !object.IsKnown() || object.IsNull() || !object.Type().IsObjectType() {
		return nil
	}
	return object.AsValueMap()
}

func attributeOf(object cty.Value, name string) cty.Value {
	switch {
	case !object.IsKnown():
		return cty.DynamicVal
	case object.IsNull() || !object.Type().IsObjectType() || !object.Type().HasAttribute(name):
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return object.GetAttr(name)
}
