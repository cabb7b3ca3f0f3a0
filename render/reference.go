package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/render/address"
	"furrow/internal/render/literal"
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
	name, steps := address.Subject(path)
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
	if known = !diags.HasErrors() && literal.Writable(key); known || diags.HasErrors() {
		s.use(a)
	}
	return key, known, diags.HasErrors()
}

func (s scope) steps(steps []step) string {
	var b strings.Builder
	for _, st := range steps {
		if st.index != nil {
			b.WriteString("[" + endHeredoc(s.fold(st.index)) + "]")
		} else {
			b.WriteString(address.Step(st.static))
		}
	}
	return b.String()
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

// reference writes a chain that could not be folded. It reports false if the caller had better take the chain apart,
// as a part of it may fold.
func (s scope) reference(expr hclsyntax.Expression, c chain) (string, bool) {
	if start, rest, isGroup := s.groupOf(c); isGroup && !s.inPatch() {
		return s.groupReference(c, start, rest), true
	}
	bound := s.names.lookup(c.root)
	subject, rest := c.subject()
	switch {
	case s.inPatch() && bound == nil && subject == "path.module":
		return "path.root" + s.steps(rest), true
	case bound == nil && (subject == "" || c.root != "var" && c.root != "local"), bound != nil && bound.element == nil:
		return c.root + s.steps(c.steps), true
	case slices.ContainsFunc(c.steps, s.isOpen):
		return "", false
	case s.inPatch():
		return s.patchValue(expr), true
	case bound != nil:
		return s.boundReference(bound, c), true
	}
	value := s.withUndeclaredSecrets(expr, c.root, strings.TrimPrefix(subject, c.root+"."))
	text := s.part(value, func() string { return subject }, rest, c.root == "var" && s.mode == folding, c)
	if len(text) > maxSharedLiteral {
		return s.hoist(text), true
	}
	return text, true
}

// isOpen reports whether only the engine knows a step's key.
func (s scope) isOpen(st step) bool {
	_, known, failed := s.keyOf(st)
	return !known && !failed
}

// withUndeclaredSecrets gives the value of a variable or local if the engine has to be told that parts of it are
// secret. Otherwise it gives an unknown value, which leaves the reference as it is.
func (s scope) withUndeclaredSecrets(expr hcl.Expression, root, name string) cty.Value {
	a := s.analyze(expr)
	switch {
	case !a.secret || s.mode == bare:
	case root == "var" && s.Module.Variables[name] != nil:
		s.use(a)
		return s.variables.real.GetAttr(name)
	case root == "local" && s.Module.Locals[name] != nil:
		s.use(a)
		return s.localValue(name, realView)
	}
	return cty.DynamicVal
}

func (s scope) boundReference(bound *binding, c chain) string {
	write := func(e *element, steps []step) string { return s.part(e.real, e.reference, steps, s.mode == folding, c) }
	e, rest := bound.elementOf(c.steps)
	if e != nil {
		return write(e, rest)
	}
	index := literal.Number(cty.NumberIntVal(int64(bound.index)))
	if len(rest) == 1 && rest[0].attribute() == "index" {
		return index
	}
	parts := []string{index, write(bound.key, nil), write(bound.element, nil)}
	return literal.Object([]string{"index", "key", "value"}, parts, literal.OneLine) + s.steps(rest)
}

// part writes what some steps select from a value. The reference is how the engine finds the value.
func (s scope) part(value cty.Value, reference func() string, steps []step, literals bool, c chain) string {
	for _, st := range steps {
		key, known, _ := s.keyOf(st)
		selected, diags := cty.DynamicVal, hcl.Diagnostics(nil)
		if name := st.attribute(); name != "" {
			selected, diags = hcl.GetAttr(value, name, nil)
		} else if known {
			selected, diags = hcl.Index(value, key, nil)
		}
		if diags.HasErrors() {
			selected = cty.DynamicVal // the engine will fail in the same way, if it gets there
		}
		value = selected.WithSameMarks(value)
	}
	path := func() string {
		text := reference()
		if root, _, _ := strings.Cut(text, "."); isReserved(root) && s.names.lookup(root) != nil {
			s.errorf(c.at, "Reserved name", "This has to become a reference to %s, which a name around it hides. Rename that.", root)
		}
		if len(steps) > 0 {
			text = operand(text)
		}
		return text + s.steps(steps)
	}
	if s.mode == bare || !value.HasMarkDeep(undeclared) && (!literals || s.names.lookup(c.root) == nil) {
		return path()
	}
	return s.mixed(value, path, literals)
}

// mixed writes a value with references in place of the parts that cannot be written out, or of all parts.
func (s scope) mixed(value cty.Value, path func() string, literals bool) string {
	if literals && literal.Writable(value) {
		return literal.Value(value, s.layout)
	}
	ty := value.Type()
	whole := value.IsMarked() || !value.IsKnown() || value.IsNull() || ty.IsSetType() || !isSequence(ty) && !isMapping(ty)
	switch secret := value.HasMarkDeep(undeclared); {
	case whole && secret:
		return "sensitive(" + path() + ")"
	case whole || !secret && !literals:
		return path()
	}
	return literal.Collection(value, s.layout, func(key, element cty.Value) string {
		return s.mixed(element, func() string { return path() + stepTo(ty, key) }, literals)
	})
}

// stepTo writes the step from a value of some type to one of its elements.
func stepTo(ty cty.Type, key cty.Value) string {
	if ty.IsObjectType() {
		return literal.Attribute(key.AsString())
	}
	return "[" + literal.Value(key, literal.OneLine) + "]"
}

// isPath reports whether text is a name with static steps.
func isPath(text string) bool {
	_, err := address.Parse(text)
	return err == nil
}
