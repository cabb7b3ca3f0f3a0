package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
)

// An item that leaves its list takes its block with it, and the engine would destroy its objects like those of a block
// that was deleted. This file gives them the fate that they would have under for_each.

// former writes what the objects in the state need that no block accounts for.
type former struct {
	assembly
	page   *page
	result *Result
	// claimed has the addresses that are declared, or that a moved or removed block deals with.
	claimed map[string]bool
	// current knows the groups that this module and those below it have now.
	current Addresses
	// released lists the addresses whose protection records are to go.
	released []string
}

const (
	droppedNote  = "This item has left its list."
	unlistedNote = "furrow has no record of this object, which may be an item that left its list. " +
		"To destroy it, put the item back and apply first, or write a removed block for this address."
	leftoverNote = "These objects are from before the block had expand. To keep one, give its key or index as moved_from."
)

func (a assembly) writeFormer(p *page, result *Result) (released []string) {
	f := &former{assembly: a, page: p, result: result, claimed: a.declared(), current: a.currentAddresses()}
	maps.Copy(f.claimed, a.explicit.named)
	for _, b := range a.statefulGroups() {
		f.claimed[b.address()] = true
		for _, inst := range b.instances {
			for _, address := range inst.history {
				f.claimed[address] = true
			}
			f.repeatRemovals(b.address(), inst.address, false)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(a.stored.blocks)) {
		switch entry, listed := a.stored.roster[address]; {
		case f.claimed[address]:
		case !listed:
			f.unlisted(address)
		case entry.Group != "":
			f.item(address, entry)
		}
	}
	declared, recorded := a.declared(), a.recorded()
	for _, address := range slices.Sorted(maps.Keys(a.stored.protected)) {
		if slices.ContainsFunc(recorded, func(b *block) bool { return b.address() == address }) {
			continue
		}
		// A record goes if its item was forgotten with state rm, or has become a plain block. In a called module a plain
		// block has a record too, which goes when the block is deleted.
		deleted := a.input.passed != nil && !f.claimed[address] && a.stored.roster[address].Group == "" && len(a.groupsSpelling(address)) == 0
		if a.stored.blocks[address] == nil && !f.claimed[address] || declared[address] || deleted {
			f.released = append(f.released, address)
		}
	}
	leftovers := f.leftovers()
	for _, b := range a.statefulGroups() {
		f.shell(b, leftovers[b])
	}
	f.writeDepartures()
	f.refuseMovesThroughItems()
	return f.released
}

// refuse reports an error, unless a later render may find the cause gone.
func (f *former) refuse(at hcl.Range, summary, detail string, args ...any) {
	if f.input.Provisional {
		f.unfinished = true
	} else if len(f.result.Deferred) == 0 || f.input.Destroys {
		f.errorf(at, summary, detail, args...)
	}
}

// item deals with an item that the roster lists, and its group no longer has.
func (f *former) item(address string, entry rosterEntry) {
	f.result.Addresses.add(entry.Group, entry.Keys, address)
	to, toKey := f.explicit.follow(entry.Group, joinedKey(entry.Keys))
	item, group := storedItem{address, entry.Group, entry.Keys, f.stored.blocks[address]}, f.groups[to]
	_, isPlain := f.plain[to]
	switch {
	case to == "":
		f.repeatRemovals(f.explicit.lastAddress(entry.Group), address, true)
	case group == nil && (isPlain || f.claimed[to]):
		f.moveToInstances(item)
	case group == nil: // the whole block was deleted
	case group.root == nil && !f.input.Destroys:
		return
	case f.adopters[to+toKey] != nil && len(entry.Keys) == 1 && f.stored.blocks[address].keys[""]:
		f.moveToInstances(item) // the author's moves and furrow's lead on from there
	case to != entry.Group && group.root.at(entry.Keys) != nil && !group.adopts():
		f.move(address, group.root.at(entry.Keys).address)
	default:
		f.repeatRemovals(to, address, false)
		if f.bury(group, address, entry) {
			return
		}
	}
	if f.stored.protected[address] {
		f.released = append(f.released, address)
	}
}

// storedItem is an item that has objects, and no block.
type storedItem struct {
	address, group string // from this module, also for an item of a called one
	keys           []string
	objects        *storedBlock
}

// moveToInstances moves an item to where for_each would have kept it, from where the author's moves lead on. Several
// keys are joined by slashes. If those moves end in a group that adopts nothing, the item goes straight to its new block.
func (f *former) moveToInstances(item storedItem) {
	if g, isGroup := f.current.groupAt(f.explicit.lastAddress(item.group) + keysText(item.keys)); isGroup && !g.adopts && len(g.keys) == g.levels {
		if heirs := g.matches(); len(heirs) == 1 {
			f.move(item.address, g.within+heirs[0].address)
			return
		}
	}
	for _, own := range slices.Sorted(maps.Keys(item.objects.keys)) {
		keys := item.keys
		if path, err := module.ParseAddress("key" + own); err == nil && own != "" {
			keys = append(slices.Clone(keys), keyString(path[1].(hcl.TraverseIndex).Key))
		}
		if to := item.group + joinedKey(keys); !f.explicit.targets[to] {
			f.move(item.address+own, to)
		}
	}
}

func (f *former) move(from, to string) {
	f.page.moved(from, to, Origin{})
	if len(f.result.Targets) > 0 { // the engine refuses to leave a move out
		f.result.Targets = append(f.result.Targets, from)
	}
}

// bury writes the tombstone of an item, and reports whether the item is protected.
func (f *former) bury(b *block, address string, entry rosterEntry) (protected bool) {
	t := tombstone{scope: f.keyScope(b, entry.Keys), address: address, note: droppedNote, provisioners: true}
	unknown := ""
	if b.syntax.Type == "resource" {
		var shared, known bool
		if t.protected, shared = t.scope.sharedProtection(); !shared && f.stored.protected[address] {
			t.protected, t.note = true, droppedNote+" "+releaseNote
		}
		t.forgets = t.scope.forgets(entry.Forgets)
		if t.provider, known = f.formerProvider(address); !known {
			unknown = "provider"
		}
	} else {
		t.call, unknown = t.scope.formerCall(entry.Call)
	}
	if unknown != "" {
		f.refuse(b.syntax.DefRange(), "Cannot destroy a dropped item", "%s has left the list, and furrow cannot tell which %s it had. "+
			"Put the item back and apply before you drop it, or write a removed block for %[1]s.", address, unknown)
		return true
	}
	if b.syntax.Type == "module" {
		return f.buryCall(t, entry)
	}
	f.writeTombstone(t)
	return t.protected
}

// writeTombstone also has a plan that leaves out deferred blocks show the item's end, unless its group waits too.
func (f *former) writeTombstone(t tombstone) {
	t.write(f.page)
	b := t.scope.block
	if len(f.result.Targets) > 0 && len(b.waits) == 0 && !slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.held }) {
		f.result.Targets = append(f.result.Targets, t.address)
	}
}

