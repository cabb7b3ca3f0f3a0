package render

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// chain is a name followed by attributes and indexes, which HCL's parser spreads over three kinds of node.
type chain struct {
	root  string
	steps []step
	at    hcl.Range
}

// nullProvider is the one common provider whose name HCL takes for a value.
const nullProvider = "null"

// step is a static step, or else an index that is computed.
type step struct {
	static hcl.Traverser
	index  hclsyntax.Expression
}

func chainOf(expr hclsyntax.Expression) (c chain, ok bool) {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return staticChain(e.Traversal, e.Range()), true
	case *hclsyntax.RelativeTraversalExpr:
		if c, ok = chainOf(e.Source); hcl.ExprAsKeyword(e.Source) == nullProvider {
			c, ok = chain{root: nullProvider}, true
		}
		c.steps = append(c.steps, staticSteps(e.Traversal)...)
	case *hclsyntax.IndexExpr:
		c, ok = chainOf(e.Collection)
		c.steps = append(c.steps, step{index: e.Key})
	}
	c.at = expr.Range()
	return c, ok
}

func staticChain(path hcl.Traversal, at hcl.Range) chain {
	return chain{root: path.RootName(), steps: staticSteps(path[1:]), at: at}
}

func staticSteps(path hcl.Traversal) []step {
	steps := make([]step, len(path))
	for i, traverser := range path {
		steps[i].static = traverser
	}
	return steps
}

// attribute is the name that a step selects with a dot, if it does.
func (st step) attribute() string {
	attr, _ := st.static.(hcl.TraverseAttr)
	return attr.Name
}

// subject returns the object that the chain names, if any, and the steps after that.
func (c chain) subject() (string, []step) {
	path := hcl.Traversal{hcl.TraverseRoot{Name: c.root}}
	for _, st := range c.steps[:min(2, len(c.steps))] {
		path = append(path, st.static)
	}
	name, steps := module.Subject(path)
	return name, c.steps[max(steps, 1)-1:]
}

// keyOf gives the key of a step if it is written out, and reports whether computing it failed.
func (s scope) keyOf(st step) (key cty.Value, known, failed bool) {
	switch static := st.static.(type) {
	case hcl.TraverseAttr:
		return cty.StringVal(static.Name), true, false
	case hcl.TraverseIndex:
		return static.Key, true, false
	}
	if !s.writesOut(s.analyze(st.index)) {
		return cty.NilVal, false, false
	}
	return s.choice(st.index)
}

// itemKey is keyOf for a step into a group, where any value that is no secret may choose the item.
func (s scope) itemKey(st step) (key cty.Value, known, failed bool) {
	if st.index == nil {
		return s.keyOf(st)
	}
	return s.choice(st.index)
}

// choice evaluates an expression that decides what is written, and has the guard check it.
func (s scope) choice(expr hclsyntax.Expression) (val cty.Value, known, failed bool) {
	if val, known, failed = s.peek(expr); known && val.ContainsMarked() {
		s.noteFact(expr, s.provenance(s.analyze(expr)), val, true)
	}
	return value.Plain(val), known, failed
}

// peek evaluates an expression if that takes neither a secret nor the engine. Unlike resolve it never waits, and reports
// nothing. The guard covers the parts of the value that have no marks.
func (s scope) peek(expr hclsyntax.Expression) (val cty.Value, known, failed bool) {
	a := s.analyze(expr)
	foldable := s.foldable(a)
	if !foldable && (!s.computable(a) || !s.usesMarked(a) || s.provenance(a).needsProbe) {
		return cty.DynamicVal, false, false
	}
	which := maskedView
	if !foldable {
		which = realView
	}
	val, diags := s.evaluate(expr, which)
	known, failed = !diags.HasErrors() && !isSecret(val) && value.Writable(value.Plain(val)), diags.HasErrors() && foldable
	if known || failed {
		s.guardInputs(a)
	}
	if known && !foldable {
		val = val.Mark(withheld)
	}
	return val, known, failed
}

// hasUnknownKey reports whether only the engine knows a step's key.
func (s scope) hasUnknownKey(st step) bool {
	_, known, failed := s.keyOf(st)
	return !known && !failed
}

func (s scope) stepsText(steps []step) string {
	var b strings.Builder
	for _, st := range steps {
		if st.index != nil {
			b.WriteString("[" + endHeredoc(s.fold(st.index)) + "]")
		} else {
			b.WriteString(module.AddressStep(st.static))
		}
	}
	return b.String()
}
