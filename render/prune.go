package render

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// The engine orders blocks by all that they mention. An item that mentions itself or its whole group, even where that
// is never evaluated, is a cycle. So around group references, conditionals and for expressions are carried out.

// mentionsGroup reports whether an expression names a group itself.
func (s scope) mentionsGroup(expr hclsyntax.Expression) bool {
	a := s.analyze(expr)
	return !s.inPatch() && slices.ContainsFunc(a.reads, func(name string) bool { return s.groups[name] != nil }) && len(a.engineRefs) > 0
}

// knownValue gives the value of an expression that would fold.
func (s scope) knownValue(expr hclsyntax.Expression) (cty.Value, bool) {
	value, known, _ := s.keyOf(step{index: expr})
	return value, known && !value.IsNull()
}

func (s scope) knownBool(expr hclsyntax.Expression) (holds, known bool) {
	value, known := s.knownValue(expr)
	known = known && value.Type() == cty.Bool
	return known && value.True(), known
}

// prune writes the branch that is taken, if the other one mentions a group.
func (s scope) prune(e *hclsyntax.ConditionalExpr) (string, bool) {
	if !s.mentionsGroup(e) {
		return "", false
	}
	holds, known := s.knownBool(e.Condition)
	taken, other := e.FalseResult, e.TrueResult
	if holds {
		taken, other = other, taken
	}
	if !known || !s.mentionsGroup(other) {
		return "", false
	}
	return endHeredoc(s.lazily().fold(taken)), true
}

// unroll writes a for expression as its elements, if its result mentions a group and all else is known.
func (s scope) unroll(e *hclsyntax.ForExpr) (string, bool) {
	if e.Group || !s.shadow(e.KeyVar, e.ValVar).mentionsGroup(e.ValExpr) {
		return "", false
	}
	collection, known := s.knownValue(e.CollExpr)
	if !known || !collection.CanIterateElements() {
		return "", false
	}
	var keys, elements []string
	for it := collection.ElementIterator(); it.Next(); {
		key, val := it.Element()
		inner := s.lazily().declareLoop(e, knownElement(key, &provenance{}), knownElement(val, &provenance{}))
		if e.CondExpr != nil {
			if holds, known := inner.knownBool(e.CondExpr); !known {
				return "", false
			} else if !holds {
				continue
			}
		}
		if e.KeyExpr != nil {
			name, known := inner.knownValue(e.KeyExpr)
			if !known || !isText(name) || slices.Contains(keys, name.AsString()) {
				return "", false
			}
			keys = append(keys, name.AsString())
		}
		elements = append(elements, enclose(inner.fold(e.ValExpr)))
	}
	if e.KeyExpr != nil {
		return value.ObjectOf(keys, elements, s.layout), true
	}
	return value.TupleOf(elements, s.layout), true
}

// declareLoop gives the names of a for expression their values.
func (s scope) declareLoop(e *hclsyntax.ForExpr, key, value *element) scope {
	if e.KeyVar != "" {
		s.names = &binding{name: e.KeyVar, outer: s.names, element: key}
	}
	s.names = &binding{name: e.ValVar, outer: s.names, element: value}
	return s
}
