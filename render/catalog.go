package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
)

// catalog is the top-level blocks of a module.
type catalog struct {
	templates []*template
	groups    map[string]*block    // the blocks with expand that expressions can name, by address
	providers map[string]*block    // the provider blocks with expand, by NAME.ALIAS
	plain     map[string]hcl.Range // the headers of the blocks that are in no template, by address
}

// newCatalog lists the plain files. The templates are left to declare.
func newCatalog(mod *module.Module) catalog {
	c := catalog{groups: map[string]*block{}, providers: map[string]*block{}, plain: map[string]hcl.Range{}}
	for _, written := range mod.Blocks {
		c.plain[module.BlockAddress(written)] = written.DefRange
	}
	return c
}

// blocks lists the top-level blocks of all templates, in the order of their source.
func (c *catalog) blocks() (all []*block) {
	for _, t := range c.templates {
		all = append(all, t.blocks...)
	}
	return all
}

// statefulGroups lists the resources and module calls that have expand.
func (c *catalog) statefulGroups() []*block {
	return slices.DeleteFunc(c.blocks(), func(b *block) bool { return !b.isStatefulGroup() })
}

// declared has the address of each resource and module call that is no item and no group.
func (r *renderer) declared() map[string]bool {
	addresses := map[string]bool{}
	for _, block := range r.module.Blocks {
		if block.Type == "resource" || block.Type == "module" {
			addresses[module.BlockAddress(block)] = true
		}
	}
	for _, b := range r.blocks() {
		if b.isStateful() && len(b.expands) == 0 {
			addresses[b.address()] = true
		}
	}
	return addresses
}

// groupsSpelling lists the groups that could have an item with an address, the one with the longest name first.
func (c *catalog) groupsSpelling(address string) (groups []*block) {
	for _, prefix := range prefixesOf(address) {
		if b := c.groups[prefix]; b != nil && b.isStateful() {
			groups = append(groups, b)
		}
	}
	return groups
}

// prefixesOf lists what comes before each underscore in the name of a resource or module call, the longest first.
func prefixesOf(address string) (prefixes []string) {
	for i := len(address) - 1; i > strings.IndexByte(address, '.')+1; i-- {
		if address[i] == '_' {
			prefixes = append(prefixes, address[:i])
		}
	}
	return prefixes
}

// isUndeclared reports whether no block has an address, nor could expand to it. That spares a probe for a typo.
func (c *catalog) isUndeclared(address string) bool {
	_, isPlain := c.plain[address]
	return !isPlain && !slices.ContainsFunc(c.blocks(), func(b *block) bool {
		return b.address() == address || len(b.expands) > 0 && strings.HasPrefix(address, b.address()+"_")
	})
}

// instancesOf replaces the groups among some addresses by their instances.
func (c *catalog) instancesOf(addresses []string) (instances []string) {
	for _, address := range addresses {
		switch group := c.groups[address]; {
		case group == nil:
			instances = append(instances, address)
		case group.root == nil:
			instances = append(instances, deferredAddress)
		default:
			instances = append(instances, group.root.addresses()...)
		}
	}
	return instances
}

// renderedBlocks parses what has been written for the blocks of some types.
func (c *catalog) renderedBlocks(wanted func(blockType string) bool) (blocks []*hcl.Block) {
	for _, b := range c.blocks() {
		if wanted(b.syntax.Type) {
			for _, inst := range b.instances {
				blocks = append(blocks, parseBlocks(inst.text)...)
			}
		}
	}
	return blocks
}

func parseBlocks(text []byte) (blocks []*hcl.Block) {
	file, _ := hclsyntax.ParseConfig(text, "", hcl.InitialPos) // the engine reports what is wrong with it
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		blocks = append(blocks, block.AsHCLBlock())
	}
	return blocks
}
