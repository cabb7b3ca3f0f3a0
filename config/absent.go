package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A planned output that is unknown may turn out null. The state then does not have it, so it is not certain which
// outputs a dependency will have. That matters only to an expression that takes all of them together.

// withUncertainNames adjusts the variable "dependency" for such an expression. If the expression goes by the outputs'
// names, as keys() does, the outputs are unknown as a whole. If it only passes them on, those in doubt are marked.
func (e *expression) withUncertainNames(dependencies cty.Value, used *usage) cty.Value {
	entries := value.Entries(dependencies)
	for label, dependency := range entries {
		of := used.of(label)
		if of == nil || of.of("outputs") == nil || !of.of("outputs").whole || !value.IsMap(dependency) {
			continue
		}
		parts := value.Entries(dependency)
		outputs, inDoubt := markUncertain(parts["outputs"])
		switch {
		case !inDoubt:
			continue
		case e.readsNamesOf(label):
			parts["outputs"] = value.UnknownFrom(parts["outputs"])
		default:
			parts["outputs"] = outputs
		}
		entries[label] = cty.ObjectVal(parts)
	}
	return cty.ObjectVal(entries)
}

func markUncertain(outputs cty.Value) (_ cty.Value, inDoubt bool) {
	if outputs == cty.NilVal || !value.IsMap(outputs) {
		return outputs, false
	}
	entries := value.Entries(outputs)
	for name, output := range entries {
		if value.MayTurnOutNull(output) {
			entries[name], inDoubt = output.Mark(value.MayBeAbsent{}), true
		}
	}
	return cty.ObjectVal(entries), inDoubt
}

// readsNamesOf reports whether the expression's value may depend on which outputs a dependency has, other than by
// having or lacking the same attributes.
func (e *expression) readsNamesOf(label string) bool {
	root, native := e.syntax.(hclsyntax.Expression)
	if !native {
		return false // JSON has its functions inside strings, which are unknown if any part of their arguments is
	}
	w := &nameWalker{label: label}
	_ = hclsyntax.Walk(root, w)
	return w.reads
}

// A nameWalker looks at what is done with each reference to all the outputs of one dependency.
type nameWalker struct {
	label string
	above []hclsyntax.Node
	reads bool
}

func (w *nameWalker) Exit(hclsyntax.Node) hcl.Diagnostics {
	w.above = w.above[:len(w.above)-1]
	return nil
}

func (w *nameWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if reference, ok := node.(*hclsyntax.ScopeTraversalExpr); ok && w.isAllOutputs(reference.Traversal) {
		w.reads = w.reads || w.needsNames()
	}
	w.above = append(w.above, node)
	return nil
}

func (w *nameWalker) isAllOutputs(reference hcl.Traversal) bool {
	path := []string{"dependency", w.label, "outputs"}
	return len(reference) <= len(path) && slices.EqualFunc(reference, path[:len(reference)], func(step hcl.Traverser, want string) bool {
		name, _ := stepName(step)
		return name == want
	})
}

// needsNames goes up from a reference until something picks one output, or looks at all the names.
func (w *nameWalker) needsNames() bool {
	for _, node := range slices.Backward(w.above) {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if node.Name == "lookup" {
				return false
			} else if !isMerge(node) && node.Name != "try" {
				return true
			}
		case *hclsyntax.IndexExpr:
			return false
		case *hclsyntax.RelativeTraversalExpr:
			if last, _ := stepName(node.Traversal[len(node.Traversal)-1]); last != "outputs" {
				return false
			}
		case *hclsyntax.ForExpr:
			if node.KeyExpr == nil || hcl.ExprAsKeyword(node.ValExpr) != node.ValVar { // anything but a renaming
				return true
			}
		case *hclsyntax.BinaryOpExpr:
			return true
		}
	}
	return false
}
