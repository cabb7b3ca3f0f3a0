package render

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
)

// functionTable is the engine's functions, with a nonsensitive that leaves the mark released.
func functionTable(in Input) map[string]function.Function {
	table := funcs.Engine(in.Modules.Dir, in.Module.OpenTofu)
	table["nonsensitive"] = function.New(&function.Spec{
		Params: []function.Parameter{funcs.AnyValue("value", cty.DynamicPseudoType)},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return release(args[0]), nil },
	})
	table["core::nonsensitive"] = table["nonsensitive"]
	in.markReads(table)
	showOutputs(table, in.Module)
	return table
}

// engineOnly stands in for a function that only the engine can call.
func engineOnly() function.Function {
	return function.New(&function.Spec{
		VarParam: new(funcs.AnyValue("value", cty.DynamicPseudoType)),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func([]cty.Value, cty.Type) (cty.Value, error) { return cty.DynamicVal, nil },
	})
}
