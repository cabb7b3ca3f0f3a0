package approval

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/plan"
)

// differs reports whether something that was known of a promised value no longer holds, and names the attribute if it
// can. kept says that the object stays although its replacement was planned: providers then report as empty what a new
// object would have left null.
func differs(promised, actual plan.Value, kept bool) (attribute string, found bool) {
	want, wantErr := promised.Decode()
	got, gotErr := actual.Decode()
	switch {
	case wantErr != nil || gotErr != nil:
	case fulfils(want, got, kept):
		return "", false
	case want.Type().IsObjectType() && got.Type().IsObjectType():
		for name, part := range want.Elements() {
			if !got.Type().HasAttribute(name.AsString()) || !fulfils(part, got.GetAttr(name.AsString()), kept) {
				return name.AsString(), true
			}
		}
	}
	return "", true
}

// fulfils reports whether got equals want wherever want is known.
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
