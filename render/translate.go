package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// Addresses translates the addresses that users give the engine: a.q["mail"] is a.q_mail, and a.q is all items of that
// group, those that left its list included. The zero value translates nothing.
type Addresses struct {
	groups map[string]*groupItems
	owners map[string]string // the group of each item, by address
	stored stored
	calls  map[string]calledAddresses // by the address of the call

	namesakes map[string]string // the other item for which the roster lists an item's address, by that address

	protected map[string]string // the protection record that an item has, or is to get
	moving    []string          // both ends of each pending move of a record
	records   []string          // the anchor and the roster, if they are rendered
}

type groupItems struct {
	levels   int // the number of expand blocks; 0 for a group that only the roster knows
	deferred bool
	adopts   bool // each item takes over the instance with its key from the group's own address
	items    []groupItem
}

type groupItem struct {
	keys    []string
	address string
}

// StoredAddresses knows the groups as they were last applied. It serves where the templates cannot be rendered.
func StoredAddresses(file *state.File) Addresses {
	a := newAddresses(readStored(file))
	for _, address := range slices.Sorted(maps.Keys(a.stored.roster)) {
		if entry := a.stored.roster[address]; entry.Group != "" {
			a.add(entry.Group, entry.Keys, address)
			a.groups[entry.Group].levels = len(entry.Keys)
		}
	}
	a.addStoredCalls(splitState(file, func(address string) string { return address }))
	return a
}

// addStoredCalls takes the objects of each module call, by the call's address.
func (a Addresses) addStoredCalls(parts map[string]*state.File) {
	for call, part := range parts {
		if HasRoster(part) {
			a.calls[call] = calledAddresses{Addresses: StoredAddresses(part)}
		}
	}
}

func newAddresses(s stored) Addresses {
	a := Addresses{groups: map[string]*groupItems{}, owners: map[string]string{}, stored: s, calls: map[string]calledAddresses{}, protected: map[string]string{}}
	for record, item := range s.records {
		a.protected[item] = record
	}
	return a
}

// addresses lists the items of the templates. Those that are gone are added later.
func (r *renderer) addresses() Addresses {
	a := newAddresses(r.stored)
	a.namesakes = map[string]string{}
	for address, b := range r.groups {
		a.groups[address] = &groupItems{levels: len(b.expands), deferred: b.root == nil, adopts: b.adopts()}
		for _, inst := range b.instances {
			if a.add(address, inst.keys, inst.address); inst.namesake != "" {
				a.namesakes[inst.address] = inst.namesake
			}
		}
	}
	return a
}

func (a Addresses) add(group string, keys []string, address string) {
	if a.groups[group] == nil {
		a.groups[group] = &groupItems{}
	}
	a.groups[group].items, a.owners[address] = append(a.groups[group].items, groupItem{keys, address}), group
}

// A groupAddress is an address that begins with that of a group.
type groupAddress struct {
	*groupItems
	subject string
	keys    []string      // all that follow, also those of an item's own count or for_each
	steps   hcl.Traversal // from the first of them on
	// within leads to the module that has the group, as in "module.m_a.". It is empty for this module.
	within string
	blocks map[string]*storedBlock // the objects of that module
}

func (a Addresses) parse(address string) (_ groupAddress, isGroup bool) {
	path, err := module.ParseAddress(address)
	if err != nil { // the engine reports it
		return groupAddress{}, false
	}
	subject, length := module.Subject(path)
	g := groupAddress{groupItems: a.groups[subject], subject: subject, steps: path[length:], blocks: a.stored.blocks}
	for _, step := range g.steps {
		index, ok := step.(hcl.TraverseIndex)
		if !ok {
			break
		}
		g.keys = append(g.keys, keyString(index.Key))
	}
	return g, g.groupItems != nil
}

// groupAt finds the group that an address ends with, in this module or in a called one.
func (a Addresses) groupAt(address string) (_ groupAddress, isGroup bool) {
	if g, isGroup := a.parse(address); isGroup && len(g.keys) == len(g.steps) {
		return g, true
	}
	rendered := a.renderedHere(address)
	called, instance, rest, inCall := a.inCall(rendered[0])
	if !inCall || len(rendered) > 1 {
		return groupAddress{}, false
	}
	g, isGroup := called.groupAt(rest)
	g.within = instance + "." + g.within
	return g, isGroup
}

// matches lists the items that the address names or lies in. Each has the address of that part of it, and the keys that
// the address leaves open.
func (g groupAddress) matches() (found []groupItem) {
	for _, item := range g.items {
		if n := min(len(g.keys), len(item.keys)); slices.Equal(g.keys[:n], item.keys[:n]) {
			found = append(found, groupItem{item.keys[n:], item.address + module.FormatAddress(g.steps[n:])})
		}
	}
	return found
}

func (g groupAddress) namesOneItem() bool { return g.levels > 0 && len(g.keys) >= g.levels }

// Rendered gives the addresses that one stands for. That is the address itself, if it names no item.
func (a Addresses) Rendered(address string) []string {
	return a.throughCalls(a.renderedHere(address), Addresses.Rendered)
}

// renderedHere is Rendered for the groups of this module alone.
func (a Addresses) renderedHere(address string) (found []string) {
	g, isGroup := a.parse(address)
	if !isGroup {
		return []string{address}
	}
	for _, item := range g.matches() {
		found = append(found, item.address)
	}
	if len(found) > 0 {
		return found
	}
	if g.namesOneItem() {
		if name := instanceName(g.subject, g.keys[:g.levels]); a.owners[name] == "" { // or else it belongs to another key
			return []string{name + module.FormatAddress(g.steps[g.levels:])}
		}
	}
	return []string{address}
}

