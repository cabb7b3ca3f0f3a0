package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// unifying is for a function that gives the elements of its arguments one type, which cty cannot do with an unknown that
// has none, as the parts of a planned output do. Where such a call fails, only the real values can tell whether it should.
func unifying(inner function.Function) function.Function {
	unconverted := func(cty.Type) cty.Type { return cty.DynamicPseudoType }
	return interceptAs(inner, unconverted, func(args []cty.Value) (cty.Value, error) {
		result, err := convertAndCall(inner, args)
		if all := cty.TupleVal(args); err != nil && !all.IsWhollyKnown() && all.Type().HasDynamicTypes() {
			return value.UnknownFrom(all), nil
		}
		return result, err
	})
}

func convertAndCall(inner function.Function, args []cty.Value) (_ cty.Value, err error) {
	params, converted := inner.Params(), make([]cty.Value, len(args))
	for i, arg := range args {
		param := inner.VarParam()
		if i < len(params) {
			param = &params[i]
		}
		if converted[i], err = value.Convert(arg, param.Type); err != nil {
			return cty.NilVal, function.NewArgError(i, err)
		}
	}
	return inner.Call(converted)
}

// flattenKnownShapes waits for an unknown that may be a list. cty's flatten takes one with marks for a single element.
func flattenKnownShapes(inner function.Function, args []cty.Value) (cty.Value, error) {
	result, err := inner.Call(args)
	if err != nil {
		return cty.NilVal, err
	}
	flat, _ := result.Unmark()
	if flat.IsKnown() && slices.ContainsFunc(flat.AsValueSlice(), func(v cty.Value) bool { return !v.IsKnown() && v.Type() == cty.DynamicPseudoType }) {
		return value.UnknownFrom(result), nil
	}
	return result, nil
}
