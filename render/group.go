package render

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
)

// maxInlineGroup is the number of instances up to which each item of another block spells a group out.
const maxInlineGroup = 16

// node is a group, or the part of it under some keys. It has a level for each expand block.
type node struct {
	keys     []string // sorted
	children map[string]*node
	instance *instance // in place of children at the last level
	index    int       // the item's place in its for_each
	hoisted  string
}

func (n *node) leaves(found []*instance) []*instance {
	if n.instance != nil {
		return append(found, n.instance)
	}
	for _, key := range n.keys {
		found = n.children[key].leaves(found)
	}
	return found
}

func (n *node) addresses() (addresses []string) {
	for _, inst := range n.leaves(nil) {
		addresses = append(addresses, inst.address)
	}
	return addresses
}

// shape is the node's value while rendering: its keys are known and its instances are not.
func (n *node) shape() cty.Value {
	if n.instance != nil {
		return cty.DynamicVal
	}
	attrs := make(map[string]cty.Value, len(n.keys))
	for key, child := range n.children {
		attrs[key] = child.shape()
	}
	return cty.ObjectVal(attrs)
}

func (n *node) text(layout value.Layout) string {
	if n.instance != nil {
		return n.instance.address
	}
	children := make([]string, len(n.keys))
	for i, key := range n.keys {
		children[i] = n.children[key].text(layout)
	}
	return value.ObjectOf(n.keys, children, layout)
}

// child looks a key up as the engine would in a map. It returns nil if there is no such item.
func (n *node) child(key cty.Value) *node {
	text, err := convert.Convert(key, cty.String)
	if err != nil || text.IsNull() {
		return nil
	}
	return n.children[text.AsString()]
}

// group returns the expanded block that has this address, or nil. It expands the block if that is still to do.
func (s scope) group(address string, at hcl.Range) *block {
	b := s.groups[address]
	if b == nil {
		return nil
	}
	if b.state == expanding {
		s.errorf(at, "Group depends on itself", "The items of %s cannot be computed from %s.", address, address)
	}
	s.expand(b)
	return b
}

// groupOf returns the group that a chain starts with, and the steps that follow its address. The node is nil if the
// group is deferred.
func (s scope) groupOf(c chain) (start *node, rest []step, isGroup bool) {
	if bound := s.names.lookup(c.root); bound != nil {
		e, rest := bound.elementOf(c.steps)
		if e == nil || e.instances == nil {
			return nil, nil, false
		}
		return e.instances, rest, true
	}
	subject, rest := c.subject()
	if b := s.group(subject, c.at); b != nil {
		return b.root, rest, true
	}
	return nil, nil, false
}

// descend follows steps for as long as their keys are known. It returns nil and the step if a key has no item.
func (s scope) descend(n *node, steps []step) (*node, []step) {
	for n.instance == nil && len(steps) > 0 {
		key, known, failed := s.itemKey(steps[0])
		if failed {
			return nil, steps
		}
		if !known {
			break
		}
		if n = n.child(key); n == nil {
			return nil, steps
		}
		steps = steps[1:]
	}
	return n, steps
}

// subgroup returns the part of a group that an expression is, if it is one with items.
func (s scope) subgroup(expr hclsyntax.Expression) *node {
	c, ok := chainOf(expr)
	if !ok {
		return nil
	}
	start, rest, _ := s.groupOf(c)
	if start == nil {
		return nil
	}
	if n, rest := s.descend(start, rest); n != nil && n.instance == nil && len(rest) == 0 {
		return n
	}
	return nil
}

// groupReference writes a reference that starts with a group.
func (s scope) groupReference(c chain, start *node, steps []step) string {
	if start == nil {
		return deferredAddress + ".output"
	}
	n, rest := s.descend(start, steps)
	switch {
	case n == nil && !s.lazy:
		s.noSuchItem(c, rest[0])
		return "null"
	case n == nil:
		// This fails as the whole group would, and depends on no instance, which could be the one being written.
		return "{}" + s.stepsText(rest[:1])
	case n.instance == nil && s.names != nil && (n.hoisted != "" || len(n.leaves(nil)) > maxInlineGroup):
		if n.hoisted == "" {
			n.hoisted = s.hoist(n.text(value.Lines))
		}
		return n.hoisted + s.stepsText(rest)
	}
	return n.text(s.layout) + s.stepsText(rest)
}

func (s scope) noSuchItem(c chain, missing step) {
	if missing.index != nil {
		if _, diags := s.evaluate(missing.index, maskedView); diags.HasErrors() {
			s.report(diags)
			return
		}
	}
	s.errorf(c.at, "No such item", "%s selects %s, and the group has no item with that key.",
		s.source(c.at), s.lazily().stepsText([]step{missing}))
}

// at gives the instance with these keys, or nil.
func (n *node) at(keys []string) *instance {
	for _, key := range keys {
		if n != nil {
			n = n.children[key]
		}
	}
	if n == nil {
		return nil
	}
	return n.instance
}
