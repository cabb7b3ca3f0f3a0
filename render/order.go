package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// Reordering a list changes no rendered block, so it should change no guard either. Where a for_each folds, the guard
// checks its items rather than the variables behind them, and sorts them first unless some block can tell their order.

// guardItems has the guard check the items of a for_each that names no iterator, if it can.
func (s scope) guardItems(x *expansion) {
	if a := s.analyze(x.forEach); s.foldable(a) {
		x.guardsItems, a.guarded = true, true
	}
}

// usage is what blocks do with a value that they range over, or with a part of it.
type usage struct {
	whole   bool // it is used as it is
	ordered bool // an item's index is used, or a rendered reference finds an item by it

	sources []*collectionSource // the values that were ranged over here
	items   *usage              // nil unless it is ranged over
	attrs   map[string]*usage
}

// itemFacts returns what the guard has to check about for_each values, by the names of what they were computed from.
func (r *renderer) itemFacts() map[string]*facts {
	usages := map[string]*usage{} // by expression
	for _, b := range r.blocks() {
		r.scope(b, nil).addUsage(usages)
	}
	found := map[string]*facts{}
	for _, text := range slices.Sorted(maps.Keys(usages)) {
		u := usages[text]
		first := u.sources[0]
		a := first.scope.analyze(first.expr)
		if !slices.ContainsFunc(a.inputs(), func(name string) bool { return !r.guard.inputs[name] }) {
			continue
		}
		value, ok := r.canonicalValue(u)
		if !ok {
			a.guarded = false
			first.scope.guardInputs(a)
			continue
		}
		names := strings.Join(a.inputs(), " or ")
		if found[names] == nil {
			found[names] = &facts{}
		}
		found[names].add(u.canonical(text, 0), value)
	}
	return found
}

func (r *renderer) canonicalValue(u *usage) (cty.Value, bool) {
	expr, diags := hclsyntax.ParseExpression([]byte(u.canonical("items", 0)), "", hcl.InitialPos)
	if diags.HasErrors() || !value.Writable(u.sources[0].value) {
		return cty.NilVal, false
	}
	value, diags := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"items": u.sources[0].value}, Functions: r.functions})
	return value, !diags.HasErrors()
}

// addUsage notes what a block does with its items. A name that merely hides an iterator counts as the iterator.
func (s scope) addUsage(usages map[string]*usage) {
	ranged := map[string]*usage{} // by iterator
	inner := map[hclsyntax.Expression]bool{}
	for _, x := range s.block.expands {
		var u *usage
		if path, whole := namesIn(x.forEach); x.guardsItems && len(x.sources) > 0 {
			text := s.standaloneText(x.forEach)
			if !isPath(text) {
				text = "(" + endHeredoc(text) + ")"
			}
			u = usageOf(usages, text)
		} else if whole && len(path) > 1 && path[1] == "value" && ranged[path[0]] != nil {
			u, inner[x.forEach] = ranged[path[0]].items.at(path[2:]), true
		} else {
			continue
		}
		if u.items == nil {
			u.items = &usage{}
		}
		u.sources = append(u.sources, x.sources...)
		u.ordered = u.ordered || slices.ContainsFunc(x.sources, func(c *collectionSource) bool { return c.referenced })
		ranged[x.name] = u
	}
	_ = hclsyntax.VisitAll(s.block.syntax.Body, func(node hclsyntax.Node) hcl.Diagnostics {
		if reference, ok := node.(*hclsyntax.ScopeTraversalExpr); ok && !inner[reference] {
			if path, _ := namesIn(reference); ranged[path[0]] != nil {
				ranged[path[0]].note(path[1:])
			}
		}
		return nil
	})
}

// namesIn lists the names of a reference up to its first index, and reports whether they are all of the expression.
func namesIn(expr hclsyntax.Expression) (names []string, whole bool) {
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return nil, false
	}
	names = []string{reference.Traversal.RootName()}
	for _, step := range reference.Traversal[1:] {
		attr, ok := step.(hcl.TraverseAttr)
		if !ok {
			return names, false
		}
		names = append(names, attr.Name)
	}
	return names, true
}

func usageOf(usages map[string]*usage, name string) *usage {
	if usages[name] == nil {
		usages[name] = &usage{}
	}
	return usages[name]
}

func (u *usage) at(path []string) *usage {
	for _, name := range path {
		if u.attrs == nil {
			u.attrs = map[string]*usage{}
		}
		u = usageOf(u.attrs, name)
	}
	return u
}

// note takes the names that follow an iterator's.
func (u *usage) note(path []string) {
	switch {
	case len(path) == 0:
		u.whole = true
	case path[0] == "index":
		u.ordered = true
	case path[0] == "value":
		u.items.at(path[1:]).whole = true
	}
}

// canonical wraps an expression for the value, so that it gives the same for every order that no block can tell.
func (u *usage) canonical(text string, depth int) string {
	if u.whole || u.items != nil && u.attrs != nil {
		return text
	}
	if u.items == nil {
		return u.canonicalAttributes(text, depth)
	}
	all := func(is func(cty.Type) bool) bool {
		return !slices.ContainsFunc(u.sources, func(c *collectionSource) bool { return !is(c.value.Type()) })
	}
	name := fmt.Sprint("item", depth)
	each := name + " in " + text + " : "
	switch item := u.items.canonical(name, depth+1); {
	case all(value.IsSequence) && !u.ordered && item == name:
		return "sort([for " + each + "jsonencode(" + item + ")])"
	case all(value.IsSequence) && !u.ordered: // hashed, or each level would escape the one below once more
		return "sort([for " + each + "sha256(jsonencode(" + item + "))])"
	case item != name && all(value.IsSequence):
		return "[for " + each + item + "]"
	case item != name && all(value.IsMapping):
		return "{ for key, " + each + "key => " + item + " }"
	}
	return text
}

func (u *usage) canonicalAttributes(text string, depth int) string {
	var names, values []string
	for _, name := range slices.Sorted(maps.Keys(u.attrs)) {
		attr := text + value.AttributeText(name)
		if val := u.attrs[name].canonical(attr, depth); val != attr {
			names, values = append(names, name), append(values, val)
		}
	}
	if len(names) == 0 {
		return text
	}
	return "merge(" + text + ", " + value.ObjectOf(names, values, value.OneLine) + ")"
}
