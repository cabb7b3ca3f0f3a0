package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// A tombstone needs the state, which a committed render has not seen. So each protected address is also a key of one
// resource that always has prevent_destroy: its protection record. A key can only leave that resource by being moved
// to one that has not.
const (
	protectedAddress = "terraform_data.furrow_protected"
	releasedAddress  = "terraform_data.furrow_released"

	releaseNote = "To drop a protected item, first keep it and apply it with prevent_destroy = false."
)

// recorded lists the blocks whose instances get records. In a called module that includes a resource without expand whose
// prevent_destroy is computed: once the call has no instance, there are no arguments to compute it from.
func (r *renderer) recorded() []*block {
	return slices.DeleteFunc(r.blocks(), func(b *block) bool {
		if b.isStatefulGroup() || r.input.passed == nil || b.syntax.Type != "resource" {
			return !b.isStatefulGroup()
		}
		attr := b.lifecycleAttribute("prevent_destroy")
		return attr == nil || len(attr.Expr.Variables()) == 0
	})
}

// hasRecords reports whether some group can have protected items, whatever its items are.
func (r *renderer) hasRecords() bool {
	return slices.ContainsFunc(r.recorded(), func(b *block) bool {
		if b.syntax.Type == "module" {
			return r.mindsDestruction(b) || slices.ContainsFunc(r.callPatches(), func(p *block) bool { return p.setsLifecycle("prevent_destroy") })
		}
		return b.setsLifecycle("prevent_destroy")
	})
}

// isProtectedCall reports whether a module call is sure to have an object with prevent_destroy.
func isProtectedCall(t traits, patched []patchedProtection) bool {
	return t.protects && len(patched) == 0 || slices.ContainsFunc(patched, func(p patchedProtection) bool { return p.Protected })
}

// records writes the protection records, and the moves between them.
type records struct {
	assembly
	addresses *Addresses
	moved     map[string]bool // the keys that have a move
}

// write adds the two resources. While something is deferred the keys are incomplete and neither resource is among the
// targets, so nothing may be moved.
func (r records) write(p *page, deferring bool) {
	var instances []*instance
	for _, b := range r.recorded() {
		instances = append(instances, b.instances...)
	}
	var keys []string
	protected := map[string]bool{} // for each instance
	for _, inst := range instances {
		protected[inst.address] = inst.protected || isProtectedCall(inst.traits, r.patchedProtection[inst.address])
		if protected[inst.address] {
			keys = append(keys, inst.address)
			r.addresses.protected[inst.address] = true
		}
	}
	slices.Sort(keys)
	// The engine evaluates for_each again for each key, which is cheapest for a local that holds a map.
	p.block(`locals {
furrow_protected = ` + value.ObjectOf(keys, slices.Repeat([]string{"true"}, len(keys)), value.Lines) + `
}

` + protectedBlock("local.furrow_protected") + `

resource "terraform_data" "furrow_released" {
for_each = {}
}`)
	if !deferring {
		r.moveKeys(p, instances, protected)
	}
}

// protectedBlock writes the resource of the records. The engine's error quotes the header's line, so the remedy stands there.
func protectedBlock(keys string) string {
	return `resource "terraform_data" "furrow_protected" { # ` + releaseNote + `
for_each = ` + keys + `

lifecycle {
prevent_destroy = true
}

depends_on = [local.` + guardName + `]
}`
}

// hasProtectedInstances reports whether a block with for_each or count has prevent_destroy. It may have been a group,
// whose items only a render that has seen the state can move to it. Their records have to hold until then.
func (r *renderer) hasProtectedInstances() bool {
	blocks := slices.Clone(r.module.Blocks)
	for _, b := range r.blocks() {
		blocks = append(blocks, b.syntax.AsHCLBlock())
	}
	return r.isGuarded() && slices.ContainsFunc(blocks, func(block *hcl.Block) bool {
		var t traits
		if calls := module.CallsIn([]*hcl.Block{block}); len(calls) == 0 {
			t.note(block, true)
		} else if module.IsLocal(calls[0].Source) && mayBeAbsent(block) {
			t = r.traitsOf(calls[0].Name, moduleSource{address: calls[0].Source})
		}
		return t.mayProtect && mayBeAbsent(block)
	})
}

func (r records) move(p *page, key, toResource, toKey string) {
	if r.moved[key] {
		return
	}
	r.moved[key] = true
	from, to := protectionRecord(key), toResource+"["+value.Quote(toKey)+"]"
	p.moved(from, to, Origin{})
	if r.stored.protected[key] {
		r.addresses.moving = append(r.addresses.moving, from, to)
	}
}

func (r records) release(p *page, key string) { r.move(p, key, releasedAddress, key) }

// moveKeys releases the keys of unprotected instances. The key of a former address goes to the instance that took
// over from it, or is released if that is not protected.
func (r records) moveKeys(p *page, instances []*instance, protected map[string]bool) {
	successors := maps.Clone(r.explicit.destination)
	for _, inst := range instances {
		if !protected[inst.address] {
			r.release(p, inst.address)
		}
		for _, former := range inst.history {
			successors[former] = inst.address
		}
	}
	inherited := map[string]bool{}
	for _, old := range slices.Sorted(maps.Keys(successors)) {
		successor := successors[old]
		switch _, present := protected[old]; {
		case present || strings.Count(old, ".") != 1 || strings.Contains(old, "["):
			// It is dealt with above, or was never a key.
		case protected[successor] && !inherited[successor]:
			inherited[successor] = true
			r.move(p, old, protectedAddress, successor)
		default:
			r.release(p, old)
		}
	}
}
