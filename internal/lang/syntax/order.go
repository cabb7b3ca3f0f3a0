package syntax

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// OrderedBy returns the collection whose order the result of a for expression or a splat takes on, if that collection
// might be a set. For any other node it returns nil.
func OrderedBy(node hclsyntax.Node) hclsyntax.Expression {
	var collection hclsyntax.Expression
	switch node := node.(type) {
	case *hclsyntax.SplatExpr:
		collection = node.Source
	case *hclsyntax.ForExpr:
		if node.KeyExpr == nil || node.Group {
			collection = node.CollExpr
		}
	}
	switch collection.(type) {
	case *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr:
		return nil
	}
	return collection
}

// GoesByOrder reports whether OrderedBy finds a collection anywhere in an expression.
func GoesByOrder(expr hcl.Expression) (found bool) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			found = found || OrderedBy(node) != nil
			return nil
		})
	}
	return found
}