func (f *former) buryCall(t tombstone, entry rosterEntry) (protected bool) {
	traits := f.traitsOfCall(strings.TrimPrefix(t.address, "module."), t.call)
	// The engine refuses for_each on a module that configures providers, and a deleted module has no code. Neither can
	// have a tombstone, so the item's record alone protects it.
	if traits.configuresProviders || traits.deleted {
		return f.stored.protected[t.address]
	}
	f.writeTombstone(t)
	patched := f.patchTombstone(t, entry)
	return isProtectedCall(traits, patched) && f.holdsProtected(t.address, traits, patched)
}

// unlisted deals with objects of which the roster says nothing: they were imported, or applied by a release that kept
// no roster. A name that begins like a group's proves nothing, so it is only ever a reason to refuse.
func (f *former) unlisted(address string) {
	f.refuseUnlistedOfFormerGroup(address)
	groups := f.groupsSpelling(address)
	if len(groups) == 0 || !f.input.Destroys && slices.ContainsFunc(groups, func(b *block) bool { return b.root == nil }) {
		return
	}
	b := groups[0]
	if b.syntax.Type == "module" {
		switch {
		case !slices.ContainsFunc(groups, f.mindsDestruction) || f.stored.protected[address]:
		case b.lacksDownload():
			f.unfinished = true
		default:
			f.refuse(b.syntax.DefRange(), "Cannot destroy an unknown item", "%s may be an item that left the list of %s, "+
				"and furrow has no record of its source. Put the item back and apply before you drop it, or write a removed block for %[1]s.", address, b.address())
		}
		return
	}
	t := tombstone{scope: f.keyScope(b, nil), address: address, note: "This may be an item that left its list."}
	for _, b := range groups {
		protected, shared := f.keyScope(b, nil).sharedProtection()
		// In a state without a roster, only an item with a record was protected. With a roster, the object was imported
		// since the last apply, so nothing says that it is unprotected.
		t.protected = t.protected || protected || f.mindsDestruction(b) || !shared && (f.stored.protected[address] || f.stored.roster != nil)
	}
	if t.protected {
		t.note = unlistedNote
	}
	var known bool
	if t.provider, known = f.formerProvider(address); known || t.protected {
		t.write(f.page)
	}
}

