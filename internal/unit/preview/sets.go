package preview

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
)

// The engine plans [for v in toset([a.b.id, "x"]) : v] as ["x", unknown], although the id may sort first or be "x" too.
// A Copy keeps it from that guess. A unit without unknown inputs is planned as it is, so its outputs are mended here.

// WithoutGuessedOrder makes unknown each changing output that reads a loop over a set which may have unknown elements.
// variables are those of the root module.
func WithoutGuessedOrder(tree *module.Tree, variables map[string]cty.Value, outputs plan.Outputs) plan.Outputs {
	var guessing []string
	for child, f := range forecasts(tree, tree.Rendered, variables) {
		for _, address := range f.withPartialSets().guessesOrder() {
			guessing = append(guessing, plan.RootBlock(prefixOf(child)+address))
		}
	}
	if len(guessing) == 0 {
		return outputs
	}
	refs, mended := newReferences(tree, nil), maps.Clone(outputs)
	for name, output := range outputs {
		if output.Changes && slices.ContainsFunc(refs.needs("output."+name), func(address string) bool { return slices.Contains(guessing, address) }) {
			mended[name] = plan.NewOutput(cty.DynamicVal, output.Sensitive)
		}
	}
	return mended
}

// withPartialSets returns a forecast in which toset keeps unknown elements, as the engine's does.
func (f *forecast) withPartialSets() *forecast {
	guessing := *f
	guessing.locals, guessing.functions = map[string]cty.Value{}, maps.Clone(f.functions)
	guessing.functions["toset"] = stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType))
	return &guessing
}

// guessesOrder lists the locals and blocks of the module that have such a loop.
func (f *forecast) guessesOrder() (addresses []string) {
	search := func(address string, root hclsyntax.Node) {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			if collection := syntax.OrderedBy(node); collection != nil && f.mayBePartialSet(collection) {
				addresses = append(addresses, address)
			}
			return nil
		})
	}
	for name, attr := range f.module.Locals {
		if native, ok := attr.Expr.(hclsyntax.Expression); ok {
			search("local."+name, native)
		}
	}
	for _, block := range f.module.Blocks {
		if body, native := block.Body.(*hclsyntax.Body); native && module.BlockAddress(block) != "" {
			search(module.BlockAddress(block), body)
		}
	}
	return addresses
}

func (f *forecast) mayBePartialSet(collection hclsyntax.Expression) bool {
	isPartialSet := func(v cty.Value) bool {
		return v != cty.NilVal && v.IsKnown() && v.Type().IsSetType() && !v.IsWhollyKnown()
	}
	// A forecast gives an unknown for such a set in a variable.
	return isPartialSet(f.value(collection)) || slices.ContainsFunc(collection.Variables(), func(read hcl.Traversal) bool {
		return read.RootName() == "var" && len(read) == 2 && isPartialSet(f.variables[variableName(read)])
	})
}
