package funcs

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// partialTable is Terraform 0.15.3's table, made fit for values that Terragrunt never gives
// it: secret ones, and those of which only parts are known. Other values get the same answers.
var partialTable = sync.OnceValue(func() map[string]function.Function {
	table := maps.Clone(terraformTable())
	for _, name := range []string{"alltrue", "anytrue", "defaults", "index", "one", "sum", "transpose"} {
		table[name] = around(table[name], whollyKnown)
	}
	for name, collection := range map[string]func(cty.Type) cty.Type{"tolist": cty.List, "tomap": cty.Map, "toset": cty.Set} {
		table[name] = around(table[name], func(inner function.Function, args []cty.Value) (cty.Value, error) {
			return inner.Call([]cty.Value{value.Blur(args[0], collection(cty.DynamicPseudoType))})
		})
	}
	hidePartialSets(table)
	table["length"] = around(table["length"], lengthOfShape)
	table["lookup"] = around(table["lookup"], lookupElement)
	table["merge"] = around(table["merge"], mergeElements)
	table["nonsensitive"] = valueFunction(reveal)
	table["try"] = tryOnce()
	table["can"] = canOnce()
	return table
})

// around returns a function with the parameters of inner, whose arguments reach call as they are.
func around(inner function.Function, call func(inner function.Function, args []cty.Value) (cty.Value, error)) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) { return call(inner, args) })
}

// hidePartialSets applies value.WithoutPartialSets to the sets of strings or numbers that functions make. A set of
// objects stays, since its elements can still be told apart by their known attributes.
func hidePartialSets(table map[string]function.Function) {
	for _, name := range []string{"toset", "setunion", "setproduct"} {
		table[name] = around(table[name], func(inner function.Function, args []cty.Value) (cty.Value, error) {
			result, err := inner.Call(args)
			if err != nil || !result.Type().IsSetType() || result.Type().ElementType().IsObjectType() {
				return result, err
			}
			return value.WithoutPartialSets(result), nil
		})
	}
}

// whollyKnown waits for every part of the arguments, for functions that fail on an unknown element.
func whollyKnown(inner function.Function, args []cty.Value) (cty.Value, error) {
	all, allMarks := cty.TupleVal(args).UnmarkDeep()
	if !all.IsWhollyKnown() {
		return cty.DynamicVal.WithMarks(allMarks), nil
	}
	result, err := inner.Call(all.AsValueSlice())
	if err != nil {
		return cty.NilVal, err
	}
	return result.WithMarks(allMarks), nil
}

// lengthOfShape keeps secret elements from making their number a secret.
func lengthOfShape(inner function.Function, args []cty.Value) (cty.Value, error) {
	result, err := inner.Call([]cty.Value{value.Plain(args[0])})
	if err != nil {
		return cty.NilVal, err
	}
	return result.WithMarks(args[0].Marks()), nil
}

// lookupElement keeps the marks of other elements off the one that is found.
func lookupElement(inner function.Function, args []cty.Value) (cty.Value, error) {
	plain := value.Plain(cty.TupleVal(args)).AsValueSlice()
	result, err := inner.Call(plain)
	if err != nil {
		return cty.NilVal, err
	}
	if !value.IsMap(args[0]) || !args[1].IsKnown() {
		_, allMarks := cty.TupleVal(args).UnmarkDeep()
		return result.WithMarks(allMarks), nil
	}
	collection, own := args[0].Unmark()
	if element, diags := hcl.Index(collection, plain[1], nil); !diags.HasErrors() {
		return element.WithMarks(own, args[1].Marks()), nil
	}
	_, defaultMarks := args[len(args)-1].UnmarkDeep()
	return result.WithMarks(own, args[1].Marks(), defaultMarks), nil
}

// mergeElements hands the marks of each map to its own elements instead of the whole result.
func mergeElements(inner function.Function, args []cty.Value) (cty.Value, error) {
	args = slices.Clone(args)
	var keyMarks []cty.ValueMarks
	for i, arg := range args {
		if !arg.IsMarked() || !value.IsMap(arg) {
			continue
		}
		keyMarks = append(keyMarks, value.KeyMarks(arg))
		switch entries := value.Entries(arg); {
		case len(entries) == 0:
			args[i], _ = arg.Unmark()
		case arg.Type().IsMapType():
			args[i] = cty.MapVal(entries)
		default:
			args[i] = cty.ObjectVal(entries)
		}
	}
	result, err := inner.Call(args)
	if err != nil {
		return cty.NilVal, err
	}
	return result.WithMarks(keyMarks...), nil
}

// tryOnce is try. Unlike HCL's it evaluates each argument once, and keeps the known parts
// of a result that is certain to succeed.
func tryOnce() function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Name: "expressions", Type: customdecode.ExpressionClosureType},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			var failures []string
			for _, arg := range args {
				v, certain, diags := attempt(arg)
				for _, diag := range diags {
					failures = append(failures, syntax.Describe(diag))
				}
				if diags.HasErrors() {
					continue
				}
				if !certain {
					v = value.UnknownFrom(v)
				}
				return v, nil
			}
			return cty.NilVal, errors.New(strings.Join(append([]string{"no expression succeeded"}, failures...), "\n  "))
		},
	})
}

func canOnce() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "expression", Type: customdecode.ExpressionClosureType}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			v, certain, diags := attempt(args[0])
			if certain || diags.HasErrors() {
				return cty.BoolVal(!diags.HasErrors()), nil
			}
			_, allMarks := v.UnmarkDeep()
			return cty.UnknownVal(cty.Bool).WithMarks(allMarks), nil
		},
	})
}

// attempt evaluates an argument of try or can, and says whether it will still succeed once
// everything is known.
func attempt(arg cty.Value) (v cty.Value, certain bool, diags hcl.Diagnostics) {
	closure := customdecode.ExpressionClosureFromVal(arg)
	if v, diags = closure.Value(); diags.HasErrors() {
		return v, false, diags
	}
	// A dependency will not have an output that turns out null, and selecting it then fails.
	return v, v.IsWhollyKnown() || !value.MayTurnOutNull(v) && selectsFromKnown(closure.Expression, closure.EvalContext), diags
}

// selectsFromKnown reports whether expr is a reference whose last step starts from a known value.
func selectsFromKnown(expr hcl.Expression, ctx *hcl.EvalContext) bool {
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return false
	}
	steps := reference.Traversal
	if len(steps) == 1 {
		return true
	}
	container, diags := steps[:len(steps)-1].TraverseAbs(ctx)
	return !diags.HasErrors() && container.IsKnown()
}
