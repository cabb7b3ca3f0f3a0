package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/render/patch"
)

const (
	renderedName  = "furrow_rendered" // the local that a module refers to, so that the engine fails without a render
	guardName     = "furrow_guard"    // the local that fails for a stale render
	workspaceName = "terraform.workspace"
)

// guard collects what the local that every rendered resource and module depends on has to check.
type guard struct {
	inputs map[string]bool // the variables and locals whose values were used, and the workspace if it was
	facts  facts           // what else was used, unless it comes from a resource
}

// noteFact has a guard check what an expression gave. If the value is written out in full, then even the parts of it
// that folding would leave as references are no secret.
func (s scope) noteFact(expr hclsyntax.Expression, from *provenance, val cty.Value, inFull bool) {
	if inFull && !isSecret(val) {
		val = value.Plain(val)
	}
	switch f := s.factsFor(from); {
	case f == nil || val.IsMarked():
	case value.Writable(val):
		f.add(s.standaloneText(expr), val)
	default:
		f.describe(s.asPath(s.standaloneText(expr)), val)
	}
}

// factsFor picks the guard that is to check a value.
func (s scope) factsFor(from *provenance) *facts {
	switch {
	case slices.ContainsFunc(from.answers, func(key string) bool { return isUnchecked(s.input.Probed[key]) }):
		return nil
	case from.needsProbe:
		return &s.block.facts
	}
	return &s.guard.facts
}

// guardName names the local that checks the block's own facts.
func (b *block) guardName() string {
	return guardName + "_" + digest(fmt.Sprintln(b.template.Name, slices.Index(b.template.blocks, b)))
}

func (r *renderer) guardAllVariables() {
	for name := range r.module.Variables {
		r.guard.inputs["var."+name] = true
		if val := r.variables.real.GetAttr(name); val.HasMark(withheld) && !isSecret(val) { // the masked view lacks it
			r.guard.facts.add("var."+name, value.Plain(val))
		}
	}
}

// guardChecks writes the elements of the guard, each of which fails if something has changed since the render.
func (r *renderer) guardChecks(patches []patch.Patch) (checks []string) {
	items := r.itemFacts()
	for _, names := range slices.Sorted(maps.Keys(items)) {
		checks = append(checks, items[names].check(names+" has changed"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.guard.inputs)) {
		var f facts
		switch root, own, _ := strings.Cut(name, "."); root {
		case "var":
			f.describe(name, r.variables.masked.GetAttr(own))
		case "local":
			f.describe(name, r.localValue(own, maskedView))
		default:
			f.add(name, cty.StringVal(r.input.Workspace))
		}
		if f.count() > 0 {
			checks = append(checks, f.check(name+" has changed"))
		}
	}
	if r.guard.facts.count() > 0 {
		checks = append(checks, r.guard.facts.check("the items or keys in a file, a local or a sensitive variable have changed"))
	}
	if check := patch.Guard(r.root().DataDir(), patches); check != "" {
		checks = append(checks, check)
	}
	return checks
}

// sharedLocals writes the locals that rendered blocks refer to, apart from the guard of them all.
func (r *renderer) sharedLocals() (lines []string) {
	for _, b := range r.blocks() {
		if b.facts.count() > 0 {
			lines = append(lines, b.guardName()+" = "+b.facts.check("what the block at "+place(b.syntax.DefRange())+" ranges over has changed"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.hoisted)) {
		lines = append(lines, name+" = "+r.hoisted[name])
	}
	return lines
}

// guardInputs has the guard check the variables and locals that a value came from.
func (s scope) guardInputs(a *analysis) {
	if a.guarded {
		return
	}
	a.guarded = true
	for _, name := range a.inputs() {
		s.guard.inputs[name] = true
	}
}

// followsFromGuard reports whether the engine is bound to get this value, given what the guard checks already.
func (s scope) followsFromGuard(a *analysis, value cty.Value) bool {
	if a.impure || len(a.locals) > 0 && !s.foldable(a) {
		return false
	}
	if !s.usesMarked(a) {
		return true
	}
	masked, diags := s.evaluate(a.expr, maskedView)
	return !diags.HasErrors() && !value.IsMarked() && !value.HasMarkDeep(released) && masked.RawEquals(mask(value))
}
