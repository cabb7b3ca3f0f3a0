package render

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// A render that has not seen the state cannot tell that a block with for_each was a group, or that an item's name was
// made from another key. So the roster's input has both facts in a form that the engine can check: under ignore_changes,
// a postcondition sees an element as the state has it. Where the state lacks the element, the engine leaves it out of a
// map, such as groups, and takes the new value in an object, such as keys.

// input gives the value of the resource's input. Its groups are those with items for which isGroup holds.
func (r roster) input(isGroup func(address string) bool) cty.Value {
	found, groups := map[string]cty.Value{}, cty.MapValEmpty(cty.Bool)
	for _, entry := range r {
		if isGroup(entry.Group) {
			found[entry.Group] = cty.True
		}
	}
	if len(found) > 0 {
		groups = cty.MapVal(found)
	}
	return cty.ObjectVal(map[string]cty.Value{"items": cty.StringVal(r.encode()), "groups": groups, "keys": r.spelledKeys()})
}

// spelledKeys has a digest of the keys of each item whose name other keys could spell too, by keyAttribute.
func (r roster) spelledKeys() cty.Value {
	found := map[string]cty.Value{}
	for address, entry := range r {
		if entry.Group != "" && strings.Contains(value.NameText(strings.Join(entry.Keys, "")), "_") {
			found[keyAttribute(address)] = cty.StringVal(digest(keysText(entry.Keys)))
		}
	}
	return cty.ObjectVal(found)
}

// keyAttribute is a name, since ignore_changes would take a quoted one for the key of a map.
func keyAttribute(address string) string { return "k" + digest(address) }

// possibleFormerGroups lists the blocks that would have to take items over, had they been groups: those with for_each
// or count, and the sources of moves.
func (a assembly) possibleFormerGroups() (addresses []string) {
	blocks := slices.Clone(a.module.Blocks)
	for _, b := range a.blocks() {
		blocks = append(blocks, b.syntax.AsHCLBlock())
	}
	for _, block := range blocks {
		if (block.Type == "resource" || block.Type == "module") && mayBeAbsent(block) {
			addresses = append(addresses, module.BlockAddress(block))
		}
	}
	for _, moved := range a.explicit.moved {
		if from, _, within := splitAddress(module.Endpoint(moved, "from")); len(within) == 0 {
			addresses = append(addresses, from)
		}
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return a.groups[address] != nil || a.movesItemsOf(address) })
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

// movesItemsOf reports whether a moved block with expand names the items of a former group, which needs no state.
func (r *renderer) movesItemsOf(group string) bool {
	return slices.ContainsFunc(r.blocks(), func(b *block) bool {
		return slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.fromAsItem != "" && rootBlockOf(inst.from) == group })
	})
}

// rosterChecks writes the roster's lifecycle block. It is empty if the state is known, or there is nothing to check.
func (a assembly) rosterChecks(listed roster, former []string) string {
	if a.input.State != nil || a.input.Validating {
		return ""
	}
	var ignored []string
	var checks string
	check := func(condition, problem string) {
		checks += "\n\npostcondition {\ncondition = " + condition + "\nerror_message = " +
			value.Quote("furrow: incomplete render: "+problem+", and this render has not seen the state. Run furrow expand after init.") + "\n}"
	}
	for _, group := range former {
		ignored = append(ignored, "input.groups["+value.Quote(group)+"]")
		check("!contains(keys(self.input.groups), "+value.Quote(group)+")", group+" had expand at the last apply")
	}
	keys := listed.spelledKeys()
	for _, b := range a.statefulGroups() {
		for _, inst := range b.instances {
			if name := keyAttribute(inst.address); keys.Type().HasAttribute(name) && slices.Equal(inst.keys, inst.formerKeys) {
				ignored = append(ignored, "input.keys."+name)
			}
		}
	}
	if keys.LengthInt() > 0 {
		check("self.input.keys == "+value.Literal(keys, value.OneLine), "an item's name was spelled from another key at the last apply")
	}
	if len(ignored) == 0 {
		return ""
	}
	return "\nlifecycle {\nignore_changes = " + addressList(ignored) + checks + "\n}\n"
}
