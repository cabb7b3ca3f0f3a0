// Package refgraph tells which objects of one module read which others.
//
// Objects are named as references name them: var.x, local.x, TYPE.NAME, data.TYPE.NAME, module.NAME. Besides those
// there are output.NAME, check.NAME, and provider.NAME or provider.NAME.ALIAS for a provider's configuration.
package refgraph

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/graph"
	"furrow/internal/render/address"
	"furrow/internal/tfmodule"
)

// Graph may have more edges than the engine's, never fewer.
type Graph struct {
	reads, readBy map[string][]string
	targetable    map[string]bool
	moves         []Move
}

// Move is a moved block.
type Move struct{ From, To hcl.Traversal }

// New builds the graph of a module's top-level blocks. Blocks of override files add to those that they override.
func New(blocks []*hcl.Block) *Graph {
	g := &Graph{reads: map[string][]string{}, readBy: map[string][]string{}, targetable: map[string]bool{}}
	var defaultProviders []string
	for _, block := range blocks {
		if name := Address(block); block.Type == "provider" && strings.Count(name, ".") == 1 {
			defaultProviders = append(defaultProviders, name)
		}
	}
	for _, block := range blocks {
		g.add(block, defaultProviders)
	}
	return g
}

// Address names the object that a block declares. It is empty for a block that declares none, or several.
func Address(block *hcl.Block) string {
	labels := strings.Join(block.Labels, ".")
	switch {
	case labels == "":
		return ""
	case block.Type == "resource":
		return labels
	case block.Type == "variable":
		return "var." + labels
	case block.Type == "provider":
		if attr := tfmodule.Attribute(block.Body, "alias"); attr != nil {
			if alias, diags := attr.Expr.Value(nil); !diags.HasErrors() && alias.Type() == cty.String && !alias.IsNull() {
				labels += "." + alias.AsString()
			}
		}
	}
	return block.Type + "." + labels
}

// Needs returns, in order, the named objects and all that they read, directly or not.
func (g *Graph) Needs(names ...string) []string { return reach(names, g.reads) }

// Dependents returns, in order, the named objects and all that read them, directly or not.
func (g *Graph) Dependents(names ...string) []string { return reach(names, g.readBy) }

// Targetable reports whether the module declares a resource, data source or module call of this name.
func (g *Graph) Targetable(name string) bool { return g.targetable[name] }

// Targets lists, in order, all that is Targetable.
func (g *Graph) Targets() []string { return slices.Sorted(maps.Keys(g.targetable)) }

// Moves lists the moved blocks.
func (g *Graph) Moves() []Move { return g.moves }

func reach(starts []string, edges map[string][]string) []string {
	found := append(graph.Reach(starts, 0, func(name string) []string { return edges[name] }), starts...)
	slices.Sort(found)
	return slices.Compact(found)
}

func (g *Graph) add(block *hcl.Block, defaultProviders []string) {
	name := Address(block)
	switch block.Type {
	case "locals":
		attrs, _ := block.Body.JustAttributes()
		for _, attr := range attrs {
			g.link("local."+attr.Name, Subjects(attr.Expr.Variables()))
		}
		return
	case "moved":
		if from, to := Endpoint(block, "from"), Endpoint(block, "to"); from != nil && to != nil {
			g.moves = append(g.moves, Move{from, to})
		}
		return
	case "import":
		if to := tfmodule.Attribute(block.Body, "to"); to != nil {
			for _, imported := range Subjects(references(to.Expr)) {
				g.link(imported, Subjects(References(block.Body)))
				break
			}
		}
		return
	case "resource", "data", "module":
		g.targetable[name] = true
	}
	if name != "" {
		used := providers(block, defaultProviders)
		isProvider := func(subject string) bool { return slices.Contains(used, "provider."+subject) }
		g.link(name, append(slices.DeleteFunc(Subjects(References(block.Body)), isProvider), used...))
	}
}

func (g *Graph) link(reader string, read []string) {
	for _, name := range read {
		g.reads[reader] = append(g.reads[reader], name)
		g.readBy[name] = append(g.readBy[name], reader)
	}
}

// Subjects lists the objects that references name.
func Subjects(references []hcl.Traversal) (names []string) {
	for _, reference := range references {
		if name, steps := address.Subject(reference); steps > 0 {
			names = append(names, name)
		}
	}
	return names
}

// Endpoint returns the address in from or to of a moved or removed block, or nil.
func Endpoint(block *hcl.Block, name string) hcl.Traversal {
	attr := tfmodule.Attribute(block.Body, name)
	if attr == nil {
		return nil
	}
	path, _ := hcl.AbsTraversalForExpr(attr.Expr) // the engine reports a malformed one
	return path
}

func providers(block *hcl.Block, defaults []string) (names []string) {
	var chosen []hcl.Traversal
	switch block.Type {
	case "module":
		attr := tfmodule.Attribute(block.Body, "providers")
		if attr == nil {
			return defaults
		}
		pairs, _ := hcl.ExprMap(attr.Expr)
		for _, pair := range pairs {
			chosen = append(chosen, references(pair.Value)...)
		}
	case "resource", "data", "ephemeral", "action":
		attr := tfmodule.Attribute(block.Body, "provider")
		if attr == nil {
			implied, _, _ := strings.Cut(block.Labels[0], "_")
			return []string{"provider." + implied}
		}
		chosen = references(attr.Expr)
	}
	for _, path := range chosen {
		names = append(names, "provider."+address.Format(path[:min(2, len(path))]))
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
