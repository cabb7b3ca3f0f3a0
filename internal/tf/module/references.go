package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// References lists the references in a body and in its nested blocks.
func References(body hcl.Body) (found []hcl.Traversal) {
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, attr := range native.Attributes {
			found = append(found, attr.Expr.Variables()...)
		}
		for _, block := range native.Blocks {
			found = append(found, References(block.Body)...)
		}
		return found
	}
	attrs, _ := body.JustAttributes()
	for _, attr := range attrs {
		found = append(found, jsonReferences(attr.Expr)...)
	}
	return found
}

// Subjects lists the objects that references name.
func Subjects(references []hcl.Traversal) (names []string) {
	for _, reference := range references {
		if name, steps := Subject(reference); steps > 0 {
			names = append(names, name)
		}
	}
	return names
}

// Endpoint returns the address in from or to of a moved or removed block, or nil.
func Endpoint(block *hcl.Block, name string) hcl.Traversal {
	attr := Attribute(block.Body, name)
	if attr == nil {
		return nil
	}
	path, _ := hcl.AbsTraversalForExpr(attr.Expr) // the engine reports a malformed one
	return path
}

// providers names the configurations that a block uses. A module call inherits the defaults unless it lists some.
func providers(block *hcl.Block, defaults []string) (names []string) {
	var chosen []hcl.Traversal
	switch block.Type {
	case "module":
		attr := Attribute(block.Body, "providers")
		if attr == nil {
			return defaults
		}
		pairs, _ := hcl.ExprMap(attr.Expr)
		for _, pair := range pairs {
			chosen = append(chosen, references(pair.Value)...)
		}
	case "resource", "data", "ephemeral", "action":
		attr := Attribute(block.Body, "provider")
		if attr == nil {
			implied, _, _ := strings.Cut(block.Labels[0], "_")
			return []string{"provider." + implied}
		}
		chosen = references(attr.Expr)
	}
	for _, path := range chosen {
		names = append(names, "provider."+FormatAddress(path[:min(2, len(path))]))
	}
	return names
}

// references also finds what JSON syntax writes as a bare string, as in depends_on.
func references(expr hcl.Expression) []hcl.Traversal {
	if path, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
		return []hcl.Traversal{path}
	}
	return expr.Variables()
}

// jsonReferences has no schema to tell blocks from objects, so it takes every string that could be a reference for one.
func jsonReferences(expr hcl.Expression) (found []hcl.Traversal) {
	items, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		items = append(items, pair.Key, pair.Value)
	}
	if len(items) == 0 {
		return references(expr)
	}
	for _, item := range items {
		found = append(found, jsonReferences(item)...)
	}
	return found
}