// refuseUnlistedOfFormerGroup stops the destruction of what a moved or removed block may have been meant to keep.
func (f *former) refuseUnlistedOfFormerGroup(address string) {
	for _, group := range prefixesOf(address) {
		block := f.explicit.whole[group]
		if block == nil || f.stored.blocks[group] != nil || !keepsObjects(block) {
			continue
		}
		if f.stored.roster == nil || slices.ContainsFunc(slices.Collect(maps.Values(f.stored.roster)), func(e rosterEntry) bool { return e.Group == group }) {
			f.refuse(block.DefRange, "Cannot tell the items of a group", "%s may be an item of %s, and furrow has no record of that. "+
				"Write a %s block for %[1]s too.", address, group, block.Type)
		}
	}
}

// keepsObjects reports whether a moved or removed block is there to keep objects from being destroyed.
func keepsObjects(block *hcl.Block) bool {
	return !slices.ContainsFunc(module.Blocks(block.Body, "lifecycle"), func(lifecycle *hcl.Block) bool {
		destroy := module.Attribute(lifecycle.Body, "destroy")
		return destroy != nil && isKeyword(destroy.Expr, "true")
	})
}

// repeatRemovals writes, for one item, the removed blocks that name its whole group, or else something within each item.
func (f *former) repeatRemovals(group, item string, whole bool) {
	for _, removal := range f.explicit.removals[group] {
		if (removal.within == "") == whole {
			f.page.block(removal.of(item+removal.within, f.stored.soleKeys(item+removal.within)))
		}
	}
}

// leftovers finds the objects that end up at a group's own address, with no item to adopt them. They are from before
// the block had expand. The result has the blocks at which the state has them.
func (f *former) leftovers() map[*block][]string {
	found := map[*block][]string{}
	for _, address := range slices.Sorted(maps.Keys(f.stored.blocks)) {
		warned := false
		for _, key := range slices.Sorted(maps.Keys(f.stored.blocks[address].keys)) {
			to, toKey := f.explicit.follow(address, key)
			b := f.groups[to]
			if b == nil || f.adopters[to+toKey] != nil || b.root == nil && !f.input.Destroys {
				continue
			}
			found[b] = union(found[b], []string{address})
			if !strings.HasPrefix(toKey, `["`) && toKey != "" && !warned && !f.input.Destroys {
				warned = true
				f.warn(b.expands[0].at, "Instances of count are not adopted", to+toKey+" is to be destroyed, as no item says that it had this index. "+
					"To keep the objects, add moved_from = "+b.expands[0].name+".index to the expand block.")
			}
		}
	}
	return found
}

