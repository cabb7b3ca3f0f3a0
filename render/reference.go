package render

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/render/patch"
)

// maxInlineValue is the size past which a value that is taken apart around its secrets gets a local of its own, so that a
// large table is not spelled out in each item.
const maxInlineValue = 4096

// reference writes a chain that could not be folded. It reports false if the caller had better take the chain apart,
// as a part of it may fold.
func (s scope) reference(expr hclsyntax.Expression, c chain) (string, bool) {
	if start, rest, isGroup := s.groupOf(c); isGroup && !s.needsLiterals() {
		return s.groupReference(c, start, rest), true
	}
	bound := s.names.lookup(c.root)
	subject, rest := c.subject()
	switch {
	case s.needsLiterals() && bound == nil && subject == "path.module":
		if s.input.Called != nil {
			return value.Literal(s.paths.GetAttr("module"), s.layout) + s.stepsText(rest), true
		}
		return "path.root" + s.stepsText(rest), true
	case s.pathsAsText != "" && bound == nil && c.root != "var" && c.root != "local" && c.root != patch.Patched:
		text, _ := s.staticPath(c.root, c.steps, s.pathsAsText)
		return value.Quote(text), true
	case bound == nil && (subject == "" || c.root != "var" && c.root != "local"), bound != nil && bound.element == nil:
		return c.root + s.stepsText(c.steps), true
	case slices.ContainsFunc(c.steps, s.hasUnknownKey):
		return "", false
	case s.needsLiterals():
		return s.patchValue(expr), true
	case bound != nil:
		return s.boundReference(bound, c), true
	}
	val := s.withUndeclaredSecrets(expr, c.root, strings.TrimPrefix(subject, c.root+"."))
	text := s.selection(val, func() string { return subject }, rest, false, c)
	if len(text) > maxInlineValue {
		return s.hoist(text), true
	}
	return text, true
}

// withUndeclaredSecrets gives the value of a variable or local if the engine has to be told that parts of it are
// secret. Otherwise it gives an unknown value, which leaves the reference as it is.
func (s scope) withUndeclaredSecrets(expr hcl.Expression, root, name string) cty.Value {
	a := s.analyze(expr)
	switch {
	case !a.undeclared || s.mode == standalone:
	case root == "var" && s.module.Variables[name] != nil:
		s.guardInputs(a)
		return s.variables.real.GetAttr(name)
	case root == "local" && s.module.Locals[name] != nil:
		s.guardInputs(a)
		return s.localValue(name, realView)
	}
	return cty.DynamicVal
}

func (s scope) boundReference(bound *binding, c chain) string {
	write := func(e *element, steps []step) string {
		return s.selection(e.real, e.reference, steps, s.mode == folding, c)
	}
	e, rest := bound.elementOf(c.steps)
	if e != nil {
		return write(e, rest)
	}
	index := value.NumberLiteral(cty.NumberIntVal(int64(bound.index)))
	if len(rest) == 1 && rest[0].attribute() == "index" {
		return index
	}
	parts := []string{index, write(bound.key, nil), write(bound.element, nil)}
	return value.ObjectOf([]string{"index", "key", "value"}, parts, value.OneLine) + s.stepsText(rest)
}

// selection writes what some steps select from a value. The reference is how the engine finds the value.
func (s scope) selection(value cty.Value, reference func() string, steps []step, literals bool, c chain) string {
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
		if text += s.stepsText(steps); s.differsAmongMany(c) {
			return inputWithSteps.ReplaceAllString(text, "($1)$2")
		}
		return text
	}
	if s.mode == standalone || !value.HasMarkDeep(undeclared) && !literals {
		return path()
	}
	return s.partlyLiteral(value, path, literals)
}

// After a plan the engine reads a local's whole expression once for each different path into it. For 1,000 paths such as
// local.table["a"] that takes it seven times as long as the plan. Written (local.table)["a"], they are all one path.
var inputWithSteps = regexp.MustCompile(`^((?:var|local)\.[^.\[]+)([.\[])`)

// manyItems is the size of a group from which that cost outweighs the parentheses.
const manyItems = 64

// differsAmongMany reports whether a chain is in a large group, and may be another path for each item.
func (s scope) differsAmongMany(c chain) bool {
	return s.mode != standalone && s.block != nil && len(s.block.instances) >= manyItems &&
		(s.names.lookup(c.root) != nil || slices.ContainsFunc(c.steps, func(st step) bool { return st.index != nil }))
}

// partlyLiteral writes a value with references in place of the parts that cannot be written out, or of all parts.
func (s scope) partlyLiteral(val cty.Value, path func() string, literals bool) string {
	if literals && value.Writable(val) {
		return value.Literal(val, s.layout)
	}
	ty := val.Type()
	whole := val.IsMarked() || !val.IsKnown() || val.IsNull() || ty.IsSetType() || !value.IsSequence(ty) && !value.IsMapping(ty)
	switch secret := val.HasMarkDeep(undeclared); {
	case whole && secret:
		return "sensitive(" + path() + ")"
	case whole || !secret && !literals:
		return path()
	}
	return value.CollectionOf(val, s.layout, func(key, element cty.Value) string {
		return s.partlyLiteral(element, func() string { return path() + stepTo(ty, key) }, literals)
	})
}

// stepTo writes the step from a value of some type to one of its elements.
func stepTo(ty cty.Type, key cty.Value) string {
	if ty.IsObjectType() {
		return value.AttributeText(key.AsString())
	}
	return "[" + value.Literal(key, value.OneLine) + "]"
}
