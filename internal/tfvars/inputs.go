package tfvars

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/marks"
	"furrow/internal/tfmodule"
)

func (winners assignments) addUnknownInputs(inputs map[string]cty.Value) {
	for name, input := range inputs {
		if !input.IsWhollyKnown() {
			winners[name] = assignment{origin: "inputs", value: func(variable *tfmodule.Variable) (cty.Value, error) {
				return asExported(input, variable), nil
			}}
		}
	}
}

func (winners assignments) addNullInputs(inputs map[string]cty.Value) {
	for name, input := range inputs {
		if input.IsNull() {
			winners[name] = assignment{origin: "inputs", value: func(*tfmodule.Variable) (cty.Value, error) {
				return cty.NullVal(cty.DynamicPseudoType), nil
			}}
		}
	}
}

// withMarksOf returns value, which the engine will read from an exported input, with that input's marks. Where the
// two differ, the environment may have overridden the input or the export may have changed it. Nothing tells which,
// so the whole value is then as secret as the input.
func withMarksOf(input, value cty.Value, variable *tfmodule.Variable) cty.Value {
	if !marks.IsSecret(input) {
		return value
	}
	if marked, err := convertFor(variable, asExported(input, variable)); err == nil && marks.IsSecret(marked) && marks.Plain(marked).RawEquals(value) {
		return marked
	}
	return value.Mark(marks.Sensitive)
}

// asExported returns what the engine makes of an input's text in the environment, with marks and unknowns in place.
func asExported(input cty.Value, variable *tfmodule.Variable) cty.Value {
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
