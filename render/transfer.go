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
// object. An object that arrives as an item brings its protection, its entry in the roster and the anchor.
func (a Addresses) CarryRecords(from, to *state.Draft, moves []Move) error {
	remaining := map[string]bool{}
	for address := range from.Objects {
		remaining[rootBlockOf(address)] = true
	}
	known, next := rosterIn(from), rosterIn(to)
	var errs []error
	var released []string
	bring := func(source, destination string) {
		object, exists := from.Objects[source]
		if _, present := to.Objects[destination]; exists && !present {
			errs = append(errs, to.Put(destination, object))
		}
	}
	listed := len(next)
	for _, move := range moves {
		former, item := rootBlockOf(move.From), rootBlockOf(move.To)
		if !remaining[former] {
			released = append(released, protectionRecord(former, false), protectionRecord(former, true))
		}
		group := a.owners[item]
		if group == "" {
			continue
		}
		bring(protectionIn(from, former), protectionIn(to, item))
		bring(AnchorAddress, AnchorAddress)
		bring(rosterAddress, rosterAddress)
		if _, has := next[item]; !has {
			items, entry := a.groups[group].items, known[former]
			entry.Group, entry.Keys = group, items[slices.IndexFunc(items, func(other groupItem) bool { return other.address == item })].keys
			next[item] = entry
		}
	}
	for _, address := range released {
		delete(from.Objects, address)
	}
	if object, has := to.Objects[rosterAddress]; has && len(next) > listed {
		input := next.input(func(group string) bool {
			return a.groups[group] != nil && (a.groups[group].levels > 0 || a.stored.groups[group])
		})
		text, _ := ctyjson.Marshal(input, cty.DynamicPseudoType) // it is known
		to.Objects[rosterAddress] = object.WithAttribute("input", text).WithAttribute("output", text)
	}
	return errors.Join(errs...)
}

// protectionIn gives the address that an item's record has in a state, or else one from which a render takes it over.
func protectionIn(draft *state.Draft, item string) string {
	_, spread := draft.Objects[protectionRecord(item, true)]
	return protectionRecord(item, spread)
}

func rootBlockOf(address string) string {
	block, _, _ := splitText(address)
	return block
}

func rosterIn(draft *state.Draft) roster {
	object, has := draft.Objects[rosterAddress]
	if !has {
		return roster{}
	}
	listed, _ := decodeRoster(object.Attributes())
	return listed
}
