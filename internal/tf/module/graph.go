package module

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/graph"
)

// This file tells which objects of one module read which others.
//
// Objects are named as references name them: var.x, local.x, TYPE.NAME, data.TYPE.NAME, module.NAME. Besides those
// there are output.NAME, check.NAME, and provider.NAME or provider.NAME.ALIAS for a provider's configuration.

// Graph may have more edges than the engine's, never fewer.
type Graph struct {
	reads, readBy map[string][]string
	targetable    map[string]bool
	moves         []Move
}

// Move is a moved block.
type Move struct{ From, To hcl.Traversal }

// NewGraph builds the graph of a module's top-level blocks. Blocks of override files add to those that they override.
func NewGraph(blocks []*hcl.Block) *Graph {
	g := &Graph{reads: map[string][]string{}, readBy: map[string][]string{}, targetable: map[string]bool{}}
	var defaultProviders []string
	for _, block := range blocks {
		if name := BlockAddress(block); block.Type == "provider" && strings.Count(name, ".") == 1 {
			defaultProviders = append(defaultProviders, name)
		}
	}
	for _, block := range blocks {
		g.add(block, defaultProviders)
	}
	return g
}

// BlockAddress names the object that a block declares. It is empty for a block that declares none, or several.
func BlockAddress(block *hcl.Block) string {
	labels := strings.Join(block.Labels, ".")
	switch {
	case labels == "":
		return ""
	case block.Type == "resource":
		return labels
	case block.Type == "variable":
		return "var." + labels
	case block.Type == "provider":
		if attr := Attribute(block.Body, "alias"); attr != nil {
			if alias, diags := attr.Expr.Value(nil); !diags.HasErrors() && alias.Type() == cty.String && !alias.IsNull() {
				labels += "." + alias.AsString()
			}
		}
	}
	return block.Type + "." + labels
}

// Needs returns, in order, the named objects and all that they read, directly or not.
func (g *Graph) Needs(names ...string) []string { return reach(names, g.reads) }

// Providers names the provider configurations that an object uses itself.
func (g *Graph) Providers(name string) []string {
	return slices.DeleteFunc(slices.Clone(g.reads[name]), func(read string) bool { return !strings.HasPrefix(read, "provider.") })
}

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
	name := BlockAddress(block)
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
		if to := Attribute(block.Body, "to"); to != nil {
			if subjects := Subjects(references(to.Expr)); len(subjects) > 0 { // any others are in its key
				g.link(subjects[0], Subjects(References(block.Body)))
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
