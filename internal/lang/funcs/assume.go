package funcs

import (
	"errors"
	"math"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

var errAssumption = function.NewArgError(0, errors.New("the assumption does not hold for this value"))

// assumeTable holds the functions of OpenTofu 1.13 that check a value and return it. A value that is not known yet passes,
// and is checked when it is.
func assumeTable() map[string]function.Function {
	table := map[string]function.Function{
		"assumeequal":   assumeEqual(),
		"assumenotnull": assuming(cty.DynamicPseudoType, func(v cty.Value, _ []cty.Value) bool { return !v.IsNull() }),
		"assumestringprefix": assuming(cty.String, func(v cty.Value, args []cty.Value) bool {
			return v.IsNull() || strings.HasPrefix(v.AsString(), args[0].AsString())
		}, function.Parameter{Name: "prefix", Type: cty.String}),
	}
	least, most := function.Parameter{Name: "min_length", Type: cty.Number}, function.Parameter{Name: "max_length", Type: cty.Number}
	for kind, collection := range map[string]func(cty.Type) cty.Type{"list": cty.List, "map": cty.Map, "set": cty.Set} {
		ty, name := collection(cty.DynamicPseudoType), "assume"+kind+"length"
		table[name] = assuming(ty, func(v cty.Value, args []cty.Value) bool { return hasLength(v, args[0], args[1]) }, least, most)
		table[name+"min"] = assuming(ty, func(v cty.Value, args []cty.Value) bool {
			return hasLength(v, args[0], cty.NumberIntVal(math.MaxInt64))
		}, least)
		table[name+"max"] = assuming(ty, func(v cty.Value, args []cty.Value) bool { return hasLength(v, cty.Zero, args[0]) }, most)
	}
	return table
}

func hasLength(collection, least, most cty.Value) bool {
	if collection.IsNull() {
		return true
	}
	n := collection.Length() // unknown for a set with unknown elements
	return !n.IsKnown() || n.GreaterThanOrEqualTo(least).True() && n.LessThanOrEqualTo(most).True()
}

// assuming returns a function that gives back its first argument, unless that is known and fails the test.
func assuming(ty cty.Type, holds func(v cty.Value, args []cty.Value) bool, more ...function.Parameter) function.Function {
	return function.New(&function.Spec{
		Params: append([]function.Parameter{AnyValue("value", ty)}, more...),
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if v, _ := args[0].Unmark(); v.IsKnown() && !holds(v, args[1:]) {
				return cty.NilVal, errAssumption
			}
			return args[0], nil
		},
	})
}

// assumeEqual returns the expected value, which may be known where the actual one is not.
func assumeEqual() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{AnyValue("actual", cty.DynamicPseudoType), AnyValue("expected", cty.DynamicPseudoType)},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[1].Type(), nil },
		Impl: func(args []cty.Value, ty cty.Type) (cty.Value, error) {
			actual, err := value.Convert(value.Plain(args[0]), ty)
			if err != nil {
				return cty.NilVal, errAssumption
			}
			if equal := actual.Equals(value.Plain(args[1])); equal.IsKnown() && equal.False() {
				return cty.NilVal, errAssumption
			}
			return args[1], nil
		},
	})
}
