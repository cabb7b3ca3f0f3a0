package render

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// The engine orders blocks by all that they mention. An item that mentions itself or its whole group, even where that
// is never evaluated, is a cycle. So around group references, conditionals and for expressions are carried out.

// mentionsGroup reports whether an expression names a group.
func (s scope) mentionsGroup(expr hclsyntax.Expression) bool {
	return !s.needsLiterals() && slices.ContainsFunc(s.analyze(expr).reads, func(name string) bool { return s.groups[name] != nil })
}

// mayCloseCycle reports whether an expression names a group that is this block, or that refers to this block.
func (s scope) mayCloseCycle(expr hclsyntax.Expression) bool {
	if s.block == nil || !s.mentionsGroup(expr) {
		return false
	}
	reader := s.block.address()
	for name, attr := range s.block.syntax.Body.Attributes {
		if s.block.syntax.Type == "locals" && attr.SrcRange.ContainsOffset(expr.Range().Start.Byte) {
			reader = "local." + name
		}
	}
	return slices.ContainsFunc(s.analyze(expr).reads, func(name string) bool { return s.groups[name] != nil && s.leadsTo(name, reader) })
}

// leadsTo reports whether a block is another one, or refers to it by any path.
func (r *renderer) leadsTo(from, to string) bool {
	pair := [2]string{from, to}
	if _, known := r.cache.cycles[pair]; !known {
		if r.cache.graph == nil {
			blocks := slices.Concat(r.module.Blocks, r.module.Overrides)
			for _, b := range r.blocks() {
				blocks = append(blocks, b.syntax.AsHCLBlock())
			}
			r.cache.graph = module.NewGraph(blocks)
		}
		r.cache.cycles[pair] = slices.Contains(r.cache.graph.Needs(from), to)
	}
	return r.cache.cycles[pair]
}

// knownValue gives the value of an expression that may decide what is written, unless it is null.
func (s scope) knownValue(expr hclsyntax.Expression) (cty.Value, bool) {
	val, known, _ := s.choice(expr)
	return val, known && !val.IsNull()
}

func (s scope) knownBool(expr hclsyntax.Expression) (holds, known bool) {
	value, known := s.knownValue(expr)
	known = known && value.Type() == cty.Bool
	return known && value.True(), known
}

// prune writes only the branch that is taken, if the other one could close a cycle, which for_each would refuse. Anywhere
// else both branches stay, because together they decide the type.
func (s scope) prune(e *hclsyntax.ConditionalExpr) (string, bool) {
	if !s.mayCloseCycle(e) {
		return "", false
	}
	holds, known := s.knownBool(e.Condition)
	taken, other := e.FalseResult, e.TrueResult
	if holds {
		taken, other = other, taken
	}
	if !known || !s.mayCloseCycle(other) {
		return "", false
	}
	return endHeredoc(s.lazily().fold(taken)), true
}

// unroll writes a for expression as its elements, if its result mentions a group and all else is known.
func (s scope) unroll(e *hclsyntax.ForExpr) (string, bool) {
	if e.Group || !s.shadow(e.KeyVar, e.ValVar).mentionsGroup(e.ValExpr) {
		return "", false
	}
	a := s.analyze(e.CollExpr)
	collection, known, _ := s.peek(e.CollExpr)
	if !known || collection.IsNull() || !value.IsSequence(collection.Type()) && !value.IsMapping(collection.Type()) {
		return "", false
	}
	if !s.writesOut(a) {
		collection = collection.Mark(withheld)
	}
	var keys, elements []string
	seen := map[string]bool{}
	for _, m := range s.newCollectionSource(e.CollExpr, collection, s.provenance(a), true).members {
		inner := s.lazily().declareLoop(e, m.key, m.value)
		if e.CondExpr != nil {
			if holds, known := inner.knownBool(e.CondExpr); !known {
				return "", false
			} else if !holds {
				continue
			}
		}
		if e.KeyExpr != nil {
			name, known := inner.knownValue(e.KeyExpr)
			if !known || !isText(name) || seen[name.AsString()] {
				return "", false
			}
			keys, seen[name.AsString()] = append(keys, name.AsString()), true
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
