package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// binding is a name that an expand block, a for expression or a dynamic block declares.
type binding struct {
	name  string
	outer *binding
	// element is nil if only the engine knows the value.
	element *element
	// An iterator is an object with a key, a value and an index. Any other name is the element itself.
	iterator bool
	key      *element
	index    int
	object   views
	// strict is set for a dynamic block's iterator if the engine is sure to evaluate that block's for_each.
	strict bool
}

func newIterator(name string, outer *binding, index int, key, value *element) *binding {
	object := func(which view) cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"key": key.in(which), "value": value.in(which), "index": cty.NumberIntVal(int64(index))})
	}
	b := &binding{name: name, outer: outer, element: value, iterator: true, key: key, index: index}
	b.object.real = object(realView)
	if b.object.masked = b.object.real; key.marked || value.marked {
		b.object.masked = object(maskedView)
	}
	return b
}

func (b *binding) lookup(name string) *binding {
	for b != nil && b.name != name {
		b = b.outer
	}
	return b
}

// item names the items that the iterators stand for, outermost first.
func (b *binding) item() string {
	var parts []string
	for ; b != nil; b = b.outer {
		switch {
		case !b.iterator:
		case !isText(b.key.masked):
			parts = append(parts, fmt.Sprintf("%s at index %d", b.name, b.index))
		default:
			parts = append(parts, fmt.Sprintf("%s %q", b.name, b.key.masked.AsString()))
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, ", ")
}

func (b *binding) value(which view) cty.Value {
	switch {
	case b.element == nil:
		return cty.DynamicVal
	case b.iterator:
		return b.object.in(which)
	}
	return b.element.in(which)
}

func (b *binding) isPartial() bool {
	return b.element.partial || b.iterator && b.key.partial
}

// elementOf returns the element that steps from a name lead into, if any, and the steps within it.
func (b *binding) elementOf(steps []step) (*element, []step) {
	if !b.iterator {
		return b.element, steps
	}
	if len(steps) == 0 {
		return nil, nil
	}
	name := steps[0].attribute()
	if index, ok := steps[0].static.(hcl.TraverseIndex); ok && isText(index.Key) {
		name = index.Key.AsString()
	}
	switch name {
	case "key":
		return b.key, steps[1:]
	case "value":
		return b.element, steps[1:]
	}
	return nil, steps
}
