package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/marks"
	"furrow/internal/render/literal"
)

// expansion is an expand block.
type expansion struct {
	name                    string
	forEach, key, movedFrom hclsyntax.Expression // the last two may be nil
	at                      hcl.Range

	// members is kept if forEach names no iterator, and so is the same for all outer items.
	members  []member
	resolved bool
	usable   bool

	sources     []*collectionSource // the values that forEach had
	guardsItems bool                // the guard checks the items, and not the variables that they came from
}

func (s scope) itemsOf(x *expansion) ([]member, bool) {
	source := s.collection(x.forEach, "for_each", x.hasKeys)
	if source == nil {
		return nil, false
	}
	x.sources = append(x.sources, source)
	return source.members, true
}

// expand finds a block's instances. If it has to wait for any key, it has none, and no root.
func (r *renderer) expand(b *block) {
	if b.state != declared {
		return
	}
	b.state = expanding
	defer func() { b.state = expanded }()

	s := r.scope(b, nil)
	if b.syntax.Type == "provider" {
		s.early = "the list of a provider's configurations"
	}
	before := len(r.diags)
	root := &node{}
	if s.withinLimit() {
		s.grow(root, 0)
	}
	if len(r.diags) == before && len(b.waits) == 0 {
		b.root, b.instances = root, root.leaves(nil)
	}
}

// withinLimit resolves the lists that do not depend on another, so that one probe reads them all, and so that
// their product is refused before anything is made of it.
func (s scope) withinLimit() bool {
	before, product, nested := len(s.diags), 1, false
	outer := s
	for _, x := range s.block.expands {
		if len(outer.analyze(x.forEach).names) > 0 {
			nested = true
		} else {
			s.guardItems(x)
			x.members, x.usable = s.itemsOf(x)
			x.resolved = true
		}
		if !nested && x.usable {
			if product *= len(x.members); s.items+product > maxItems {
				s.tooMany(x)
			}
		}
		if len(s.diags) > before {
			return false
		}
		outer = outer.shadow(x.name)
	}
	return true
}

func (s scope) tooMany(x *expansion) {
	s.renderer.errorf(x.at, "Too many items", "With expand %q the templates pass the limit of %d items. Split the unit.", x.name, maxItems)
}

// grow adds the items of one expand block to a node, and to each of them those of the later ones.
// It reports false after an error.
func (s scope) grow(parent *node, level int) bool {
	b := s.block
	if level == len(b.expands) {
		parent.instance = b.newInstance(s.names)
		return true
	}
	x, before := b.expands[level], len(s.diags)
	members := x.members
	if !x.resolved {
		members, _ = s.itemsOf(x)
	}
	// An outer item that leads to no block counts too, or empty inner lists would hide any amount of work.
	if s.items += max(len(members)-min(level, 1), 0); s.items > maxItems {
		s.tooMany(x)
		return false
	}
	parent.children = make(map[string]*node, len(members))
	for index, m := range members {
		inner, key, ok := s.bind(x, index, m)
		if len(s.diags) > before {
			return false
		}
		if !ok {
			continue // to learn all that the block waits for
		}
		if first := parent.children[key]; first != nil {
			s.errorf(x.forEach.Range(), "Duplicate key", "The items at index %d and %d of expand %q both have the key %q. "+
				"Remove one, or set key to something that tells them apart.", first.index, index, x.name, key)
			return false
		}
		child := &node{index: index}
		parent.children[key], parent.keys = child, append(parent.keys, key)
		if !inner.grow(child, level+1) {
			return false
		}
	}
	slices.Sort(parent.keys)
	return len(s.diags) == before
}

// hasKeys reports whether a value of for_each is known well enough to name its items.
func (x *expansion) hasKeys(marked cty.Value) bool {
	collection, _ := marked.Unmark()
	if !collection.IsKnown() {
		return false
	}
	if x.key != nil || collection.IsNull() || !isSequence(collection.Type()) {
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
	if isMapping(plain.Type()) && plain.IsKnown() && !plain.IsNull() {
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
		value, step := ownKey(m.value.real)
		if own = m.value; step != "" {
			own = newElement(value, m.value.from, func() string { return m.value.reference() + step })
		}
	}
	if m.keyed && x.releasesKeys() {
		own = newElement(release(own.real), own.from, own.reference)
	}
	inner.names = newIterator(x.name, s.names, index, asKey(own), m.value)

	if x.key != nil {
		key, ok = inner.givenKey(x)
	} else if key, ok = inner.keyText(x, own.real); ok && own.veiled {
		s.factsFor(own.from).add(own.reference(), marks.Plain(own.real))
	}
	if !ok {
		return s, "", false
	}
	value := m.value
	if x.key == nil && own == value && value.veiled {
		value = knownElement(marks.Plain(value.real), value.from) // it is in the address for all to see
	}
	inner.names = newIterator(x.name, s.names, index, knownElement(cty.StringVal(key), value.from), value)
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

func newIterator(name string, outer *binding, index int, key, value *element) *binding {
	object := func(which view) cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"key": key.in(which), "value": value.in(which), "index": cty.NumberIntVal(int64(index))})
	}
	b := &binding{name: name, outer: outer, element: value, iterator: true, key: key, index: index}
	b.object.real = object(realView)
	if b.object.masked = b.object.real; key.veiled || value.veiled {
		b.object.masked = object(maskedView)
	}
	return b
}

func (s scope) givenKey(x *expansion) (string, bool) {
	value, _, ok := s.resolve(x.key, inFull("key"))
	if !ok {
		return "", false
	}
	return s.keyText(x, value)
}

func (s scope) keyText(x *expansion, marked cty.Value) (string, bool) {
	at, value := x.forEach.Range(), marks.Plain(marked)
	if x.key != nil {
		at = x.key.Range()
	}
	switch {
	case value.IsNull():
		s.errorf(at, "Null key", "A key must be a string or a number.")
	case !value.Type().IsPrimitiveType() && x.key == nil:
		s.errorf(at, "Item has no key", "An item that is not a string or a number needs a name attribute that is one. "+
			"Or add what identifies it to the expand block, such as key = %s.value.id.", x.name)
	case !value.Type().IsPrimitiveType():
		s.errorf(at, "Invalid key", "A key must be a string or a number, and this is a %s.", value.Type().FriendlyName())
	case isSecret(marked):
		s.errorf(at, "Secret key", "A key becomes part of an address, so it cannot be sensitive or ephemeral. "+
			"If a sensitive one is safe to show, write key = nonsensitive(%s.key).", x.name)
	case !literal.Writable(value):
		s.errorf(at, "Invalid key", "A key must be valid UTF-8, or a finite number.")
	default:
		text, _ := convert.Convert(value, cty.String)
		return text.AsString(), true
	}
	return "", false
}

// instanceName is the rule for names. They are addresses in users' states, so it can never change.
func instanceName(base string, keys []string) string {
	if len(keys) == 0 {
		return base
	}
	return base + "_" + literal.Name(strings.Join(keys, "_"))
}
