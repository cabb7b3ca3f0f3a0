package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// block is a top-level block of a template.
type block struct {
	template *template
	syntax   *hclsyntax.Block
	expands  []*expansion
	// prefix and name make up its address, as module.BlockAddress spells it. Both are empty if it has none.
	prefix, name string

	state     blockState
	root      *node // nil unless all keys are known
	instances []*instance
	sample    *instance // nil unless the render is for validation

	waits []wait
	reads []string // what its probes read
	facts facts    // what it took from resources, which only its own guard may check

	listReads []string // what its lists read; found on first use

	// For a patch without expand, wholeGroups has each address in its module argument that covers all items of a group.
	wholeGroups []string
}

type blockState int

const (
	declared blockState = iota
	expanding
	expanded
)

// instance is one block to write: one item of a block with expand, or else the block itself.
type instance struct {
	keys          []string
	name, address string
	names         *binding

	called    moduleSource // empty unless it is a module call
	text      []byte       // empty if it is left out
	origins   []Origin
	protected bool
	// held is set if it depends on a deferred block or is one, so that it cannot be planned.
	held bool
	// history lists the addresses that it may have had, up to its own.
	history []string
	// formerKeys are its keys with those of moved_from in their place.
	formerKeys []string
	// forgets is set for a resource with destroy = false.
	forgets bool
	// namesake is the other item for which the roster lists its address, if there is one.
	namesake string
	// rekeyed is set if its object was made for another key with the same spelling, and has to be replaced.
	rekeyed bool
	// For a module call, traits are those of the module, and call has the callArguments that depend on the item.
	traits traits
	call   map[string]string
	// For a moved block, from is its argument as written. If that may name an item of a former group as well as an
	// instance of a former for_each, fromAsItem is the item's address.
	from, fromAsItem string
}

func (b *block) address() string { return b.prefix + b.name }

func (b *block) isPatch() bool { return b != nil && b.syntax.Type == "patch" }

// patchesCall reports whether the block is a patch of a called module.
func (b *block) patchesCall() bool { return b.isPatch() && argument(b.syntax, "module") != nil }

// isStateful reports whether the block makes something that is kept in state.
func (b *block) isStateful() bool { return b.syntax.Type == "resource" || b.syntax.Type == "module" }

func (b *block) isStatefulGroup() bool { return len(b.expands) > 0 && b.isStateful() }

// repeatsNatively reports whether the engine decides how often the block's body is evaluated, which may be never.
func (b *block) repeatsNatively() bool {
	attrs := b.syntax.Body.Attributes
	return b.syntax.Type != "locals" && (attrs["count"] != nil || attrs["for_each"] != nil)
}

func (b *block) newInstance(names *binding) *instance {
	inst := &instance{names: names, keys: make([]string, len(b.expands))}
	for i := range slices.Backward(inst.keys) {
		inst.keys[i], names = names.key.real.AsString(), names.outer
	}
	if b.name != "" {
		inst.name = instanceName(b.name, inst.keys)
		inst.address = b.prefix + inst.name
	}
	return inst
}

// argument returns the expression of a block's argument, or nil.
func argument(syntax *hclsyntax.Block, name string) hclsyntax.Expression {
	if attr := syntax.Body.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

func (b *block) labels(inst *instance) []string {
	labels := b.syntax.Labels
	if len(b.expands) == 0 || len(labels) == 0 || b.syntax.Type == "provider" {
		return labels
	}
	return append(slices.Clone(labels[:len(labels)-1]), inst.name)
}

// maySkipBody reports whether the engine may make no instance of the block.
func (b *block) maySkipBody() bool {
	return b.repeatsNatively() || b.setsLifecycle("enabled")
}

// hasSchema reports whether a provider gives the block's arguments their types.
func (b *block) hasSchema() bool {
	kind := b.syntax.Type
	return kind == "provider" || isResourceLike(kind) && !strings.HasPrefix(b.syntax.Labels[0], "terraform_")
}

func isResourceLike(kind string) bool {
	return kind == "resource" || kind == "data" || kind == "ephemeral"
}

func (b *block) hasIterator(name string) bool {
	return slices.ContainsFunc(b.expands, func(x *expansion) bool { return x.name == name })
}

func (b *block) setsLifecycle(name string) bool { return b.lifecycleAttribute(name) != nil }

func (b *block) lifecycleAttribute(name string) *hclsyntax.Attribute {
	for _, lifecycle := range b.nested("lifecycle") {
		if attr := lifecycle.Body.Attributes[name]; attr != nil {
			return attr
		}
	}
	return nil
}

func (b *block) nested(blockType string) []*hclsyntax.Block {
	return slices.DeleteFunc(slices.Clone(b.syntax.Body.Blocks), func(inner *hclsyntax.Block) bool { return inner.Type != blockType })
}

// destroyProvisioners lists the provisioners with when = destroy of a group of resources.
func (b *block) destroyProvisioners() []*hclsyntax.Block {
	if b.syntax.Type != "resource" || len(b.expands) == 0 {
		return nil
	}
	return slices.DeleteFunc(b.nested("provisioner"), func(inner *hclsyntax.Block) bool { return !runsOnDestroy(inner.AsHCLBlock()) })
}

// adopts reports whether a group has the form of a for_each, with one key for each object.
func (b *block) adopts() bool { return len(b.expands) == 1 && !b.repeatsNatively() }
