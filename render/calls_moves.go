package render

import (
	"maps"
	"slices"
	"strings"

	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
)

// A moved or removed block may name a group of a called module, as in from = module.m.a.q. That module does not see the
// block, and may be gone. So its caller leads the items to where the block finds them.

// storedInCalls knows the groups of the called modules as they were last applied.
func (r *renderer) storedInCalls() Addresses {
	if r.cache.storedInCalls == nil {
		a := newAddresses(r.stored)
		a.addStoredCalls(r.calledStates())
		r.cache.storedInCalls = &a
	}
	return *r.cache.storedInCalls
}

// currentAddresses knows the groups that this module and the called ones have now.
func (r *renderer) currentAddresses() Addresses {
	a := r.addresses()
	for _, c := range r.calls {
		a.calls[c.block.address()] = calledAddresses{Addresses: c.shared.Addresses}
	}
	return a
}

// leadsToTemplates reports whether a module call, or some item of a group of them, has templates at any depth.
func (r *renderer) leadsToTemplates(address string) bool {
	calls := r.instancesOf([]string{address})
	return slices.ContainsFunc(r.calls, func(c *call) bool { return c.shared.hasTemplates && slices.Contains(calls, c.block.address()) })
}

// departures lists the items of called modules that this module's moved blocks name.
func (r *renderer) departures() []storedItem {
	if r.cache.departures != nil {
		return r.cache.departures
	}
	found, listed := []storedItem{}, map[string]bool{}
	for _, moved := range r.explicitMoves().moved {
		from := module.FormatAddress(module.Endpoint(moved, "from"))
		if _, _, inCall := cutCall(from); !inCall {
			continue
		}
		g, isGroup := r.storedInCalls().groupAt(from)
		if !isGroup {
			continue
		}
		for _, item := range g.items {
			address, named := g.within+item.address, len(g.keys) == 0 || g.keys[0] == strings.Join(item.keys, "/")
			if named && g.blocks[item.address] != nil && !listed[address] {
				found, listed[address] = append(found, storedItem{address, g.within + g.subject, item.keys, g.blocks[item.address]}), true
			}
		}
	}
	r.cache.departures = found
	return found
}

// leaves returns a test for the resources of a call that are moved out of it. Its render must not take them for dropped items.
func (r *renderer) leaves(c *call) func(state.Resource) bool {
	gone := map[string]bool{}
	for _, item := range r.departures() {
		if rest, inCall := strings.CutPrefix(item.address, c.block.address()+"."); inCall {
			gone[rest] = true
		}
	}
	return func(resource state.Resource) bool {
		address := strings.TrimPrefix(resource.Module+"."+resource.Type+"."+resource.Name, ".")
		for end := range len(address) + 1 {
			if gone[address[:end]] && plan.Covers(address[:end], address) {
				return true
			}
		}
		return false
	}
}

// removalsInCalls writes the removed blocks that name a group of a called module once for each item.
func (r *renderer) removalsInCalls(explicit explicitMoves) (blocks []string) {
	for _, subject := range slices.Sorted(maps.Keys(explicit.removals)) {
		for _, removal := range explicit.removals[subject] {
			if removal.within == "" {
				continue
			}
			for _, call := range r.instancesOf([]string{subject}) {
				for _, item := range r.storedInCalls().Stored(call + removal.within) {
					if _, written := explicit.destination[item]; !written && item != call+removal.within {
						blocks = append(blocks, removal.of(item, r.storedInCalls().soleKeys(item)))
					}
				}
			}
		}
	}
	return blocks
}

// reachesIntoCalls reports whether a moved or removed block of this module names items of a called one.
func (a assembly) reachesIntoCalls() bool {
	return len(a.departures())+len(a.removalsInCalls(a.explicit)) > 0
}

func (f *former) writeDepartures() {
	for _, item := range f.departures() {
		f.moveToInstances(item)
	}
	for _, text := range f.removalsInCalls(f.explicit) {
		f.page.block(text)
	}
}

// refuseMovesThroughItems stops a move into or out of an item's module that does not have the item's rendered address.
// The engine would find nothing to move, and destroy the object.
func (f *former) refuseMovesThroughItems() {
	for _, moved := range f.explicit.moved {
		from, to := module.FormatAddress(module.Endpoint(moved, "from")), module.FormatAddress(module.Endpoint(moved, "to"))
		if !strings.Contains(from+to, "].") {
			continue
		}
		known := f.result.Addresses
		known.calls = f.storedInCalls().calls
		for _, end := range []string{from, to} {
			group, item := known.itemOnTheWay(end)
			if item == "" || !slices.ContainsFunc(known.Rendered(from), f.stored.has) {
				continue
			}
			if f.groups[group] != nil && !module.IsTemplate(moved.DefRange.Filename) {
				f.refuse(moved.DefRange, "Group outside a template", "This moves an object into or out of an item of %s, which has expand. "+
					"Put the block into a template.", group)
			} else {
				f.refuse(moved.DefRange, "Move through an item", "This moves an object into or out of an item of %s, which has expand. "+
					"Write the item's rendered address, %s.", group, item)
			}
			break
		}
	}
}

// itemOnTheWay finds the first group of module calls that an address leads through by a key, and the rendered address of
// that item. Both are empty if there is none, or if the item has no objects.
func (a Addresses) itemOnTheWay(address string) (group, item string) {
	called, instance, rest, inCall := a.inCall(address)
	if call, key, _ := splitText(instance); key != "" && rest != "" {
		if items := a.renderedHere(instance); items[0] != instance && a.stored.blocks[items[0]] != nil {
			return call, items[0]
		}
	}
	if inCall {
		if group, item = called.itemOnTheWay(rest); item != "" {
			return instance + "." + group, instance + "." + item
		}
	}
	return "", ""
}
