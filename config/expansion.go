package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// maxInstances is how many instances one expansion block may give.
const maxInstances = 1_000_000

// An iteration is one element of an expansion block's for_each or count.
type iteration struct {
	key      string
	variable string    // "each" or "count"
	value    cty.Value // of that variable
	outer    *iteration
}

// lookup returns the variable each or count. The innermost expansion that defines it wins.
func (i *iteration) lookup(name string) (cty.Value, bool) {
	for ; i != nil; i = i.outer {
		if i.variable == name {
			return i.value, true
		}
	}
	return cty.NilVal, false
}

func expansionSchema() *blockSchema {
	return &blockSchema{name: "expansion", attrs: []attrSchema{optional("for_each", anyKind), optional("count", cty.Number)}}
}

// expansion returns the block's expansion block, or nil.
func (d *declaration) expansion() *declaration {
	for _, nested := range d.blocks {
		if nested.schema.name == "expansion" {
			return nested
		}
	}
	return nil
}

// instances returns a copy of an expanded block for each element, in the order of the keys. The expressions of a copy
// see that element, and are evaluated apart from those of the other copies.
func (p *pass) instances(s *scope, d *declaration) ([]*declaration, error) {
	key := instancesKey{s, d}
	made, ok := p.expansions[key]
	if !ok {
		made.result = p.measure(func() (cty.Value, error) {
			iterations, err := p.iterations(s, d.expansion())
			for _, i := range iterations {
				made.instances = append(made.instances, d.instance(i))
			}
			return cty.NilVal, err
		})
		if p.expansions == nil {
			p.expansions = map[instancesKey]madeInstances{}
		}
		p.expansions[key] = made
	}
	p.reach |= made.reach
	return made.instances, made.err
}

type instancesKey struct {
	scope *scope
	block *declaration
}

type madeInstances struct {
	result
	instances []*declaration
}

func (d *declaration) instance(i *iteration) *declaration {
	instance := *d
	instance.iteration, instance.attrs = i, make([]*expression, len(d.attrs))
	for n, attr := range d.attrs {
		e := attr.part(attr.syntax)
		e.schema, e.iteration = attr.schema, i
		instance.attrs[n] = e
	}
	instance.blocks = slices.DeleteFunc(slices.Clone(d.blocks), func(nested *declaration) bool { return nested == d.expansion() })
	return &instance
}

func (p *pass) iterations(s *scope, expansion *declaration) ([]*iteration, error) {
	if err := syntax.Err(expansion.mistakes); err != nil {
		return nil, err
	}
	if len(expansion.attrs) != 1 {
		return nil, errorAt(expansion.at, "Invalid expansion block", "Set exactly one of for_each and count.")
	}
	e := expansion.attrs[0]
	v, err := p.value(s, e)
	if err != nil {
		return nil, err
	}
	return iterationsOf(e, v)
}

// iterationsOf lists the elements that the value v of for_each or count stands for.
func iterationsOf(e *expression, v cty.Value) ([]*iteration, error) {
	invalid := func(detail string, args ...any) error { return errorAt(e.at(), "Invalid "+e.name, detail, args...) }
	bare, _ := v.Unmark()
	switch ty := bare.Type(); {
	case !bare.IsKnown() || ty.IsSetType() && !bare.IsWhollyKnown():
		return nil, invalid("It must be known before any unit runs, so it cannot come from the outputs of a dependency.")
	case bare.IsNull():
		return nil, invalid("It must not be null. For no instances, give an empty map or a count of 0.")
	case value.HasSecretKeys(v):
		return nil, invalid("It is sensitive, and its keys would show in paths and logs. Wrap it in nonsensitive().")
	case e.name == "count":
		n, _ := bare.AsBigFloat().Int64()
		if !bare.AsBigFloat().IsInt() || n < 0 || n > maxInstances {
			return nil, invalid("It must be a whole number from 0 to %d.", maxInstances)
		}
		return counted(int(n)), nil
	case !ty.IsSetType() && !value.IsMap(bare):
		return nil, invalid("It must be a set, a map or an object, not %s. Wrap a list in toset().", ty.FriendlyName())
	case bare.LengthInt() > maxInstances:
		return nil, invalid("It has more than %d elements.", maxInstances)
	}
	elements := map[string]cty.Value{}
	for key, element := range bare.Elements() {
		if key.IsNull() || key.Type() != cty.String && key.Type() != cty.Number {
			return nil, invalid("The elements of a set must be strings or numbers, and not null. For other values, use a map.")
		}
		text, _ := convert.Convert(key, cty.String) // a number always converts
		elements[text.AsString()] = element
	}
	var iterations []*iteration
	for _, key := range slices.Sorted(maps.Keys(elements)) {
		each := cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(key), "value": elements[key]})
		iterations = append(iterations, &iteration{key: key, variable: "each", value: each})
	}
	return iterations, nil
}

func counted(n int) []*iteration {
	iterations := make([]*iteration, n)
	for i := range iterations {
		count := cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})
		iterations[i] = &iteration{key: strconv.Itoa(i), variable: "count", value: count}
	}
	return iterations
}

// address is the label of a block, followed by its key if it is an instance.
func (d *declaration) address() []string {
	if d.iteration == nil {
		return []string{d.label}
	}
	return []string{d.label, d.iteration.key}
}

// name is the address for a message: vpc, or vpc[web].
func (d *declaration) name() string {
	if d.iteration == nil {
		return d.label
	}
	return d.label + "[" + d.iteration.key + "]"
}

// writtenLabel is a block's label without the key of an instance.
func (b *block) writtenLabel() string { return strings.TrimSuffix(b.label, "["+b.key+"]") }

// expandedBlock evaluates each instance of a block, as [pass.block] does for a plain one.
func (p *pass) expandedBlock(s *scope, d *declaration, only []string) (*block, error) {
	if only == nil && d.mistakes.HasErrors() {
		return nil, syntax.Err(d.mistakes)
	}
	instances, err := p.instances(s, d)
	group := &block{schema: d.schema, label: d.label, at: d.at, expanded: d}
	for _, instance := range instances {
		b, err := p.block(s, instance, only)
		if err != nil {
			return nil, err
		}
		if b.key = instance.iteration.key; !b.leadsNowhere() {
			group.blocks = append(group.blocks, b)
		}
	}
	return group, err
}

// dependencies returns a document's dependency blocks, with its instances in place of an expanded one.
func (b *block) dependencies() []*block {
	var found []*block
	for _, dependency := range b.all("dependency") {
		if dependency.expanded == nil {
			found = append(found, dependency)
		} else {
			found = append(found, dependency.blocks...)
		}
	}
	return found
}

// byKey shows an expanded block as an object of its instances, and a plain block as itself.
func byKey(b *block, show func(*block) cty.Value) cty.Value {
	if b.expanded == nil {
		return show(b)
	}
	object := make(map[string]cty.Value, len(b.blocks))
	for _, instance := range b.blocks {
		object[instance.key] = show(instance)
	}
	return cty.ObjectVal(object)
}

func bothPlainAndExpanded(first, second *block) error {
	return errorAt(second.at, "A label is both expanded and plain", "%s is also declared at %s:%d, and only one of the two has an expansion block. Rename one of them.",
		title(second.schema, second.label), first.at.Filename, first.at.Start.Line)
}
