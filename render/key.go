package render

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
)

// hasKeys reports whether a value of for_each is known well enough to name its items.
func (x *expansion) hasKeys(marked cty.Value) bool {
	collection, _ := marked.Unmark()
	if !collection.IsKnown() {
		return false
	}
	if x.key != nil || collection.IsNull() || !value.IsSequence(collection.Type()) {
		return true
	}
	for it := collection.ElementIterator(); it.Next(); {
		_, item := it.Element()
		if key, _ := ownKey(item); !key.IsKnown() {
			return false
		}
	}
	return true
}

// ownKey is the item itself, or its name if it has one. The step leads from the item to the key.
func ownKey(item cty.Value) (key cty.Value, step string) {
	plain, _ := item.Unmark()
	if value.IsMapping(plain.Type()) && plain.IsKnown() && !plain.IsNull() {
		if name, diags := hcl.GetAttr(item, "name", nil); !diags.HasErrors() {
			return name, ".name"
		}
	}
	return item, ""
}

// bind declares the iterator for one item, and finds its key.
func (s scope) bind(x *expansion, index int, m member) (inner scope, key string, ok bool) {
	inner = s
	own := m.key
	if !m.keyed {
		val, step := ownKey(m.value.real)
		if own = m.value; step != "" {
			own = newElement(val, m.value.from, func() string { return m.value.reference() + step })
		}
	}
	if m.keyed && x.releasesKeys() {
		own = newElement(release(own.real), own.from, own.reference)
	}
	inner.names = newIterator(x.name, s.names, index, asKey(own), m.value)

	if x.key != nil {
		key, ok = inner.givenKey(x)
	} else if key, ok = inner.keyText(x, own.real); ok && own.marked {
		s.factsFor(own.from).add(own.reference(), value.Plain(own.real))
	}
	if !ok {
		return s, "", false
	}
	val := m.value
	if x.key == nil && own == val && val.marked {
		val = knownElement(value.Plain(val.real), val.from) // it is in the address for all to see
	}
	inner.names = newIterator(x.name, s.names, index, knownElement(cty.StringVal(key), val.from), val)
	return inner, key, true
}

// releasesKeys reports whether for_each is { for ... : nonsensitive(KEY) => ... }. Over a sensitive collection that is
// sensitive as a whole, although its author has said that the keys are not.
func (x *expansion) releasesKeys() bool {
	loop, ok := x.forEach.(*hclsyntax.ForExpr)
	if !ok {
		return false
	}
	call, ok := loop.KeyExpr.(*hclsyntax.FunctionCallExpr)
	return ok && strings.TrimPrefix(call.Name, "core::") == "nonsensitive"
}

// asKey gives the key that the key argument sees: the one that the item would have without it, or null.
func asKey(own *element) *element {
	if own.real.Type() == cty.String {
		return own
	}
	text, err := convert.Convert(own.real, cty.String)
	if err != nil || own.real.IsNull() {
		return knownElement(cty.NullVal(cty.String), own.from)
	}
	return newElement(text, own.from, func() string { return "tostring(" + own.reference() + ")" })
}

func (s scope) givenKey(x *expansion) (string, bool) {
	value, _, ok := s.resolve(x.key, inFull("key"))
	if !ok {
		return "", false
	}
	return s.keyText(x, value)
}

// keyText gives a key as a string, or reports why the value cannot be one.
func (s scope) keyText(x *expansion, marked cty.Value) (string, bool) {
	at, val := x.forEach.Range(), value.Plain(marked)
	if x.key != nil {
		at = x.key.Range()
	}
	switch {
	case val.IsNull():
		s.errorf(at, "Null key", "A key must be a string or a number.")
	case !val.Type().IsPrimitiveType() && x.key == nil:
		s.errorf(at, "Item has no key", "An item that is not a string or a number needs a name attribute that is one. "+
			"Or add what identifies it to the expand block, such as key = %s.value.id.%s", x.name, byteOrderMarkHint(val))
	case !val.Type().IsPrimitiveType():
		s.errorf(at, "Invalid key", "A key must be a string or a number, and this is a %s.", val.Type().FriendlyName())
	case isSecret(marked):
		s.errorf(at, "Secret key", "A key becomes part of an address, so it cannot be sensitive or ephemeral. "+
			"If a sensitive one is safe to show, write key = nonsensitive(%s.key).", x.name)
	case !value.Writable(val):
		s.errorf(at, "Invalid key", "A key must be valid UTF-8, or a finite number.")
	default:
		text, _ := convert.Convert(val, cty.String)
		return text.AsString(), true
	}
	return "", false
}