// Namesakes lists the former items to which the next apply would ascribe an object that is put at a rendered address.
// The roster changes only with an apply, so it may still list an item that is gone.
func (a Addresses) Namesakes(address string) []string {
	if namesake := a.namesakes[rootBlockOf(address)]; namesake != "" {
		return []string{namesake}
	}
	if called, instance, rest, ok := a.inCall(address); ok {
		return within(instance, called.Namesakes(rest))
	}
	return nil
}

// Move is the source and the destination of one "state mv".
type Move struct{ From, To string }

// Moves translates a "state mv". A group moves item by item, each under its keys. If the destination lies in another
// state, its groups are not known, and their own render adopts what is moved to their addresses.
func (a Addresses) Moves(from, to string, otherState bool) []Move {
	if otherState {
		return a.MovesTo(Addresses{}, from, to)
	}
	return a.MovesTo(a, from, to)
}

// MovesTo is Moves for a destination that has the groups of other. The items that arrive in a group whose keys are not
// known yet are added to it.
func (a Addresses) MovesTo(other Addresses, from, to string) (moves []Move) {
	if _, listed := a.parse(from); !listed && from == to && a.stored.roster == nil && !a.isStored(from) {
		a.groups, a.owners = other.groups, other.owners // the state is older than the roster, and the template has moved as it was
	}
	open := map[string][]string{}
	if g, isGroup := a.groupAt(from); isGroup {
		for _, item := range g.matches() {
			open[g.within+item.address] = item.keys
		}
	}
	for _, source := range a.Stored(from) {
		move, keys := Move{source, to}, open[source]
		if g, isGroup := other.groupAt(to + keysText(keys)); isGroup && g.namesOneItem() {
			move.To = other.Rendered(to + keysText(keys))[0]
			other.expect(to + keysText(keys))
		} else {
			if rendered := other.Rendered(to); len(rendered) == 1 && !isGroup { // it may lie in an item of a module call
				move.To = rendered[0]
				other.expect(to)
			}
			move.To += joinedKey(keys)
		}
		moves = append(moves, move)
	}
	return moves
}

// expect adds each item in which an address lies to its group, if that is deferred.
func (a Addresses) expect(address string) {
	rendered := a.renderedHere(address)[0]
	if g, isGroup := a.parse(address); isGroup && g.deferred && rendered != address && a.owners[rootBlockOf(rendered)] == "" {
		a.add(g.subject, g.keys[:g.levels], rootBlockOf(rendered))
	}
	if called, _, rest, inCall := a.inCall(rendered); inCall {
		called.expect(rest)
	}
}

// Stored is Rendered for a command that works on what the state has now. Until it is adopted, an instance of a former
// for_each is still at the group's own address.
func (a Addresses) Stored(address string) []string {
	if block, key, _ := splitText(address); block == protectedAddress { // the record may be in one of the parts
		if part := protectionRecord(strings.Trim(key, `["]`), true); a.stored.records[part] != "" {
			return []string{part}
		}
	}
	var found []string
	for _, candidate := range slices.Compact(append([]string{address}, a.renderedHere(address)...)) {
		if a.isStored(candidate) {
			found = append(found, candidate)
		}
	}
	if len(found) == 0 {
		found = a.renderedHere(address)
	}
	return a.throughCalls(found, Addresses.Stored)
}

func (a Addresses) isStored(address string) bool {
	block, key, _ := splitText(address)
	return a.stored.blocks[block] != nil && (key == "" || a.stored.blocks[block].keys[key])
}

// Targets translates the values of -target, and adds those of furrow's records that the plan has to cover. writes says
// that the plan may create objects, as one with -destroy or -refresh-only does not.
func (a Addresses) Targets(addresses []string, writes bool) (targets []string) {
	for _, address := range a.selected(addresses) {
		targets = append(targets, a.throughCalls([]string{address}, func(called Addresses, rest string) []string {
			return called.Targets([]string{rest}, writes)
		})...)
		if record, whole := a.protectionOf(address); record != "" && (whole || writes) {
			targets = append(targets, record)
		}
	}
	if targets = append(targets, a.moving...); writes { // the engine refuses to leave a move out
		targets = append(targets, a.Records()...)
	}
	return targets
}

// Exclusions translates the values of -exclude. A destroy that leaves something keeps furrow's records too.
func (a Addresses) Exclusions(addresses []string, destroys bool) (excluded []string) {
	for _, address := range a.selected(addresses) {
		excluded = append(excluded, a.throughCalls([]string{address}, func(called Addresses, rest string) []string {
			return called.Exclusions([]string{rest}, destroys)
		})...)
		if record, _ := a.protectionOf(address); record != "" && !slices.Contains(a.moving, record) {
			excluded = append(excluded, record)
		}
	}
	if destroys {
		excluded = append(excluded, a.Records()...)
	}
	return excluded
}

// Records lists those of furrow's own resources that every apply has to cover.
func (a Addresses) Records() []string { return a.records }

// selected is Rendered for addresses that select a part of a plan.
func (a Addresses) selected(addresses []string) (selected []string) {
	for _, address := range addresses {
		rendered := a.renderedHere(address)
		// The address also means the instances of a for_each, if there may be any and it has the form of one.
		if g, _ := a.parse(address); rendered[0] != address && len(g.keys) <= 1 && (g.deferred || g.levels == 0 || a.stored.blocks[g.subject] != nil) {
			selected = append(selected, address)
		}
		selected = append(selected, rendered...)
	}
	return selected
}

// protectionOf gives the protection record of the item in which an address lies, or "". whole says that the address is
// that of the item itself.
func (a Addresses) protectionOf(address string) (record string, whole bool) {
	item := rootBlockOf(address)
	return a.protected[item], item == address
}
