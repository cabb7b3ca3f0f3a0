package config

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A strategy is how a child's document is merged over a parent's.
type strategy int

const (
	shallowMerge strategy = iota
	deepMerge
	noMerge
	overlay // an autoinclude over its unit: shallow, and never in conflict
)

// A blockMerge says what becomes of a block that parent and child both have.
type blockMerge int

const (
	takeChild blockMerge = iota
	byAttribute
	keepParent
	refuseBoth
)

// merge returns a new block, and changes neither of its arguments.
func merge(parent, child *block, how strategy) (*block, error) {
	merged := &block{schema: child.schema, label: child.label, at: child.at, expanded: child.expanded, key: child.key, blocks: slices.Clone(parent.blocks)}
	if len(parent.fields)+len(child.fields) > 0 {
		for i := range child.schema.attrs {
			mergeField(merged, &child.schema.attrs[i], parent, child, how)
		}
	}
	for _, own := range child.blocks {
		i := slices.IndexFunc(merged.blocks, func(b *block) bool { return b.schema == own.schema && b.label == own.label })
		if i < 0 {
			merged.blocks = append(merged.blocks, own)
			continue
		}
		var err error
		if merged.blocks[i], err = mergeNested(merged.blocks[i], own, how); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func mergeNested(parent, child *block, how strategy) (*block, error) {
	rule := child.schema.shallow
	if how == deepMerge {
		rule = child.schema.deep
	}
	switch {
	case (parent.expanded == nil) != (child.expanded == nil):
		return nil, bothPlainAndExpanded(parent, child)
	case rule == byAttribute || child.expanded != nil: // the instances of expanded blocks are merged by key
		return merge(parent, child, how)
	case rule == keepParent && how != overlay:
		return parent, nil
	case rule == refuseBoth && how != overlay:
		return nil, duplicateGenerate(parent, child, `Rename one of them, or include with merge_strategy = "deep" to replace it.`)
	}
	return child, nil
}

func mergeField(merged *block, attr *attrSchema, parent, child *block, how strategy) {
	inherited, inParent := parent.fields[attr.name]
	own, inChild := child.fields[attr.name]
	if !inParent && !inChild {
		return
	}
	rule := attr.shallow
	if how == deepMerge {
		rule = attr.deep
	}
	if rule == nil || (how == overlay && attr.oneSided) {
		rule = childIfSet
	}
	f := field{value: rule(parent.get(attr.name), child.get(attr.name)), at: inherited.at}
	if inChild {
		f.at, f.parts = own.at, own.sources()
	}
	if inParent {
		f.parts = slices.Concat(f.parts, inherited.sources())
	}
	merged.set(attr.name, f)
}

// sources lists the unmerged fields that went into f, the winner first.
func (f field) sources() []field {
	if f.parts == nil {
		return []field{f}
	}
	return f.parts
}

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
