package approval

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// A matcher tells whether a value of a new plan is what the approved plan promised.
type matcher struct {
	planned, now Checkout
	// lenient lets null and an empty value match. Providers report as empty, for an object that exists, what they plan
	// as null for a new one.
	lenient bool
}

func (c Comparison) matcher(lenient bool) matcher {
	return matcher{planned: c.Record.Checkout, now: c.Checkout, lenient: lenient}
}

// difference reports whether got fails to fulfil want, and names the attribute if it can.
func (m matcher) difference(want, got cty.Value) (attribute string, differs bool) {
	if m.fulfils(want, got) {
		return "", false
	}
	if isObject(want) && isObject(got) {
		for name, part := range want.Elements() {
			if !got.Type().HasAttribute(name.AsString()) || !m.fulfils(part, got.GetAttr(name.AsString())) {
				return name.AsString(), true
			}
		}
	}
	return "", true
}

// fulfils reports whether got equals want wherever want is known.
func (m matcher) fulfils(want, got cty.Value) bool {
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
		gotAttrs := got.AsValueMap()
		for name, part := range want.AsValueMap() {
			if other, ok := gotAttrs[name]; !ok || !m.fulfils(part, other) {
				return false
			}
		}
		return len(gotAttrs) == want.LengthInt()
	case want.Type().IsTupleType() && got.Type().IsTupleType():
		wants, gots := want.AsValueSlice(), got.AsValueSlice()
		return slices.EqualFunc(wants, gots, m.fulfils) || !want.IsWhollyKnown() && m.fulfilsAsSet(wants, gots)
	}
	return want.RawEquals(got)
}

// fulfilsAsSet is for items that differ by position. A plan's JSON spells a set as a list, and the unknown items of a set
// may change places or merge once they are known. Only what a set can do is allowed: its known items keep their order,
// it has no item twice, and its strings and numbers are sorted, with the unknown ones last.
func (m matcher) fulfilsAsSet(wants, gots []cty.Value) bool {
	if len(gots) > len(wants) || !maybeSet(wants) || !maybeSet(gots) {
		return false
	}
	rest := gots
	for _, want := range wants {
		fulfils := func(got cty.Value) bool { return m.fulfils(want, got) }
		if next := slices.IndexFunc(rest, fulfils); want.IsWhollyKnown() && next >= 0 {
			rest = rest[next+1:]
		} else if want.IsWhollyKnown() || !slices.ContainsFunc(gots, fulfils) {
			return false
		}
	}
	return m.eachHasItsOwn(gots, wants)
}

// maybeSet reports whether items are in an order in which the engine would write a set.
func maybeSet(items []cty.Value) bool {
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

// eachHasItsOwn reports whether every item can be given a promise that it fulfils and no other item has.
func (m matcher) eachHasItsOwn(items, promises []cty.Value) bool {
	holder := slices.Repeat([]int{-1}, len(promises))
	var place func(item int, tried []bool) bool
	place = func(item int, tried []bool) bool {
		for p, promise := range promises {
			if !tried[p] && m.fulfils(promise, items[item]) {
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
