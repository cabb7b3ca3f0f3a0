package render

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/marks"
	"furrow/internal/refgraph"
)

// provenance is where a resolved value came from, counting the iterators that its expression names.
type provenance struct {
	needs
	// answers are the keys of the probes whose answers went into it.
	answers []string
	// unasked is set if it reads something that a probe could tell, and none has.
	unasked bool
}

func (s scope) provenance(a *analysis) *provenance {
	p := &provenance{unasked: a.foreign}
	p.add(&a.needs)
	for _, e := range s.elements(a) {
		p.add(&e.from.needs)
		p.answers = union(p.answers, e.from.answers)
		p.unasked = p.unasked || e.from.unasked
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
	value, diags := s.evaluate(expr, realView)
	if diags.HasErrors() {
		s.report(s.discreetly(expr, diags))
		return cty.NilVal, nil, false
	}
	from, answered := s.provenance(a), false
	if !d.enough(value) || from.unasked && hasUnknownOrder(value) {
		if value, answered = s.ask(expr, d, from); !answered {
			return cty.NilVal, nil, false
		}
	}
	s.use(a)
	// Unknown parts may have decided the order of a sequence, which references to its elements rely on.
	unordered := from.unasked && isSequence(value.Type()) && !isWhollyKnown(value)
	if answered || unordered || !s.followsFromGuard(expr, a, value) {
		s.note(expr, from, value, d.inFull)
	}
	if len(from.answers) > 0 {
		s.block.reads = union(s.block.reads, from.reads)
	}
	return value, from, true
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

// followsFromGuard reports whether the engine is bound to get this value, given what the guard checks already.
func (s scope) followsFromGuard(expr hcl.Expression, a *analysis, value cty.Value) bool {
	if a.outside || len(a.locals) > 0 && !s.foldable(a) {
		return false
	}
	if !s.isVeiled(a) {
		return true
	}
	masked, diags := s.evaluate(expr, maskedView)
	return !diags.HasErrors() && !value.IsMarked() && !value.HasMarkDeep(released) && masked.RawEquals(mask(value))
}

// text gives an expression that the engine can evaluate anywhere in the module.
func (s scope) text(expr hclsyntax.Expression) string {
	s = s.lazily().in(bare)
	s.untyped = false
	return enclose(s.fold(expr))
}

// ask deals with a value that is not known well enough: a probe may have the answer, or the block has to wait.
func (s scope) ask(expr hclsyntax.Expression, d demand, from *provenance) (cty.Value, bool) {
	for _, l := range from.through {
		if l.failure.HasErrors() {
			s.report(l.failure)
			return cty.NilVal, false
		}
	}
	w := wait{what: d.what, awaited: s.awaited(&from.needs), at: expr.Range(), answers: from.answers}
	switch {
	case len(w.awaited) > 0 && (s.early != "" || !from.unasked):
	case from.obstacle != nil && (!from.unasked || len(from.reads) == 0):
		s.errorf(*from.obstacle.Subject, from.obstacle.Summary, "%s It is needed for %s at %s.", from.obstacle.Detail, d.what, place(w.at))
		return cty.NilVal, false
	case from.foreign && s.early != "":
		s.errorf(w.at, "Value is not known while rendering",
			"The engine needs %s before it can plan, so it cannot depend on a resource, a data source or a module. "+
				"Compute it from variables, locals and files, or in another unit.", s.early)
		return cty.NilVal, false
	case from.unasked:
		if i := slices.IndexFunc(from.reads, s.isUndeclared); i >= 0 {
			s.errorf(w.at, "Reference to undeclared object", "The module does not declare %s, which is needed for %s.", from.reads[i], d.what)
			return cty.NilVal, false
		}
		key := s.probeKey(expr)
		answer, found := s.Probed[key]
		if found && d.enough(answer) {
			from.answers, from.unasked = union(slices.Clone(from.answers), []string{key}), false
			return answer.Mark(probed), true
		}
		if w.probe = key; found {
			w.probe, w.answers = "", []string{key}
		}
	}
	s.block.waits = append(s.block.waits, w)
	return cty.NilVal, false
}

// isUndeclared reports whether no block has an address, nor could expand to it. That spares a probe for a typo.
func (r *renderer) isUndeclared(address string) bool {
	if r.declared == nil {
		r.declared = map[string]bool{}
		for _, written := range r.Module.Blocks {
			r.declared[refgraph.Address(written)] = true
		}
	}
	return !r.declared[address] && !slices.ContainsFunc(r.blocks(), func(b *block) bool {
		return b.address() == address || len(b.expands) > 0 && strings.HasPrefix(address, b.address()+"_")
	})
}

func (s scope) probeKey(expr hclsyntax.Expression) string {
	// The probe stands in this module even if the block is a patch, and its answer must show what is secret.
	outside := s.scope(nil, s.names).lazily().in(symbolic)
	text := enclose(outside.fold(expr))
	key := "p" + digest(text)
	s.probes[key] = probeSource{text, expr.Range()}
	return key
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// awaited lists the outputs of other units whose unknown parts a value depends on.
func (s scope) awaited(n *needs) (awaited []marks.Awaited) {
	for _, path := range n.variables {
		value, set := s.Variables[path[1].(hcl.TraverseAttr).Name]
		if !set {
			continue
		}
		if part, diags := path[2:].TraverseRel(value); !diags.HasErrors() {
			value = part
		}
		if !marks.Plain(value).IsWhollyKnown() {
			awaited = union(awaited, marks.AwaitedBy(value))
		}
	}
	return awaited
}

func isWhollyKnown(v cty.Value) bool {
	return marks.Plain(v).IsWhollyKnown()
}

// public resolves a value that is written out in full, and so must be wholly known and no secret.
func (s scope) public(expr hclsyntax.Expression, what string) (cty.Value, bool) {
	value, _, ok := s.resolve(expr, inFull(what))
	if !ok {
		return cty.NilVal, false
	}
	if isSecret(value) {
		s.errorf(expr.Range(), "Secret in "+what, "This value is sensitive or ephemeral, and would be written to a file. "+
			"If a sensitive one is safe to show, wrap it in nonsensitive().")
		return cty.NilVal, false
	}
	return marks.Plain(value), true
}

// publicAs is public for a value of a given type. It may be null.
func (s scope) publicAs(expr hclsyntax.Expression, what string, ty cty.Type) (cty.Value, bool) {
	value, ok := s.public(expr, what)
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
	value, ok := s.publicAs(condition, what, cty.Bool)
	if ok && value.IsNull() {
		s.errorf(condition.Range(), "Null condition", "The condition must be true or false.")
		return false, false
	}
	return ok && value.True(), ok
}
