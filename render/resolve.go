package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// provenance is where a resolved value came from, counting the iterators that its expression names.
type provenance struct {
	needs
	analyses []*analysis // of the expression, and of those that gave its iterators their items
	// answers are the keys of the probes whose answers went into it.
	answers []string
	// unprobed is set if it reads something that a probe could tell, and none has.
	unprobed bool
}

func (s scope) provenance(a *analysis) *provenance {
	p := &provenance{needs: a.needs, analyses: []*analysis{a}, unprobed: a.needsProbe}
	for _, e := range s.elements(a) {
		p.add(e.from.needs)
		p.analyses = union(p.analyses, e.from.analyses)
		p.answers = union(p.answers, e.from.answers)
		p.unprobed = p.unprobed || e.from.unprobed
	}
	return p
}

// demand says how much of a value must be known, and for what.
type demand struct {
	what   string
	enough func(cty.Value) bool
	inFull bool // all of it goes into the rendered text
}

func inFull(what string) demand {
	return demand{what: what, enough: isWhollyKnown, inFull: true}
}

// resolve evaluates what must be known. It reports false after an error, or after
// recording what the block waits for. The value keeps its marks.
func (s scope) resolve(expr hclsyntax.Expression, d demand) (cty.Value, *provenance, bool) {
	a := s.analyze(expr)
	if !s.checkItemReferences(a) {
		return cty.NilVal, nil, false
	}
	val, diags := s.evaluate(expr, realView)
	if diags.HasErrors() && s.input.Validating && a.impure { // it may read a file that only a unit has
		val = cty.DynamicVal
	} else if diags.HasErrors() {
		s.report(s.withoutSecrets(expr, diags))
		return cty.NilVal, nil, false
	}
	from, answered := s.provenance(a), false
	if !d.inFull && from.unprobed && s.hasUnprobedBranch(a) {
		val = withoutConvertible(val)
	}
	if !d.enough(val) || from.unprobed && hasUnknownOrder(val) {
		if val, answered = s.probeOrWait(expr, d, from); !answered {
			return cty.NilVal, nil, false
		}
	}
	s.guardInputs(a)
	// Unknown parts may have decided the order of a sequence, which references to its elements rely on.
	unordered := from.unprobed && value.IsSequence(val.Type()) && !isWhollyKnown(val)
	if answered || unordered || !s.followsFromGuard(a, val) {
		s.noteFact(expr, from, val, d.inFull)
	}
	if len(from.answers) > 0 {
		s.block.reads = union(s.block.reads, readsOf(from.analyses...))
	}
	return val, from, true
}

// hasUnprobedBranch reports whether an expression, or a local behind it, has a conditional with a branch whose type only
// the engine knows.
func (s scope) hasUnprobedBranch(a *analysis) (found bool) {
	for _, part := range withLocals(a) {
		native, ok := part.expr.(hclsyntax.Expression)
		if !ok || !part.needsProbe {
			continue
		}
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if conditional, ok := node.(*hclsyntax.ConditionalExpr); ok {
				found = found || s.mayRead(conditional.TrueResult) || s.mayRead(conditional.FalseResult)
			}
			return nil
		})
	}
	return found
}

// mayRead reports whether a part of an expression may have the value of a resource, a data source or a module.
func (s scope) mayRead(expr hclsyntax.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(path hcl.Traversal) bool {
		subject, _ := module.Subject(path)
		if name, isLocal := strings.CutPrefix(subject, "local."); isLocal && s.module.Locals[name] != nil {
			return s.local(name).analysis == nil || s.local(name).analysis.needsProbe
		}
		return mayLeadToBlock(path)
	})
}

// withoutConvertible makes the numbers and bools in a value unknown. In var.fixed ? { a = 80 } : { a = x.y.id } the
// other branch makes a string of 80, which a render cannot know without the provider's schema.
func withoutConvertible(val cty.Value) cty.Value {
	plain, marks := val.UnmarkDeepWithPaths()
	plain, _ = cty.Transform(plain, func(_ cty.Path, part cty.Value) (cty.Value, error) { // the function never fails
		if ty := part.Type(); (ty == cty.Number || ty == cty.Bool) && !part.IsNull() {
			return cty.UnknownVal(ty), nil
		}
		return part, nil
	})
	return plain.MarkWithPaths(marks)
}

// hasUnknownOrder reports whether a value is a set whose elements can be told apart neither by place nor by name.
func hasUnknownOrder(marked cty.Value) bool {
	value, _ := marked.Unmark()
	if !value.Type().IsSetType() || !value.IsKnown() || value.IsWhollyKnown() {
		return false
	}
	_, named := byName(value)
	return !named
}

// standaloneText gives an expression that the engine can evaluate anywhere in the module.
func (s scope) standaloneText(expr hclsyntax.Expression) string {
	s = s.lazily().in(standalone)
	s.untyped = false
	return enclose(s.fold(expr))
}

// resolvePublic resolves a value that is written out in full, and so must be wholly known and no secret.
func (s scope) resolvePublic(expr hclsyntax.Expression, what string) (cty.Value, bool) {
	val, _, ok := s.resolve(expr, inFull(what))
	if !ok {
		return cty.NilVal, false
	}
	if isSecret(val) {
		s.errorf(expr.Range(), "Secret in "+what, "This value is sensitive or ephemeral, and would be written to a file. "+
			"If a sensitive one is safe to show, wrap it in nonsensitive().")
		return cty.NilVal, false
	}
	return value.Plain(val), true
}

// resolveAs is resolvePublic for a value of a given type. It may be null.
func (s scope) resolveAs(expr hclsyntax.Expression, what string, ty cty.Type) (cty.Value, bool) {
	value, ok := s.resolvePublic(expr, what)
	if !ok {
		return cty.NilVal, false
	}
	converted, err := convert.Convert(value, ty)
	if err != nil {
		s.errorf(expr.Range(), "Invalid value for "+what, "It must be a %s, and is a %s.", ty.FriendlyName(), value.Type().FriendlyName())
		return cty.NilVal, false
	}
	return converted, true
}

// choose picks the branch of a conditional whose condition must be known.
func (s scope) choose(expr *hclsyntax.ConditionalExpr, what string) (hclsyntax.Expression, bool) {
	holds, ok := s.holds(expr.Condition, what)
	if holds {
		return expr.TrueResult, ok
	}
	return expr.FalseResult, ok
}

func (s scope) holds(condition hclsyntax.Expression, what string) (holds, ok bool) {
	value, ok := s.resolveAs(condition, what, cty.Bool)
	if ok && value.IsNull() {
		s.errorf(condition.Range(), "Null condition", "The condition must be true or false.")
		return false, false
	}
	return ok && value.True(), ok
}
