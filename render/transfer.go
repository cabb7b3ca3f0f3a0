package render

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/tf/state"
)

// CarryRecords does to furrow's records what a move of objects between two states calls for. The drafts have the objects
// in their new places already, and a is that of the destination. An item's protection leaves the source with its last
// object. An object that arrives as an item brings its protection, its entry in the roster and the anchor. Either item
// may be one of a called module, which has records of its own.
func (a Addresses) CarryRecords(from, to *state.Draft, moves []Move) error {
	c := &carrier{from: from, to: to, known: map[string]roster{}, next: map[string]roster{}, grown: map[string]Addresses{}}
	for _, move := range moves {
		sources, destinations, here := enclosingBlocks(move.From), enclosingBlocks(move.To), a
		for i, destination := range destinations {
			// The block that is as far from the object is the likeliest to have been the same item.
			c.carry(here, destination, append([]blockIn{sources[max(0, len(sources)-len(destinations)+i)]}, sources...))
			here = here.calls[destination.block].Addresses
		}
	}
	remaining := map[blockIn]bool{}
	for address := range from.Objects {
		for _, b := range enclosingBlocks(address) {
			remaining[b] = true
		}
	}
	for _, move := range moves {
		for _, b := range enclosingBlocks(move.From) {
			if !remaining[b] {
				delete(from.Objects, protectionIn(from, b))
			}
		}
	}
	for module, here := range c.grown {
		if object, has := to.Objects[module+rosterAddress]; has {
			input := c.next[module].input(func(group string) bool {
				return here.groups[group] != nil && (here.groups[group].levels > 0 || here.stored.groups[group])
			})
			text, _ := ctyjson.Marshal(input, cty.DynamicPseudoType) // it is known
			to.Objects[module+rosterAddress] = object.WithAttribute("input", text).WithAttribute("output", text)
		}
	}
	return c.err
}

// A blockIn is a resource or module call in one instance of a module.
type blockIn struct {
	module string // such as `module.m["a"].`, and empty for the root
	block  string
}

// enclosingBlocks lists the blocks in which an object lies, from the root module's to its own.
func enclosingBlocks(address string) (blocks []blockIn) {
	for module := ""; ; {
		blocks = append(blocks, blockIn{module, rootBlockOf(address)})
		instance, rest, inCall := cutCall(address)
		if !inCall {
			return blocks
		}
		module, address = module+instance+".", rest
	}
}

// A carrier copies records from one state to another.
type carrier struct {
	from, to    *state.Draft
	known, next map[string]roster    // of the source and the destination, by blockIn.module
	grown       map[string]Addresses // likewise, those of the modules whose rosters have new entries
	err         error
}

// carry gives a block the records of the first of the sources that has them. here is the Addresses of its module.
func (c *carrier) carry(here Addresses, destination blockIn, sources []blockIn) {
	group := here.owners[destination.block]
	for _, source := range sources {
		if group != "" || here.protected[destination.block] != "" {
			c.bring(protectionIn(c.from, source), protectionIn(c.to, destination))
		}
	}
	if group == "" {
		return
	}
	if c.next[destination.module] == nil {
		c.next[destination.module] = rosterIn(c.to, destination.module)
	}
	c.bring(AnchorAddress, AnchorAddress)
	for _, source := range sources {
		c.bring(source.module+rosterAddress, destination.module+rosterAddress)
	}
	if _, listed := c.next[destination.module][destination.block]; listed {
		return
	}
	former, items := sources[0], here.groups[group].items
	if c.known[former.module] == nil {
		c.known[former.module] = rosterIn(c.from, former.module)
	}
	entry := c.known[former.module][former.block]
	entry.Group, entry.Keys = group, items[slices.IndexFunc(items, func(item groupItem) bool { return item.address == destination.block })].keys
	c.next[destination.module][destination.block], c.grown[destination.module] = entry, here
}

// bring copies a record, unless the source lacks it or the destination has it.
func (c *carrier) bring(source, destination string) {
	object, exists := c.from.Objects[source]
	if _, present := c.to.Objects[destination]; exists && !present {
		c.err = errors.Join(c.err, c.to.Put(destination, object))
	}
}

// protectionIn gives the address that an item's record has in a state, or else one from which a render takes it over.
func protectionIn(draft *state.Draft, item blockIn) string {
	_, spread := draft.Objects[item.module+protectionRecord(item.block, true)]
	return item.module + protectionRecord(item.block, spread)
}

func rootBlockOf(address string) string {
	block, _, _ := splitText(address)
	return block
}

func rosterIn(draft *state.Draft, module string) roster {
	object, has := draft.Objects[module+rosterAddress]
	if !has {
		return roster{}
	}
	listed, _ := decodeRoster(object.Attributes())
	return listed
}
