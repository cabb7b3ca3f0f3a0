package config

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A combine gives an attribute's merged value. A side that does not set it is null.
type combine func(parent, child cty.Value) cty.Value

func childOnly(_, child cty.Value) cty.Value { return child }

func parentOnly(parent, _ cty.Value) cty.Value { return parent }

func childIfSet(parent, child cty.Value) cty.Value {
	if child.IsNull() {
		return parent
	}
	return child
}

func childUnlessBlank(parent, child cty.Value) cty.Value {
	if value.Plain(child).RawEquals(cty.StringVal("")) && !parent.IsNull() {
		return parent
	}
	return childIfSet(parent, child)
}

func childIfPositive(parent, child cty.Value) cty.Value {
	if n := value.Plain(child); n.IsKnown() && !n.IsNull() && n.AsBigFloat().Sign() <= 0 {
		return parent
	}
	return childIfSet(parent, child)
}

func deeply(parent, child cty.Value) cty.Value {
	if parent.IsNull() || child.IsNull() {
		return childIfSet(parent, child)
	}
	return value.MergeDeep(parent, child)
}

// deeplyAsJSON also turns sets into lists, as Terragrunt's merge through JSON does.
func deeplyAsJSON(parent, child cty.Value) cty.Value {
	if parent.IsNull() || child.IsNull() {
		return childIfSet(parent, child)
	}
	return value.Loose(value.MergeDeep(parent, child))
}

func parentThenChild(parent, child cty.Value) cty.Value { return deeply(parent, child) }

func childThenParent(parent, child cty.Value) cty.Value { return deeply(child, parent) }

// united joins two lists of strings without repeats.
func united(parent, child cty.Value) cty.Value {
	return rearranged(parent, child, func(items []cty.Value) []cty.Value {
		var distinct []cty.Value
		for _, item := range items {
			if !slices.ContainsFunc(distinct, item.RawEquals) {
				distinct = append(distinct, item)
			}
		}
		return distinct
	})
}

func unitedAndSorted(parent, child cty.Value) cty.Value {
	return rearranged(parent, child, func(items []cty.Value) []cty.Value {
		slices.SortFunc(items, func(a, b cty.Value) int { return strings.Compare(a.AsString(), b.AsString()) })
		return slices.CompactFunc(items, cty.Value.RawEquals)
	})
}

func rearranged(parent, child cty.Value, rearrange func([]cty.Value) []cty.Value) cty.Value {
	joined := parentThenChild(parent, child)
	if joined.IsNull() || !joined.IsWhollyKnown() {
		return joined
	}
	joined, allMarks := joined.UnmarkDeep()
	return cty.TupleVal(rearrange(joined.AsValueSlice())).WithMarks(allMarks)
}
