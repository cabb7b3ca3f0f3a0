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
