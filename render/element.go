package render

import (
	"strconv"
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// element is one element of a collection that was resolved, or its key.
type element struct {
	views
	marked  bool // the views differ
	partial bool // the masked one has unknown parts
	from    *provenance
	// reference gives an expression with which the engine finds the element, for the parts that are not written out.
	reference func() string
	// instances is set if the element is a part of a group.
	instances *node
}

func newElement(value cty.Value, from *provenance, reference func() string) *element {
	e := &element{views: views{value, value}, marked: value.ContainsMarked(), from: from, reference: reference}
	if e.marked {
		e.masked = mask(value)
	}
	e.partial = e.marked || !value.IsWhollyKnown()
	return e
}

// knownElement is a value that needs no reference, as the rendered files show it anyway.
func knownElement(val cty.Value, from *provenance) *element {
	return newElement(val, from, func() string { return value.Literal(val, value.OneLine) })
}

// member is an element with what a for expression would call its key.
type member struct {
	key, value *element
	keyed      bool // it comes from a map or an object
}

// collection resolves a list, a set or a map. It returns nil after an error, or if the block has to wait.
// If the keys of a map become addresses, references may use them although the map is withheld.
func (s scope) collection(expr hclsyntax.Expression, what string, enough func(cty.Value) bool, keysShown bool) *collectionSource {
	marked, from, ok := s.resolve(expr, demand{what: what, enough: enough})
	if !ok {
		return nil
	}
	collection, _ := marked.Unmark()
	switch ty := collection.Type(); {
	case collection.IsNull():
		s.errorf(expr.Range(), "Null "+what, "It must be a list, a set or a map. For no items give an empty one, as in coalesce(VALUE, []).")
		return nil
	case ty == cty.String:
		s.errorf(expr.Range(), "Invalid "+what, "It must be a list, a set or a map, and is a string. "+
			"A variable that has no type takes an input, TF_VAR_ or -var as text: give it a type, even if only any.")
		return nil
	case !value.IsSequence(ty) && !value.IsMapping(ty):
		s.errorf(expr.Range(), "Invalid "+what, "It must be a list, a set or a map, and is a %s.", ty.FriendlyName())
		return nil
	}
	return s.newCollectionSource(expr, marked, from, keysShown)
}

func (s scope) newCollectionSource(expr hclsyntax.Expression, marked cty.Value, from *provenance, keysShown bool) *collectionSource {
	collection, inherited := marked.Unmark()
	source := &collectionSource{scope: s, expr: expr, value: marked}
	source.hidesKeys = marked.IsMarked() && (!keysShown || len(inherited) > 1 || !marked.HasMark(withheld))
	source.text = sync.OnceValue(source.write)
	if collection.Type().IsSetType() || marked.HasMark(probed) {
		_, source.byName = byName(collection)
		source.byName = source.byName && !isSecret(marked)
	}
	switch {
	case marked.IsMarked() && !source.hidesKeys && value.IsMapping(collection.Type()):
		s.factsFor(from).add("keys("+source.text()+")", keysOf(collection))
	case marked.IsMarked():
		s.factsFor(from).add("length("+source.text()+")", cty.NumberIntVal(int64(collection.LengthInt())))
	}
	group := s.subgroup(expr)
	source.members = make([]member, 0, collection.LengthInt())
	for it := collection.ElementIterator(); it.Next(); {
		key, val := it.Element()
		source.members = append(source.members, source.member(len(source.members), key, val.WithMarks(inherited), from, group))
	}
	return source
}

// collectionSource makes references to the elements of a collection.
type collectionSource struct {
	scope scope
	expr  hclsyntax.Expression
	value cty.Value
	text  func() string
	// byName is set if elements are found by their names, as their order is not known.
	byName bool
	// hidesKeys is set if the keys of a map must not be written.
	hidesKeys bool
	// referenced is set once some text refers to an element.
	referenced bool
	members    []member
}

// byName turns a sequence into an object, if it has unknown parts but its items have distinct, known names.
// The order of a set changes when unknown parts become known, so an index would then select another item.
func byName(sequence cty.Value) (cty.Value, bool) {
	if !value.IsSequence(sequence.Type()) || isWhollyKnown(sequence) {
		return cty.NilVal, false
	}
	items := map[string]cty.Value{}
	for _, item := range sequence.AsValueSlice() {
		name, step := ownKey(item)
		if step == "" || name.IsMarked() || !isText(name) {
			return cty.NilVal, false
		}
		items[name.AsString()] = item
	}
	return cty.ObjectVal(items), len(items) == sequence.LengthInt()
}

func byNameText(sequence string) string {
	return "{ for item in " + sequence + " : item.name => item }"
}

// write gives a short expression for the collection that can be indexed.
func (c *collectionSource) write() string {
	c.referenced = true
	text := c.scope.standaloneText(c.expr)
	switch ty := c.value.Type(); {
	case c.byName:
		return c.scope.hoist(byNameText(text))
	case ty.IsSetType():
		return c.scope.hoist("tolist(" + text + ")")
	case value.IsSequence(ty) && c.value.HasMark(probed): // it may be a set
		return c.scope.hoist("[for item in " + text + " : item]")
	}
	return c.scope.asPath(text)
}

func (c *collectionSource) member(index int, key, val cty.Value, from *provenance, group *node) member {
	position := "[" + strconv.Itoa(index) + "]"
	if c.byName {
		name, _ := ownKey(value.Plain(val))
		position = "[" + value.Quote(name.AsString()) + "]"
	}
	m := member{keyed: value.IsMapping(c.value.Type())}
	m.value = newElement(val, from, func() string { return c.text() + position })
	switch {
	case c.value.Type().IsSetType():
		m.key = m.value
	case !m.keyed:
		m.key = knownElement(key, from)
	case c.hidesKeys:
		m.key = newElement(key.WithSameMarks(c.value), from, func() string { return c.scope.hoist("keys("+c.text()+")") + position })
		m.value.reference = func() string { return c.scope.hoist("values("+c.text()+")") + position }
	default:
		m.key = knownElement(key, from)
		m.value.reference = func() string { return c.text() + "[" + value.Quote(key.AsString()) + "]" }
	}
	if group != nil {
		part := group.children[key.AsString()]
		m.value.instances = part
		m.value.reference = func() string { return part.text(value.OneLine) }
	}
	return m
}
