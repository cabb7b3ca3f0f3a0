package preview

import (
	"iter"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// IncompleteOutputs returns the outputs of a unit with deferred work. Its plan, if it has one, has only the outputs
// that read a resource which it planned. Of the others, what follows from the variables is known. The rest is not, even
// if the state has a value, since the deferred work may change it. written is the root module with its templates.
// Under a -target of the user's the apply may leave an output as it is, so targeted makes all of those unknown.
func IncompleteOutputs(written *module.Module, variables map[string]cty.Value, planned plan.Outputs, deferred []render.Deferred, targeted bool) (plan.Outputs, Reach) {
	f := newForecast(written, variables)
	outputs := plan.Outputs{}
	for _, block := range slices.Concat(written.Blocks, written.TemplateBlocks()) {
		if block.Type == "preprocess" && planned == nil || block.Type == "output" && len(module.Blocks(block.Body, "expand", "name")) > 0 {
			return nil, Opaque
		}
		if block.Type != "output" || len(block.Labels) != 1 {
			continue
		}
		name := block.Labels[0]
		output, found := planned[name]
		if !found || slices.ContainsFunc(deferred, func(d render.Deferred) bool { return d.Address == "output."+name }) {
			if output = f.output(block); targeted {
				output = plan.NewOutput(cty.DynamicVal, output.Sensitive)
			}
		}
		outputs[name] = output
	}
	return outputs, Whole
}

// forecast evaluates a module's expressions with nothing but its variables. All else is unknown.
type forecast struct {
	module    *module.Module
	variables map[string]cty.Value
	functions map[string]function.Function
	locals    map[string]cty.Value
	tables    functionTables // shared with the forecasts of its calls
}

// functionTables holds the functions of each module, which may be called thousands of times.
type functionTables map[*module.Module]map[string]function.Function

func newForecast(mod *module.Module, variables map[string]cty.Value) *forecast {
	return functionTables{}.forecast(mod, variables)
}

func (t functionTables) forecast(mod *module.Module, variables map[string]cty.Value) *forecast {
	if t[mod] == nil {
		t[mod] = funcs.Engine(mod.Dir, mod.OpenTofu)
	}
	return &forecast{module: mod, variables: variables, functions: t[mod], locals: map[string]cty.Value{}, tables: t}
}

// forecasts yields that of the root module, with a nil call, and then that of each module below it. root is the tree's
// written or rendered module.
func forecasts(tree *module.Tree, root *module.Module, variables map[string]cty.Value) iter.Seq2[*module.Child, *forecast] {
	return func(yield func(*module.Child, *forecast) bool) {
		scopes := map[*module.Child]*forecast{nil: newForecast(root, variables)}
		if !yield(nil, scopes[nil]) {
			return
		}
		for _, child := range tree.Children {
			if caller := scopes[child.Parent]; caller != nil && child.Installed != nil {
				if scopes[child] = caller.call(child); !yield(child, scopes[child]) {
					return
				}
			}
		}
	}
}

// call returns the forecast of a child module, with the arguments of its call.
func (f *forecast) call(child *module.Child) *forecast {
	variables := map[string]cty.Value{}
	for name, variable := range child.Installed.Variables {
		given := variable.Default
		if attr := module.Attribute(child.Block.Body, name); attr != nil {
			given = f.value(attr.Expr)
		}
		if given == cty.NilVal || given.IsNull() || len(f.module.Overrides) > 0 {
			continue
		}
		if converted, err := variable.Convert(given); err == nil {
			variables[name] = converted
		}
	}
	return f.tables.forecast(child.Installed, variables)
}

func (f *forecast) output(block *hcl.Block) plan.Output {
	flag := module.Attribute(block.Body, "sensitive")
	sensitive := flag != nil && !f.value(flag.Expr).RawEquals(cty.False)
	attr := module.Attribute(block.Body, "value")
	overridden := slices.ContainsFunc(f.module.Overrides, func(b *hcl.Block) bool { return b.Type == "output" && slices.Equal(b.Labels, block.Labels) })
	if attr == nil || overridden || module.Attribute(block.Body, "type") != nil {
		return plan.NewOutput(cty.DynamicVal, sensitive)
	}
	return plan.NewOutput(f.value(attr.Expr), sensitive)
}

func (f *forecast) value(expr hcl.Expression) cty.Value {
	native, ok := expr.(hclsyntax.Expression)
	if !ok || !f.isPure(native) {
		return cty.DynamicVal
	}
	// Every name must exist, or try() would take the lack for an answer.
	names, scopes := map[string]cty.Value{}, map[string]map[string]cty.Value{"var": {}, "local": {}}
	for _, read := range expr.Variables() {
		root := read.RootName()
		if scopes[root] == nil {
			names[root] = cty.DynamicVal
		} else if len(read) < 2 || variableName(read) == "" {
			return cty.DynamicVal
		} else {
			scopes[root][variableName(read)] = f.lookUp(root, variableName(read))
		}
	}
	maps.Copy(names, map[string]cty.Value{"var": cty.ObjectVal(scopes["var"]), "local": cty.ObjectVal(scopes["local"])})
	val, diags := expr.Value(&hcl.EvalContext{Variables: names, Functions: f.functions})
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value.Plain(val)
}

func (f *forecast) lookUp(scope, name string) cty.Value {
	if val, set := f.variables[name]; set && scope == "var" {
		// The type of an unknown collection may only stand in for the real one: see rewriter.compares.
		if declared := f.module.Variables[name]; declared != nil && declared.Type.HasDynamicTypes() && !val.IsWhollyKnown() {
			return value.Loose(value.Plain(val))
		}
		return value.WithoutPartialSets(value.Plain(val))
	}
	attr := f.module.Locals[name]
	if attr == nil || scope == "var" {
		return cty.DynamicVal
	}
	if _, begun := f.locals[name]; !begun {
		f.locals[name] = cty.DynamicVal // which ends a cycle
		f.locals[name] = f.value(attr.Expr)
	}
	return f.locals[name]
}

func (f *forecast) isPure(expr hclsyntax.Expression) bool {
	pure := true
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			_, exists := f.functions[call.Name]
			pure = pure && exists && funcs.Pure(call.Name)
		}
		return nil
	})
	return pure
}
