package module

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

func (winners assignments) addUnknownInputs(inputs map[string]cty.Value) {
	for name, input := range inputs {
		if !input.IsWhollyKnown() {
			winners[name] = assignment{origin: "inputs", awaiting: input, value: func(variable *Variable) (cty.Value, error) {
				return asExported(input, variable), nil
			}}
		}
	}
}

func (winners assignments) addNullInputs(inputs map[string]cty.Value) {
	for name, input := range inputs {
		if input.IsNull() {
			winners[name] = assignment{origin: "inputs", value: func(*Variable) (cty.Value, error) {
				return cty.NullVal(cty.DynamicPseudoType), nil
			}}
		}
	}
}

// withMarksOf returns value, which the engine will read from an exported input, with that input's marks. Where the
// two differ, the environment may have overridden the input or the export may have changed it. Nothing tells which,
// so the whole value is then as secret as the input.
func withMarksOf(input, val cty.Value, variable *Variable) cty.Value {
	if !value.IsSecret(input) {
		return val
	}
	if marked, err := variable.Accept(asExported(input, variable)); err == nil && value.IsSecret(marked) && value.Plain(marked).RawEquals(val) {
		return marked
	}
	return val.Mark(value.Sensitive)
}

// asExported returns what the engine makes of an input's text in the environment, with marks and unknowns in place.
func asExported(input cty.Value, variable *Variable) cty.Value {
	_, found := input.UnmarkDeep()
	switch {
	case !input.IsWhollyKnown() && variable.TakesText() && value.MayTurnOutNull(input):
		return cty.UnknownVal(cty.String).WithMarks(found)
	case !input.IsWhollyKnown() && variable.TakesText():
		return cty.UnknownVal(cty.String).RefineNotNull().WithMarks(found)
	case !input.IsKnown() && input.Type() == cty.String: // it may be JSON, which the engine would parse
		return cty.DynamicVal.WithMarks(found)
	}
	return throughJSON(asFarAsCertain(input, variable.Type))
}

// asFarAsCertain prepares the unknown parts of an input for the type that they are to get. An object that may lack an
// attribute gives an unknown map. A set with unknown elements keeps them if it is to be a set again, where their order
// does not count.
func asFarAsCertain(input cty.Value, to cty.Type) cty.Value {
	plain, marks := input.Unmark()
	switch {
	case plain.IsWhollyKnown() || !plain.IsKnown():
		return input
	case plain.Type().IsSetType() && to.IsSetType():
		return cty.TupleVal(plain.AsValueSlice()).WithMarks(marks)
	case !value.IsMap(plain):
		return input
	}
	entries := value.Entries(plain)
	for name, entry := range entries {
		switch {
		case to.IsMapType() && entry.HasMark(value.MayBeAbsent{}):
			return value.UnknownFrom(input)
		case to.IsMapType():
			entries[name] = asFarAsCertain(entry, to.ElementType())
		case to.IsObjectType() && to.HasAttribute(name):
			entries[name] = asFarAsCertain(entry, to.AttributeType(name))
		}
	}
	return cty.ObjectVal(entries).WithMarks(marks)
}

// withoutSets is the type that comes closest to what an unknown will be after a trip through JSON. The tuple or object
// that it will really be has no type until its length or its keys are known.
func withoutSets(ty cty.Type) cty.Type {
	switch {
	case ty.IsSetType(), ty.IsListType():
		return cty.List(withoutSets(ty.ElementType()))
	case ty.IsMapType():
		return cty.Map(withoutSets(ty.ElementType()))
	case ty.IsObjectType():
		attrs := map[string]cty.Type{}
		for name, attr := range ty.AttributeTypes() {
			attrs[name] = withoutSets(attr)
		}
		return cty.Object(attrs)
	case ty.IsTupleType():
		var items []cty.Type
		for _, item := range ty.TupleElementTypes() {
			items = append(items, withoutSets(item))
		}
		return cty.Tuple(items)
	}
	return ty
}

// throughJSON drops what JSON cannot say: lists and sets become tuples, maps become objects, and nulls lose their type.
func throughJSON(marked cty.Value) cty.Value {
	value, found := marked.Unmark()
	switch ty := value.Type(); {
	case value.IsNull():
		value = cty.NullVal(cty.DynamicPseudoType)
	case ty.IsPrimitiveType() || ty == cty.DynamicPseudoType:
	case !value.IsKnown() && !value.Range().DefinitelyNotNull():
		value = cty.UnknownVal(withoutSets(ty))
	case !value.IsKnown(), ty.IsSetType() && !value.IsWhollyKnown(): // an unknown item may sort anywhere, or equal another
		value = cty.UnknownVal(withoutSets(ty)).RefineNotNull()
	case ty.IsMapType() || ty.IsObjectType():
		attrs := value.AsValueMap()
		for name, attr := range attrs {
			attrs[name] = partThroughJSON(attr)
		}
		value = cty.ObjectVal(attrs)
	default:
		elements := value.AsValueSlice()
		for i, element := range elements {
			elements[i] = partThroughJSON(element)
		}
		value = cty.TupleVal(elements)
	}
	return value.WithMarks(found)
}

var unescaper = strings.NewReplacer("$${", "${", "%%{", "%{")

// partThroughJSON also undoes what a user has escaped for Terragrunt, as the engine does when it parses a collection.
func partThroughJSON(marked cty.Value) cty.Value {
	value, found := marked.Unmark()
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return throughJSON(marked)
	}
	return cty.StringVal(unescaper.Replace(value.AsString())).WithMarks(found)
}
