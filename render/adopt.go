package render

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// adopt writes the moved blocks that bring a group's instances over from where they were before.
func (a assembly) adopt(p *page, b *block) {
	if b.syntax.Type == "moved" {
		a.adoptFormerItems(p, b)
	}
	if !b.isStatefulGroup() {
		return
	}
	taken, before := map[string]*instance{}, len(a.diags)
	for _, inst := range b.instances {
		taken[inst.address] = inst
	}
	for _, inst := range b.instances {
		s, history := a.scope(b, inst.names), inst.history
		for i := 1; i < len(history) && len(a.diags) == before; i++ {
			from, to := history[i-1], history[i]
			if other := taken[from]; other != nil {
				s.errorf(b.expands[0].at, "Two items claim one address", "This item is to be moved from %s, which belongs to the item %s. "+
					"Make moved_from differ from item to item, and from the keys in use.", from, other.names.item())
			}
			taken[from], a.adopters[from] = inst, inst
			// The engine refuses a plan with -target if it has to move something outside the targets.
			if _, explicit := a.explicit.destination[from]; !explicit && !a.explicit.targets[to] && !inst.held {
				p.moved(from, to, Origin{Range: b.expands[0].at, Item: inst.names.item()})
			}
		}
		if len(a.diags) > before {
			return
		}
	}
}

// adoptFormerItems extends each move from a.n["key"] to a.n_key, in case a.n was a group and had no for_each.
func (a assembly) adoptFormerItems(p *page, b *block) {
	for _, inst := range b.instances {
		item, ok := a.formerItem(inst)
		if !ok {
			continue
		}
		native := inst.from
		if _, explicit := a.explicit.destination[item]; !explicit && !a.explicit.targets[item] && !a.explicit.targets[native] {
			a.explicit.destination[item] = a.explicit.destination[native]
			a.explicit.named[item] = true
			p.moved(item, native, Origin{Range: b.expands[0].at, Item: inst.names.item()})
		}
	}
}

// formerItem is the other address that the from of a moved block may mean, unless something has that address now.
func (r *renderer) formerItem(moved *instance) (string, bool) {
	if moved.fromAsItem == "" || len(moved.text) == 0 {
		return "", false
	}
	path, err := module.ParseAddress(moved.fromAsItem)
	if err != nil {
		return "", false
	}
	subject, _ := module.Subject(path)
	return moved.fromAsItem, r.isUndeclared(subject)
}

// history lists the addresses that an instance may have had, up to its own.
func (s scope) history(inst *instance) []string {
	b := s.block
	if !b.isStatefulGroup() {
		return nil
	}
	keys, index := slices.Clone(inst.keys), ""
	adopts := b.adopts()
	for i, old := range s.evaluateMovedFrom() {
		switch {
		case old.IsNull():
		case old.Type() == cty.String:
			keys[i] = old.AsString()
		case adopts:
			index = value.NumberLiteral(old)
		default:
			s.errorf(b.expands[i].movedFrom.Range(), "Invalid moved_from", "A number is an index of count, which only a block "+
				"with one expand and no count or for_each can take over. Give an old key as a string, or write a moved block with expand.")
		}
	}
	inst.formerKeys = keys
	s.noteRekeying(inst)
	if index == "" {
		index = value.Quote(keys[0])
	}
	history := []string{b.address() + "[" + index + "]", instanceName(b.address(), keys), inst.address}
	if !adopts {
		history = history[1:]
	}
	return slices.Compact(history)
}

// evaluateMovedFrom gives each expand block's moved_from, or null.
func (s scope) evaluateMovedFrom() []cty.Value {
	values := make([]cty.Value, len(s.block.expands))
	for i, x := range s.block.expands {
		values[i] = cty.NullVal(cty.String)
		if x.movedFrom == nil {
			continue
		}
		switch value, ok := s.resolvePublic(x.movedFrom, "moved_from"); {
		case !ok || value.IsNull():
		case module.IsKey(value):
			values[i] = value
		default:
			s.errorf(x.movedFrom.Range(), "Invalid moved_from", "It must be the old key as a string, the old index of count as a number, or null.")
		}
	}
	return values
}
