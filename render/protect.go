package render

import (
	"fmt"
	"hash/crc32"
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

// The engine evaluates a for_each again for each of its keys, so many records are spread over the parts
// furrow_protected_00 and so on. The resource at protectedAddress then has only spreadKey, which stops a render that lacks
// the parts.
const (
	maxUnspread = 250
	recordParts = 64
	spreadKey   = "many items: run furrow expand after init"
)

// protectionRecord gives the address of an item's record.
func protectionRecord(item string, spread bool) string {
	if spread {
		return recordPart(partOf(item)) + "[" + value.Quote(item) + "]"
	}
	return protectedAddress + "[" + value.Quote(item) + "]"
}

func partOf(item string) int { return int(crc32.ChecksumIEEE([]byte(item)) % recordParts) }

func recordPart(n int) string { return fmt.Sprintf("%s_%02d", protectedAddress, n) }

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

// holdsProtected reports whether the state has an object at an address that prevent_destroy may be meant for. It has none
// under count = 0, or after a state rm of a module's protected resources.
func (r *renderer) holdsProtected(address string, t traits, patched []patchedProtection) bool {
	objects := r.stored.blocks[address]
	return objects != nil && (len(t.protected) == 0 || len(patched) > 0 ||
		slices.ContainsFunc(t.protected, func(resource string) bool { return objects.resources[resource] }))
}

// records writes the protection records, and the moves between them.
type records struct {
	assembly
	addresses *Addresses
	spread    bool
	moved     map[string]bool // the addresses that a move leads from
	inherited map[string]bool // the keys that a move leads to
}

// write adds the resources. While something is deferred the keys are incomplete and none of the resources is among the
// targets, so nothing may be moved.
func (r *records) write(p *page, deferring bool) {
	var instances []*instance
	for _, b := range r.recorded() {
		instances = append(instances, b.instances...)
	}
	var keys []string
	protected := map[string]bool{} // for each instance
	for _, inst := range instances {
		patched := r.patchedProtection[inst.address]
		needless := r.input.Destroys && r.stored.protected[inst.address] && !r.holdsProtected(inst.address, inst.traits, patched)
		protected[inst.address] = (inst.protected || isProtectedCall(inst.traits, patched)) && !needless
		if protected[inst.address] {
			keys = append(keys, inst.address)
		}
	}
	slices.Sort(keys)
	r.spread = len(keys) > maxUnspread
	var parts [recordParts][]string
	for _, key := range keys {
		r.addresses.protected[key], parts[partOf(key)] = protectionRecord(key, r.spread), append(parts[partOf(key)], key)
	}
	if r.spread {
		writeRecords(p, protectedAddress, []string{spreadKey}, "local."+guardName)
		for n, part := range parts {
			writeRecords(p, recordPart(n), part, protectedAddress)
		}
	} else {
		writeRecords(p, protectedAddress, keys, "local."+guardName)
	}
	p.block(`resource "terraform_data" "furrow_released" {
for_each = {}
}`)
	if !deferring {
		r.moveKeys(p, instances, protected)
	}
}

// writeRecords writes one resource of records. Its for_each is cheapest for the engine as a local that holds a map. The
// engine's error quotes the header's line, so the remedy stands there.
func writeRecords(p *page, address string, keys []string, after string) {
	name := strings.TrimPrefix(address, "terraform_data.")
	p.block(`locals {
` + name + ` = ` + value.ObjectOf(keys, slices.Repeat([]string{"true"}, len(keys)), value.Lines) + `
}

resource "terraform_data" "` + name + `" { # ` + releaseNote + `
for_each = local.` + name + `

lifecycle {
prevent_destroy = true
}

depends_on = [` + after + `]
}`)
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
		return len(t.protected) > 0 && mayBeAbsent(block)
	})
}

// move writes a move of the record of key, unless one leads from that address already.
func (r *records) move(p *page, key, from, to string) {
	if r.moved[from] {
		return
	}
	r.moved[from] = true
	p.moved(from, to, Origin{})
	if r.stored.protected[key] || r.stored.records[from] != "" {
		r.addresses.moving = append(r.addresses.moving, from, to)
	}
}

func (r *records) release(p *page, key string) {
	r.move(p, key, protectionRecord(key, r.spread), releasedRecord(key))
}

func releasedRecord(key string) string { return releasedAddress + "[" + value.Quote(key) + "]" }

// relocate moves the records into the parts, or out of them, when their number has passed maxUnspread. Without the
// state, only the way in is known.
func (r *records) relocate(p *page) {
	found := maps.Clone(r.stored.records)
	if r.input.State == nil && r.spread {
		for key := range r.addresses.protected {
			found[protectionRecord(key, false)] = key
		}
	}
	if key := protectionRecord(spreadKey, false); r.spread && r.stored.records[key] == "" { // no target may leave it out
		r.addresses.moving = append(r.addresses.moving, key)
	}
	for _, from := range slices.Sorted(maps.Keys(found)) {
		switch key := found[from]; {
		case key == spreadKey && r.spread, key != spreadKey && from == protectionRecord(key, r.spread):
		case key == spreadKey, r.inherited[key]: // the engine refuses a second move to one address
			r.move(p, key, from, releasedRecord(key))
		default:
			r.move(p, key, from, protectionRecord(key, r.spread))
		}
	}
}

// moveKeys releases the keys of unprotected instances. The key of a former address goes to the instance that took
// over from it, or is released if that is not protected.
func (r *records) moveKeys(p *page, instances []*instance, protected map[string]bool) {
	successors := maps.Clone(r.explicit.destination)
	for _, inst := range instances {
		if !protected[inst.address] {
			r.release(p, inst.address)
		}
		for _, former := range inst.history {
			successors[former] = inst.address
		}
	}
	for _, old := range slices.Sorted(maps.Keys(successors)) {
		successor := successors[old]
		switch _, present := protected[old]; {
		case present || strings.Count(old, ".") != 1 || strings.Contains(old, "["):
			// It is dealt with above, or was never a key.
		case protected[successor] && !r.inherited[successor]:
			r.inherited[successor] = true
			r.move(p, old, protectionRecord(old, r.spread), protectionRecord(successor, r.spread))
		default:
			r.release(p, old)
		}
	}
}
