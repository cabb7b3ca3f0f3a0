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

// keyOf gives the key of a step, if it is known without looking at a secret, and whether computing it failed.
func (s scope) keyOf(st step) (key cty.Value, known, failed bool) {
	switch static := st.static.(type) {
	case hcl.TraverseAttr:
		return cty.StringVal(static.Name), true, false
	case hcl.TraverseIndex:
		return static.Key, true, false
	}
	a := s.analyze(st.index)
	if !s.foldable(a) {
		return cty.NilVal, false, false
	}
	key, diags := s.evaluate(st.index, maskedView)
	if known = !diags.HasErrors() && value.Writable(key); known || diags.HasErrors() {
		s.guardInputs(a)
	}
	return key, known, diags.HasErrors()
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