// shell writes a tombstone at a group's own address. It needs no state, so it can be there whenever the group's objects
// must not be destroyed without their block.
func (f *former) shell(b *block, leftovers []string) {
	if f.explicit.whole[b.address()] != nil || b.root == nil && !f.input.Destroys {
		return
	}
	t := tombstone{scope: f.keyScope(b, nil), address: b.address(), note: leftoverNote, provisioners: true}
	var minds, known bool
	if b.syntax.Type == "module" {
		var unknown string
		t.call, unknown = t.scope.formerCall(nil)
		// One more call is one more download, so it is left out unless there may be objects that need it.
		needed := len(leftovers) > 0
		if f.input.State == nil && slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.traits.protects }) {
			needed, f.result.NeedsState = !f.input.Provisional, f.result.NeedsState || f.input.Provisional
		}
		minds, known = needed && (f.mindsDestruction(b) || len(leftovers) > 0 && len(f.groupPatches[b]) > 0) && !f.traitsOfCall(b.name, t.call).configuresProviders, unknown == ""
	} else {
		var shared bool
		if t.protected, shared = t.scope.sharedProtection(); !shared && len(leftovers) > 0 {
			t.protected = slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.protected })
		}
		t.forgets = t.scope.forgets(slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.forgets }))
		minds = t.protected || f.mindsDestruction(b)
		if t.provider, known = t.scope.sharedArgument("resource", b.syntax.Body.Attributes["provider"]); len(leftovers) > 0 {
			t.provider, known = f.formerProvider(leftovers[0])
		}
	}
	switch {
	case minds && known:
		f.shells[b.address()] = true
		t.write(f.page)
		if len(leftovers) > 0 {
			f.patchTombstone(t, rosterEntry{})
		}
	case minds && len(leftovers) > 0:
		f.refuse(b.syntax.DefRange(), "Cannot destroy a former instance", "%s has objects from before it had expand that no item adopts, "+
			"and furrow cannot tell which source or provider they had. Drop them before you convert the block, or give their keys as moved_from.", b.address())
	}
}

// mindsDestruction reports whether it may matter that a group's block is there when its objects are destroyed.
func (r *renderer) mindsDestruction(b *block) bool {
	if b.syntax.Type != "module" {
		return len(b.destroyProvisioners()) > 0 || b.setsLifecycle("destroy")
	}
	if r.hasSourcePerItem(b) { // the items that are left say nothing about one that is gone
		return true
	}
	if len(b.instances) == 0 {
		source, _ := r.keyScope(b, nil).sharedArgument("module", b.syntax.Body.Attributes["source"])
		return source == "" || r.traitsOfCall(b.name, map[string]string{"source": source}).minds
	}
	return slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.traits.minds })
}

func (r *renderer) hasSourcePerItem(b *block) bool {
	source := argument(b.syntax, "source")
	return source != nil && r.keyScope(b, nil).dependsOnItem(source)
}

// needsState reports whether a render without the state could destroy an object in a way that for_each would not.
// Protection records see to the plain cases of prevent_destroy.
func (a assembly) needsState() bool {
	if slices.ContainsFunc(a.explicit.moved, a.mayMoveItems) || a.mayRemoveItems() || a.patchesMindDestruction() {
		return true
	}
	return slices.ContainsFunc(a.statefulGroups(), func(b *block) bool {
		return a.mindsDestruction(b) && (len(b.instances) == 0 || b.syntax.Type != "module" || a.hasSourcePerItem(b) ||
			slices.ContainsFunc(b.instances, func(inst *instance) bool { return !inst.traits.protects }))
	})
}

// mayMoveItems reports whether a moved block has to do with a group, and may mean objects that only the state tells of.
func (a assembly) mayMoveItems(moved *hcl.Block) bool {
	from, key, within := splitAddress(module.Endpoint(moved, "from"))
	to, _ := a.explicit.follow(from, key)
	switch {
	case len(within) > 0:
		return a.leadsToTemplates(from)
	case key == "":
		_, _, inside := splitText(a.explicit.lastAddress(from))
		return a.groups[to] != nil || inside != "" && a.leadsToTemplates(to)
	}
	// A template spells the rendered address of a dropped item, and any other file cannot.
	return a.groups[from] != nil && key[1] == '"' && a.adopters[from+key] == nil && !module.IsTemplate(moved.DefRange.Filename)
}

// mayRemoveItems reports whether a removed block is to keep the objects of something that may have been a group.
func (a assembly) mayRemoveItems() bool {
	for subject, removals := range a.explicit.removals {
		if slices.ContainsFunc(removals, func(r removal) bool { return r.keeps && (r.within == "" || a.leadsToTemplates(subject)) }) {
			return true
		}
	}
	return false
}
