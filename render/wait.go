package render

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// wait is a value that a block needs and cannot have yet.
type wait struct {
	what    string
	at      hcl.Range
	awaited []value.Awaited
	probe   string   // the key of a probe that has no answer
	answers []string // or the keys of those whose answers are not known well enough
	// inherited is set if the block waits for a deferred group, whose address is then in what.
	inherited bool
	// within says why something inside a called module is deferred, if that is what the call waits for.
	within string
	// omits is set if an instance is left out, as it is not valid without the value.
	omits bool
}

// isUpstream reports whether the value waits for an unknown input, rather than for something in this unit.
func (w wait) isUpstream() bool {
	return len(w.awaited) > 0 || !w.inherited && w.probe == "" && len(w.answers) == 0
}

func (w wait) reason() string {
	switch {
	case w.within != "":
		return w.within
	case w.inherited:
		return "it refers to " + w.what + ", which is deferred"
	case w.probe != "" && len(w.awaited) == 0:
		return fmt.Sprintf("its %s at %s depends on other objects of the unit", w.what, place(w.at))
	}
	return fmt.Sprintf("its %s at %s is known only after apply", w.what, place(w.at))
}

// probeOrWait deals with a value that is not known well enough: a probe may have the answer, or the block has to wait.
func (s scope) probeOrWait(expr hclsyntax.Expression, d demand, from *provenance) (cty.Value, bool) {
	if s.input.Validating && from.obstacle == nil && (!from.needsProbe || s.beforePlan == "") {
		s.block.waits = append(s.block.waits, wait{what: d.what, at: expr.Range()})
		return cty.NilVal, false
	}
	all := withLocals(from.analyses...)
	for _, a := range all {
		if i := slices.IndexFunc(a.locals, func(l *local) bool { return l.failure.HasErrors() }); i >= 0 {
			s.report(a.locals[i].failure)
			return cty.NilVal, false
		}
	}
	reads := readsOf(from.analyses...)
	w := wait{what: d.what, awaited: s.awaited(all), at: expr.Range(), answers: from.answers}
	switch {
	case len(w.awaited) > 0 && (s.beforePlan != "" || !from.unprobed):
		// Only another unit can help.
	case from.obstacle != nil && (!from.unprobed || len(reads) == 0):
		s.errorf(*from.obstacle.Subject, from.obstacle.Summary, "%s It is needed for %s at %s.", from.obstacle.Detail, d.what, place(w.at))
		return cty.NilVal, false
	case from.needsProbe && s.beforePlan != "":
		s.errorf(w.at, "Value is not known while rendering",
			"The engine needs %s before it can plan, so it cannot depend on a resource, a data source or a module. "+
				"Compute it from variables, locals and files, or in another unit.", s.beforePlan)
		return cty.NilVal, false
	case from.unprobed:
		if i := slices.IndexFunc(reads, s.isUndeclared); i >= 0 {
			s.errorf(w.at, "Reference to undeclared object", "The module does not declare %s, which is needed for %s.", reads[i], d.what)
			return cty.NilVal, false
		}
		key := s.probeKey(expr)
		answer, found := s.input.Probed[key]
		if found && d.enough(answer) {
			from.answers, from.unprobed = union(slices.Clone(from.answers), []string{key}), false
			return answer.Mark(probed), true
		}
		if w.probe = key; found {
			w.probe, w.answers = "", []string{key}
		}
	}
	s.block.waits = append(s.block.waits, w)
	return cty.NilVal, false
}

func (s scope) probeKey(expr hclsyntax.Expression) string {
	// The probe stands in this module even if the block is a patch, and its answer must show what is secret.
	outside := s.scope(nil, s.names).lazily().in(symbolic)
	text := enclose(outside.fold(expr))
	key := "p" + digest(text)
	s.probes[key] = Probe{Key: key, Expression: text, Range: expr.Range()}
	return key
}

// awaited lists the outputs of other units whose unknown parts a value depends on.
func (s scope) awaited(all []*analysis) (awaited []value.Awaited) {
	for _, a := range all {
		if a.awaited == nil {
			a.awaited = new(s.awaitedAt(a.variables))
		}
		awaited = union(awaited, *a.awaited)
	}
	return awaited
}

func (s scope) awaitedAt(variables []hcl.Traversal) (awaited []value.Awaited) {
	for _, path := range variables {
		val, set := s.input.Variables[path[1].(hcl.TraverseAttr).Name]
		if !set {
			continue
		}
		if part, diags := path[2:].TraverseRel(val); !diags.HasErrors() {
			val = part
		}
		if !isWhollyKnown(val) {
			awaited = union(awaited, value.AwaitedBy(val))
		}
	}
	return awaited
}

// waitForGroup has the block wait for whatever the group that a chain names waits for.
func (s scope) waitForGroup(c chain) {
	subject, _ := c.subject()
	s.block.waits = append(s.block.waits, wait{what: subject, at: c.at, inherited: true})
}
