package value

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// This file converts values as cty does, but in linear time where it can.
//
// To make a collection of a tuple or an object, cty compares the type of every element with that of every other, which
// takes seconds for 10,000 elements and minutes for 100,000.

// Convert gives the result and the error of convert.Convert for the value that Blur leaves. It is linear if the elements
// of each collection come out with one type, as they always do unless "any" is part of the element type.
func Convert(value cty.Value, to cty.Type) (cty.Value, error) {
	value = Blur(value, to)
	if converted, ok := uniform(value, to); ok {
		return converted, nil
	}
	return convert.Convert(value, to)
}

// uniform converts element by element, and gives up where the types of elements would have to be reconciled.
func uniform(marked cty.Value, to cty.Type) (cty.Value, bool) {
	value, marks := marked.Unmark()
	var result cty.Value
	var ok bool
	switch from := value.Type(); {
	case to == cty.DynamicPseudoType:
		return marked, true
	case value.IsNull() || !value.IsKnown():
		return whole(marked, to)
	case from.IsTupleType() && from.Length() > 0 && (to.IsListType() || to.IsSetType()):
		result, ok = sequence(value.AsValueSlice(), to)
	case from.IsObjectType() && len(from.AttributeTypes()) > 0 && to.IsMapType():
		result, ok = mapping(value.AsValueMap(), to.ElementType())
	case from.IsObjectType() && to.IsObjectType():
		result, ok = object(value.AsValueMap(), to)
	default:
		return whole(marked, to)
	}
	if !ok {
		return cty.NilVal, false
	}
	return result.WithMarks(marks), true
}

func whole(value cty.Value, to cty.Type) (cty.Value, bool) {
	converted, err := convert.Convert(value, to)
	return converted, err == nil
}

// fits reports whether an element can join the first in a collection as it is.
func fits(element, first cty.Value) bool {
	return element.Type().Equals(first.Type()) && !element.Type().HasDynamicTypes()
}

func sequence(elements []cty.Value, to cty.Type) (_ cty.Value, ok bool) {
	for i, element := range elements {
		if elements[i], ok = uniform(element, to.ElementType()); !ok || !fits(elements[i], elements[0]) {
			return cty.NilVal, false
		}
	}
	if to.IsSetType() {
		return cty.SetVal(elements), true
	}
	return cty.ListVal(elements), true
}

func mapping(elements map[string]cty.Value, to cty.Type) (_ cty.Value, ok bool) {
	var first cty.Value
	for key, element := range elements {
		if elements[key], ok = uniform(element, to); !ok {
			return cty.NilVal, false
		}
		if first.Type() == cty.NilType {
			first = elements[key]
		}
		if !fits(elements[key], first) {
			return cty.NilVal, false
		}
	}
	return cty.MapVal(elements), true
}

func object(given map[string]cty.Value, to cty.Type) (_ cty.Value, ok bool) {
	attrs := make(map[string]cty.Value, len(to.AttributeTypes()))
	for name, ty := range to.AttributeTypes() {
		if value, present := given[name]; present {
			attrs[name], ok = uniform(value, ty)
		} else {
			attrs[name], ok = cty.NullVal(ty.WithoutOptionalAttributesDeep()), to.AttributeOptional(name)
		}
		if !ok {
			return cty.NilVal, false
		}
	}
	return cty.ObjectVal(attrs), true
}
