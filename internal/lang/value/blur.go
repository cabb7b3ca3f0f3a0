package value

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Blur prepares a value that holds unknowns without a type for conversion. Converting to map(any) gives all elements
// one type, so cty would take the unknown in { a = unknown, b = [] } for an empty tuple. Blur prevents that guess by
// making b unknown too. A string stays, because whatever converts along with a string becomes one.
func Blur(value cty.Value, to cty.Type) cty.Value {
	if to == cty.DynamicPseudoType || !to.HasDynamicTypes() || value.IsWhollyKnown() {
		return value
	}
	plain, found := value.UnmarkDeep()
	b := blurring{neighbours: cty.NewPathSet(), strings: cty.NewPathSet()}
	b.visit([]part{{value: plain}}, to, false)
	blurred, _ := cty.Transform(value, func(path cty.Path, v cty.Value) (cty.Value, error) {
		switch {
		case b.neighbours.Has(path):
			return cty.DynamicVal.WithMarks(found), nil
		case b.strings.Has(path):
			return cty.UnknownVal(cty.String).WithMarks(v.Marks()), nil
		}
		return v, nil
	})
	return blurred
}

// blurring collects the parts that become unknown, and the unknowns that are strings.
type blurring struct{ neighbours, strings cty.PathSet }

type part struct {
	path  cty.Path
	value cty.Value
}

func (p part) isUntypedUnknown() bool {
	return !p.value.IsKnown() && p.value.Type() == cty.DynamicPseudoType
}

func (p part) hasUntypedUnknown() bool {
	return !p.value.IsWhollyKnown() && p.value.Type().HasDynamicTypes()
}

// visit looks at parts that must come out with one type. untyped says that an unknown above stands for one more.
func (b blurring) visit(peers []part, to cty.Type, untyped bool) {
	if !to.HasDynamicTypes() {
		return
	}
	untyped = untyped || slices.ContainsFunc(peers, part.isUntypedUnknown)
	if untyped && to == cty.DynamicPseudoType {
		hasString := slices.ContainsFunc(peers, func(p part) bool { return p.value.Type() == cty.String })
		for _, p := range peers {
			if hasString && p.isUntypedUnknown() {
				b.strings.Add(p.path)
			} else if !hasString && p.value.Type() != cty.DynamicPseudoType {
				b.neighbours.Add(p.path)
			}
		}
		return
	}
	groups, alike := elements(peers)
	all := slices.Concat(slices.Collect(maps.Values(groups))...)
	switch {
	case to.IsSetType() && slices.ContainsFunc(all, part.hasUntypedUnknown): // Neither the length nor the order of such a set is known.
		for _, p := range peers {
			b.neighbours.Add(p.path)
		}
	case to.IsCollectionType():
		b.visit(all, to.ElementType(), untyped)
	case to == cty.DynamicPseudoType && !alike: // they become lists or maps
		b.visit(all, to, untyped)
	default:
		for key, group := range groups {
			b.visit(group, partType(to, key), untyped)
		}
	}
}

// key is an attribute's name or an element's position.
type key struct {
	name  string
	index int
}

// elements groups the elements of some parts by their keys, and reports whether each part has all of those.
func elements(parts []part) (groups map[key][]part, alike bool) {
	groups, alike = map[key][]part{}, true
	var lengths []int
	for _, p := range parts {
		ty := p.value.Type()
		if !p.value.IsKnown() || p.value.IsNull() || !p.value.CanIterateElements() || ty.IsSetType() {
			continue
		}
		index := 0
		for name, element := range p.value.Elements() {
			at, path := key{index: index}, p.path.Index(name)
			if name.Type() == cty.String {
				at = key{name: name.AsString()}
			}
			if ty.IsObjectType() {
				path = p.path.GetAttr(at.name)
			}
			groups[at], index = append(groups[at], part{path, element}), index+1
		}
		lengths, alike = append(lengths, index), alike && !ty.IsCollectionType()
	}
	return groups, alike && !slices.ContainsFunc(lengths, func(length int) bool { return length != len(groups) })
}

// partType is the type of a part of an object, a tuple or "any". A part that the type drops takes none.
func partType(ty cty.Type, at key) cty.Type {
	switch {
	case ty == cty.DynamicPseudoType:
		return ty
	case ty.IsObjectType() && ty.HasAttribute(at.name):
		return ty.AttributeType(at.name)
	case ty.IsTupleType() && at.index < ty.Length():
		return ty.TupleElementType(at.index)
	}
	return cty.EmptyObject
}
