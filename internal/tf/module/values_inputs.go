package module

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

func (winners assignments) addUnknownInputs(inputs map[string]cty.Value) {
	for name, input := range inputs {
		if !input.IsWhollyKnown() {
			winners[name] = assignment{origin: "inputs", value: func(variable *Variable) (cty.Value, error) {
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
	if marked, err := convertFor(variable, asExported(input, variable)); err == nil && value.IsSecret(marked) && value.Plain(marked).RawEquals(val) {
		return marked
	}
	return val.Mark(value.Sensitive)
}

// asExported returns what the engine makes of an input's text in the environment, with marks and unknowns in place.
func asExported(input cty.Value, variable *Variable) cty.Value {
	_, found := input.UnmarkDeep()
	switch {
	case !input.IsWhollyKnown() && variable.TakesText():
		return cty.UnknownVal(cty.String).WithMarks(found)
	case !input.IsKnown() && input.Type() == cty.String: // it may be JSON, which the engine would parse
		return cty.DynamicVal.WithMarks(found)
	}
	return throughJSON(input)
}

// throughJSON drops what JSON cannot say: lists and sets become tuples, maps become objects, and nulls lose their type.
func throughJSON(marked cty.Value) cty.Value {
	value, found := marked.Unmark()
	switch ty := value.Type(); {
	case value.IsNull():
		value = cty.NullVal(cty.DynamicPseudoType)
	case !value.IsKnown() || ty.IsPrimitiveType():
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
