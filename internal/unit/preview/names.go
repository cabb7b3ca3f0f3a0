package preview

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// An input may be an object of all a dependency's outputs, which will lack those that turn out null. The engine has no
// value for such an object. It serves well as it is for reading single outputs, and misleads code that goes by its names.

// placeholder stands for an attribute that may be absent, so that a forecast shows where its object goes.
const placeholder = "\x00furrow: may be absent"

// WithCertainNames returns the inputs, in which each object that may lack an attribute is unknown if the modules go by
// the names in one.
func WithCertainNames(tree *module.Tree, inputs map[string]cty.Value) map[string]cty.Value {
	traced, blurred, inDoubt := map[string]cty.Value{}, maps.Clone(inputs), false
	for name, variable := range tree.Written.Variables {
		input, given := inputs[name]
		if !given {
			input = variable.Default
		}
		if input == cty.NilVal {
			continue
		}
		if variable.Type.HasDynamicTypes() && !input.IsWhollyKnown() && input.HasMarkDeep(value.MayBeAbsent{}) {
			inDoubt, blurred[name] = true, replaceUncertain(input, func(object cty.Value) cty.Value { return value.UnknownFrom(object) })
			input = replaceUncertain(input, withPlaceholders)
		}
		traced[name] = input
	}
	if inDoubt {
		callers := map[*module.Child]tracking{}
		for child, f := range forecasts(tree, tree.Written, traced) {
			code := f.module
			if child != nil && child.Module != nil { // with its templates
				code = child.Module
			}
			var arguments []string
			if child != nil {
				arguments = callers[child.Parent].lostArguments(child)
			}
			if callers[child] = f.track(code, arguments); callers[child].goesByNames(code) || child != nil && f.takesAsMap() || child == nil && f.handsOn(code) {
				return blurred
			}
		}
	}
	return inputs
}

// replaceUncertain calls replace for each object in v that may lack an attribute.
func replaceUncertain(v cty.Value, replace func(cty.Value) cty.Value) cty.Value {
	replaced, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // which only fails if this does
		if hasEntry(part, func(entry cty.Value) bool { return entry.HasMark(value.MayBeAbsent{}) }) && part.Type().IsObjectType() {
			return replace(part), nil
		}
		return part, nil
	})
	return replaced
}

func withPlaceholders(object cty.Value) cty.Value {
	object, _ = object.Unmark()
	entries := value.Entries(object)
	for name, entry := range entries {
		if entry.HasMark(value.MayBeAbsent{}) {
			entries[name] = cty.StringVal(placeholder)
		}
	}
	return cty.ObjectVal(entries)
}

func hasEntry(v cty.Value, test func(cty.Value) bool) bool {
	v, _ = v.Unmark()
	return value.IsMap(v) && slices.ContainsFunc(slices.Collect(maps.Values(value.Entries(v))), test)
}

func isPlaceholder(v cty.Value) bool { return v.RawEquals(cty.StringVal(placeholder)) }

// takesAsMap reports whether a variable makes a map of such an object.
func (f *forecast) takesAsMap() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.variables)), func(v cty.Value) bool {
		return v.Type().IsMapType() && hasEntry(v, isPlaceholder)
	})
}

func holdsUncertain(v cty.Value) bool {
	for _, part := range cty.DeepValues(v) {
		if hasEntry(part, isPlaceholder) {
			return true
		}
	}
	return false
}

// handsOn reports whether an output is or holds such an object. Other units would take its names for certain.
func (f *forecast) handsOn(code *module.Module) bool {
	return slices.ContainsFunc(slices.Concat(code.Blocks, code.TemplateBlocks()), func(block *hcl.Block) bool {
		return block.Type == "output" && slices.ContainsFunc(attributes(block.Body, "value"), func(attr *hcl.Attribute) bool {
			return holdsUncertain(f.value(attr.Expr))
		})
	})
}

// tracking is a forecast, with the objects of its module in which it loses sight of an object with a placeholder.
type tracking struct {
	*forecast
	lost []string
}

// track takes the variables that are lost already.
func (f *forecast) track(code *module.Module, lost []string) tracking {
	direct, blocks := tracking{forecast: f}, slices.Concat(code.Blocks, code.TemplateBlocks())
	for name, attr := range code.Locals {
		if direct.loses(attr.Expr) {
			lost = append(lost, "local."+name)
		}
	}
	for _, block := range blocks {
		if slices.Contains([]string{"resource", "data", "module"}, block.Type) && direct.reads(module.References(block.Body)) {
			lost = append(lost, module.BlockAddress(block))
		}
	}
	return tracking{f, module.NewGraph(blocks).Dependents(lost...)}
}

// reads reports whether one of some references may give such an object, or a value that holds one.
func (f tracking) reads(references []hcl.Traversal) bool {
	return slices.ContainsFunc(references, func(read hcl.Traversal) bool {
		return slices.Contains(f.lost, subject(read)) || holdsUncertain(f.value(&hclsyntax.ScopeTraversalExpr{Traversal: read}))
	})
}

// loses reports whether such an object may lie in the unknown parts of an expression's forecast.
func (f tracking) loses(expr hcl.Expression) bool {
	v := f.value(expr)
	return !v.IsWhollyKnown() && !holdsUncertain(v) && f.reads(expr.Variables())
}

func (f tracking) lostArguments(child *module.Child) (variables []string) {
	for name := range child.Installed.Variables {
		if attr := module.Attribute(child.Block.Body, name); attr != nil && f.loses(attr.Expr) {
			variables = append(variables, "var."+name)
		}
	}
	return variables
}

// goesByNames reports whether a module's code may count, list or compare the names in an object with a placeholder.
func (f tracking) goesByNames(code *module.Module) bool {
	holdsOne, readsElement := false, false
	for _, operand := range operandsByNames(code) {
		v := f.value(operand)
		if hasEntry(v, isPlaceholder) || !v.IsKnown() && f.reads(operand.Variables()) {
			return true
		}
		holdsOne = holdsOne || holdsUncertain(v)
		// No forecast has the element of a loop, which is named like "item" or "each.value".
		if read, ok := operand.(*hclsyntax.ScopeTraversalExpr); ok && !v.IsKnown() {
			readsElement = readsElement || len(read.Traversal) == 1 || len(read.Traversal) == 2 && stepName(read.Traversal[1]) == "value"
		}
	}
	return holdsOne && readsElement
}

// operandsByNames lists the expressions of which a module learns the names or the length, even if elements are unknown.
// In JSON it takes every reference for one.
func operandsByNames(m *module.Module) (operands []hcl.Expression) {
	for _, file := range slices.Concat(m.Files, m.Templates) {
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			for _, read := range module.References(file.Body) {
				operands = append(operands, &hclsyntax.ScopeTraversalExpr{Traversal: read})
			}
			continue
		}
		_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.Attribute:
				if node.Name == "for_each" {
					operands = append(operands, node.Expr)
				}
			case *hclsyntax.ForExpr:
				operands = append(operands, node.CollExpr)
			case *hclsyntax.BinaryOpExpr:
				if !isScalar(node.LHS) && !isScalar(node.RHS) {
					operands = append(operands, node.LHS, node.RHS)
				}
			case *hclsyntax.FunctionCallExpr:
				if slices.Contains([]string{"keys", "values", "length"}, builtinName(node)) && len(node.Args) > 0 {
					operands = append(operands, node.Args[0])
				} else if strings.HasPrefix(builtinName(node), "template") { // its text may do so with any argument
					operands = append(operands, node)
				}
			}
			return nil
		})
	}
	return operands
}
