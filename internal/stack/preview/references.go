package preview

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/graph"
	"furrow/internal/tfmodule"
	"furrow/internal/tfplan"
)

// node is a block or local value of a root module.
type node struct {
	reads     []hcl.Traversal
	providers []string         // the addresses of the provider configurations that it uses
	keys      []*hcl.Attribute // what the engine must know to plan it at all, such as count
}

// references is who reads whom in a root module, by address. A provider's is provider.NAME or provider.NAME.ALIAS.
type references struct {
	nodes map[string]*node
	moves [][2]string // the blocks from and to which moved blocks lead
}

func newReferences(t *tree) *references {
	r := &references{nodes: map[string]*node{}}
	for name, attr := range t.root.Locals {
		r.node("local." + name).reads = attr.Expr.Variables()
	}
	for _, block := range slices.Concat(t.root.Blocks, t.root.Overrides) {
		switch address := blockAddress(block); {
		case block.Type == "moved":
			r.moves = append(r.moves, [2]string{staticAddress(block.Body, "from"), staticAddress(block.Body, "to")})
		case block.Type == "import":
			n := r.node(staticAddress(block.Body, "to"))
			for _, attr := range attributes(block.Body, "id", "identity", "for_each") {
				n.keys, n.reads = append(n.keys, attr), append(n.reads, attr.Expr.Variables()...)
			}
		case address != "":
			r.node(address).add(block)
		}
	}
	for call, modules := range t.below {
		if n := r.nodes[call]; n != nil {
			n.providers = append(n.providers, inheritedProviders(t.root, modules)...)
		}
	}
	return r
}

func (r *references) node(address string) *node {
	if r.nodes[address] == nil {
		r.nodes[address] = &node{}
	}
	return r.nodes[address]
}

func (r *references) addresses() []string { return slices.Sorted(maps.Keys(r.nodes)) }

func (n *node) add(block *hcl.Block) {
	n.reads = append(n.reads, bodyReads(block.Body)...)
	n.keys = append(n.keys, attributes(block.Body, "count", "for_each")...)
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "lifecycle"}}})
	for _, lifecycle := range content.Blocks {
		n.keys = append(n.keys, attributes(lifecycle.Body, "enabled")...)
	}
	for _, attr := range attributes(block.Body, "depends_on") {
		items, _ := hcl.ExprList(attr.Expr)
		for _, item := range items {
			n.reads = append(n.reads, staticReads(item)...)
		}
	}
	var chosen []hcl.Expression
	for _, attr := range attributes(block.Body, "providers") {
		pairs, _ := hcl.ExprMap(attr.Expr)
		for _, pair := range pairs {
			chosen = append(chosen, pair.Value)
		}
	}
	if attr := tfmodule.Attribute(block.Body, "provider"); attr != nil {
		chosen = append(chosen, attr.Expr)
	} else if len(block.Labels) == 2 {
		implied, _, _ := strings.Cut(block.Labels[0], "_")
		n.providers = append(n.providers, "provider."+implied)
	}
	for _, expr := range chosen {
		if reads := staticReads(expr); len(reads) > 0 {
			n.providers = append(n.providers, "provider."+leadingNames(reads[0]))
		}
	}
}

// inheritedProviders lists the root's default provider configurations that the modules below a call may use.
func inheritedProviders(root *tfmodule.Module, modules []*tfmodule.Module) (addresses []string) {
	types := map[string]bool{}
	for _, module := range modules {
		for _, needed := range module.Providers() {
			types[path.Base(needed.Source)] = true
		}
	}
	for _, own := range root.Providers() {
		if types[path.Base(own.Source)] {
			addresses = append(addresses, "provider."+own.Name)
		}
	}
	return addresses
}

// inputs lists the nodes that one reads directly.
func (r *references) inputs(address string) []string {
	n := r.nodes[address]
	if n == nil {
		return nil
	}
	return append(readBlocks(n.reads), n.providers...)
}

// variablesBehind returns the traversals of variables that reads amount to, through locals, resources and all else.
func (r *references) variablesBehind(reads []hcl.Traversal) []hcl.Traversal {
	direct := readBlocks(reads)
	reads = slices.Clone(reads)
	for _, address := range slices.Concat(direct, graph.Reach(direct, 0, r.inputs)) {
		if n := r.nodes[address]; n != nil {
			reads = append(reads, n.reads...)
		}
	}
	return slices.DeleteFunc(reads, func(read hcl.Traversal) bool { return read.RootName() != "var" || len(read) < 2 })
}

// readers returns a function that lists the nodes that read a node directly.
func (r *references) readers() func(address string) []string {
	readers := map[string][]string{}
	for _, address := range r.addresses() {
		for _, input := range r.inputs(address) {
			readers[input] = append(readers[input], address)
		}
	}
	return func(address string) []string { return readers[address] }
}

func readBlocks(reads []hcl.Traversal) []string {
	blocks := make([]string, len(reads))
	for i, read := range reads {
		blocks[i] = tfplan.RootBlock(leadingNames(read))
	}
	return blocks
}

// blockAddress is empty for a block that nothing can refer to.
func blockAddress(block *hcl.Block) string {
	switch block.Type {
	case "resource":
		return strings.Join(block.Labels, ".")
	case "provider":
		address := strings.Join(append([]string{"provider"}, block.Labels...), ".")
		for _, attr := range attributes(block.Body, "alias") {
			if alias := literalString(attr.Expr); alias != "" {
				address += "." + alias
			}
		}
		return address
	case "data", "ephemeral", "action", "module", "output", "terraform":
		return strings.Join(append([]string{block.Type}, block.Labels...), ".")
	}
	return ""
}

// isTarget reports whether an address is that of a resource, data source or module call.
func isTarget(address string) bool {
	kind, _, _ := strings.Cut(address, ".")
	return !slices.Contains([]string{"", "local", "provider", "output", "terraform", "ephemeral", "action"}, kind)
}

func bodyReads(body hcl.Body) (reads []hcl.Traversal) {
	native, ok := body.(*hclsyntax.Body)
	if !ok { // in JSON, nested blocks read as attributes
		attrs, _ := body.JustAttributes()
		for _, attr := range attrs {
			reads = append(reads, attr.Expr.Variables()...)
		}
		return reads
	}
	for _, attr := range native.Attributes {
		reads = append(reads, attr.Expr.Variables()...)
	}
	for _, block := range native.Blocks {
		reads = append(reads, bodyReads(block.Body)...)
	}
	return reads
}

// staticReads reads an address, which JSON spells as a plain string.
func staticReads(expr hcl.Expression) []hcl.Traversal {
	if read, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
		return []hcl.Traversal{read}
	}
	return expr.Variables()
}

func staticAddress(body hcl.Body, name string) string {
	for _, attr := range attributes(body, name) {
		if blocks := readBlocks(staticReads(attr.Expr)); len(blocks) > 0 {
			return blocks[0]
		}
	}
	return ""
}

// leadingNames spells a traversal up to its first index.
func leadingNames(read hcl.Traversal) string {
	names := read.RootName()
	for _, step := range read[1:] {
		attr, ok := step.(hcl.TraverseAttr)
		if !ok {
			break
		}
		names += "." + attr.Name
	}
	return names
}

func attributes(body hcl.Body, names ...string) (found []*hcl.Attribute) {
	for _, name := range names {
		if attr := tfmodule.Attribute(body, name); attr != nil {
			found = append(found, attr)
		}
	}
	return found
}

func literalString(expr hcl.Expression) string {
	value, diags := expr.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() {
		return ""
	}
	return value.AsString()
}
