package config

import "slices"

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
	merged := &block{schema: child.schema, label: child.label, at: child.at, blocks: slices.Clone(parent.blocks)}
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
	case rule == byAttribute:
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
