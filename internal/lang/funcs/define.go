package funcs

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// intercept returns a function with the parameters of like, that hands every argument to call unexamined.
func intercept(like function.Function, call func(args []cty.Value) (cty.Value, error)) function.Function {
	return interceptAs(like, func(declared cty.Type) cty.Type { return declared }, call)
}

// interceptAs is intercept, with other types for the parameters. HCL converts each argument to its type before the call.
func interceptAs(like function.Function, retype func(cty.Type) cty.Type, call func(args []cty.Value) (cty.Value, error)) function.Function {
	spec := &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	}
	for _, param := range like.Params() {
		spec.Params = append(spec.Params, AnyValue(param.Name, retype(param.Type)))
	}
	if param := like.VarParam(); param != nil {
		spec.VarParam = new(AnyValue(param.Name, retype(param.Type)))
	}
	return function.New(spec)
}

// AnyValue is a parameter that takes null, unknown and marked values as they are.
func AnyValue(name string, ty cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: ty, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}
}

func valueFunction(call func(cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{AnyValue("value", cty.DynamicPseudoType)},
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args[0]) },
	})
}

func stringFunction(param string, call func(string) (string, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: param, Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			result, err := call(args[0].AsString())
			return cty.StringVal(result), err
		},
	})
}

// constant returns a function without parameters.
func constant(v cty.Value) function.Function {
	return function.New(&function.Spec{
		Type: function.StaticReturnType(v.Type()),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) { return v, nil },
	})
}
