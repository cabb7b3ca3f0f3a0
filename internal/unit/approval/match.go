package approval

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// A matcher tells whether a value of a new plan is what the approved plan promised.
//
// A plan's JSON spells a set as a list, and the unknown items of a set may change places or merge once they are known.
// So each comparison comes with the type of the new value. Without one, which is cty.NilType, all items go by position.
// cty.DynamicPseudoType says that the type is not to be had.
type matcher struct {
	planned, now Checkout
	// lenient lets null and an empty value match. Providers report as empty, for an object that exists, what they plan
	// as null for a new one.
	lenient bool
	mayLack []string // as in Record
}

func (c Comparison) matcher(lenient bool) matcher {
	return matcher{planned: c.Record.Checkout, now: c.Checkout, lenient: lenient, mayLack: c.Record.MayLack}
}

// difference reports whether got fails to fulfil want, and names the attribute if it can.
func (m matcher) difference(want, got cty.Value, ty cty.Type) (attribute string, differs bool) {
	if m.fulfils(want, got, ty) {
		return "", false
	}
	if isObject(want) && isObject(got) {
		for key, part := range want.Elements() {
			if name := key.AsString(); !got.Type().HasAttribute(name) || !m.fulfils(part, got.GetAttr(name), attributeType(ty, name)) {
				return name, true
			}
		}
	}
	return "", true
}

// fulfils reports whether got equals want wherever want is known.
func (m matcher) fulfils(want, got cty.Value, ty cty.Type) bool {
	switch {
	case !want.IsKnown():
		return true
	case !got.IsKnown():
		return false
	case want.IsNull() || got.IsNull():
		return want.IsNull() == got.IsNull() || m.lenient && isEmpty(want) && isEmpty(got)
	case want.Type() == cty.String && got.Type() == cty.String:
		return want.RawEquals(got) || m.planned.portable(want.AsString()) == m.now.portable(got.AsString())
	case want.Type().IsObjectType() && got.Type().IsObjectType():
		gotAttrs, lacking := got.AsValueMap(), 0
		for name, part := range want.AsValueMap() {
			if other, ok := gotAttrs[name]; !ok && !part.IsKnown() && slices.Contains(m.mayLack, name) {
				lacking++
			} else if !ok || !m.fulfils(part, other, attributeType(ty, name)) {
				return false
			}
		}
		return len(gotAttrs)+lacking == want.LengthInt()
	case want.Type().IsTupleType() && got.Type().IsTupleType():
		wants, gots := want.AsValueSlice(), got.AsValueSlice()
		if m.fulfilsByPosition(wants, gots, ty) {
			return true
		}
		mayBeSet := ty == cty.DynamicPseudoType && !want.IsWhollyKnown() && isInSetOrder(wants) && isInSetOrder(gots) && m.keepsOrder(wants, gots)
		return (ty.IsSetType() || mayBeSet) && m.fulfilsAsSet(wants, gots, itemType(ty, 0))
	}
	return want.RawEquals(got)
}

// attributeType is the type of an attribute of an object, or of an element of a map.
func attributeType(ty cty.Type, name string) cty.Type {
	switch {
	case ty.IsMapType():
		return ty.ElementType()
	case ty.IsObjectType() && ty.HasAttribute(name):
		return ty.AttributeType(name)
	case ty == cty.DynamicPseudoType:
		return ty
	}
	return cty.NilType
}

func itemType(ty cty.Type, index int) cty.Type {
	switch {
	case ty.IsListType() || ty.IsSetType():
		return ty.ElementType()
	case ty.IsTupleType() && index < ty.Length():
		return ty.TupleElementType(index)
	case ty == cty.DynamicPseudoType:
		return ty
	}
	return cty.NilType
}

func (m matcher) fulfilsByPosition(wants, gots []cty.Value, ty cty.Type) bool {
	if len(wants) != len(gots) {
		return false
	}
	for i, want := range wants {
		if !m.fulfils(want, gots[i], itemType(ty, i)) {
			return false
		}
	}
	return true
}

// fulfilsAsSet reports whether every promise is fulfilled by an item, and every item has a promise of its own.
func (m matcher) fulfilsAsSet(wants, gots []cty.Value, ty cty.Type) bool {
	for _, want := range wants {
		if !slices.ContainsFunc(gots, func(got cty.Value) bool { return m.fulfils(want, got, ty) }) {
			return false
		}
	}
	holder := slices.Repeat([]int{-1}, len(wants))
	var place func(item int, tried []bool) bool
	place = func(item int, tried []bool) bool {
		for p, want := range wants {
			if !tried[p] && m.fulfils(want, gots[item], ty) {
				if tried[p] = true; holder[p] < 0 || place(holder[p], tried) {
					holder[p] = item
					return true
				}
			}
		}
		return false
	}
	for item := range gots {
		if !place(item, make([]bool, len(wants))) {
			return false
		}
	}
	return true
}

// isInSetOrder reports whether items are as the engine would write a set: none twice, strings and numbers sorted, and
// the unknown ones last.
func isInSetOrder(items []cty.Value) bool {
	for i := 1; i < len(items); i++ {
		switch a, b := items[i-1], items[i]; {
		case !b.IsKnown() || b.IsNull():
		case !a.IsKnown() || a.IsWhollyKnown() && a.RawEquals(b):
			return false
		case a.Type() == cty.String && b.Type() == cty.String && a.AsString() > b.AsString(),
			a.Type() == cty.Number && b.Type() == cty.Number && a.GreaterThan(b).True():
			return false
		}
	}
	return true
}

// keepsOrder reports whether the known items of wants are in gots in the same order.
func (m matcher) keepsOrder(wants, gots []cty.Value) bool {
	for _, want := range wants {
		if !want.IsWhollyKnown() {
			continue
		}
		next := slices.IndexFunc(gots, func(got cty.Value) bool { return m.fulfils(want, got, cty.NilType) })
		if next < 0 {
			return false
		}
		gots = gots[next+1:]
	}
	return true
}

func isEmpty(v cty.Value) bool {
	return v.IsNull() || v.CanIterateElements() && v.LengthInt() == 0 ||
		slices.ContainsFunc([]cty.Value{cty.StringVal(""), cty.False, cty.Zero}, v.RawEquals)
}
