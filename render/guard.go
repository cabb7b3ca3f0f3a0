package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"furrow/internal/marks"
	"furrow/internal/patch"
	"furrow/internal/render/literal"
	"furrow/internal/render/probing"
	"furrow/internal/tfmodule"
)

const (
	renderedName  = "furrow_rendered"
	guardName     = "furrow_guard"
	workspaceName = "terraform.workspace"
)

// facts are values that a render relied on, by the expressions with which the engine can compute them again.
// None is a secret. A nil *facts takes no notes.
type facts struct {
	values map[string]cty.Value
}

func (f *facts) count() int { return len(f.values) }

func (f *facts) add(expr string, value cty.Value) {
	if f == nil || !literal.Writable(value) {
		return
	}
	if f.values == nil {
		f.values = map[string]cty.Value{}
	}
	f.values[expr] = value
}

// describe notes the parts of a value that are neither secret nor unknown, and the shape around them.
func (f *facts) describe(expr string, value cty.Value) {
	ty := value.Type()
	switch {
	case value.IsMarked() || !value.IsKnown():
	case literal.Writable(value):
		f.add(expr, value)
	case isSequence(ty) || isMapping(ty):
		f.describeElements(expr, value)
	}
}

func (f *facts) describeElements(expr string, value cty.Value) {
	ty := value.Type()
	if ty.IsSetType() {
		if items, ok := byName(value); ok {
			f.describeElements(byNameText(expr), items)
			return
		}
		expr = "tolist(" + expr + ")"
	}
	var keys []cty.Value
	for it := value.ElementIterator(); it.Next(); {
		key, element := it.Element()
		if ty.IsSetType() {
			key = cty.NumberIntVal(int64(len(keys)))
		}
		keys = append(keys, key)
		f.describe(expr+stepTo(ty, key), element)
	}
	if isMapping(ty) {
		f.add("keys("+expr+")", cty.TupleVal(keys))
	} else {
		f.add("length("+expr+")", cty.NumberIntVal(int64(len(keys))))
	}
}

// note has a guard check what an expression gave. If the value is written out in full, then even the parts of it
// that folding would leave as references are no secret.
func (s scope) note(expr hclsyntax.Expression, from *provenance, value cty.Value, inFull bool) {
	if inFull && !isSecret(value) {
		value = marks.Plain(value)
	}
	switch f := s.factsFor(from); {
	case f == nil || value.IsMarked():
	case literal.Writable(value):
		f.add(s.text(expr), value)
	default:
		f.describe(s.short(s.text(expr)), value)
	}
}

// factsFor picks the guard that is to check a value.
func (s scope) factsFor(from *provenance) *facts {
	switch {
	case slices.ContainsFunc(from.answers, func(key string) bool { return probing.IsUnchecked(s.Probed[key]) }):
		return nil
	case from.foreign:
		return &s.block.facts
	}
	return &s.facts
}

func (b *block) guardName() string {
	return guardName + "_" + digest(fmt.Sprintln(b.template.Name, slices.Index(b.template.blocks, b)))
}

// check writes an expression that fails, with a message, unless the engine finds the facts to hold or cannot tell yet.
func (f *facts) check(changed string) string {
	exprs := slices.Sorted(maps.Keys(f.values))
	values := make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = f.values[expr]
	}
	encoded, _ := stdlib.JSONEncode(cty.TupleVal(values)) // what is Writable has a JSON form
	list := literal.List(exprs)
	if len(exprs) == 1 {
		list = "[" + exprs[0] + "]"
	}
	message := "furrow: stale render: " + changed + " since the templates were rendered. " +
		"Run this command through furrow, or run furrow expand with the same variables first."
	return fmt.Sprintf("try(sha256(jsonencode(%s)) == \"%x\", false) ? true : tobool(\n%s\n)",
		list, sha256.Sum256([]byte(encoded.AsString())), literal.String(message))
}

func (r *renderer) guardAllVariables() {
	for name := range r.Module.Variables {
		r.guarded["var."+name] = true
	}
}

func (r *renderer) guardChecks(patches []patch.Patch) (checks []string) {
	items := r.itemFacts()
	for _, names := range slices.Sorted(maps.Keys(items)) {
		checks = append(checks, items[names].check(names+" has changed"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.guarded)) {
		var f facts
		switch root, own, _ := strings.Cut(name, "."); root {
		case "var":
			f.describe(name, r.variables.masked.GetAttr(own))
		case "local":
			f.describe(name, r.localValue(own, maskedView))
		default:
			f.add(name, cty.StringVal(r.Workspace))
		}
		if f.count() > 0 {
			checks = append(checks, f.check(name+" has changed"))
		}
	}
	if r.facts.count() > 0 {
		checks = append(checks, r.facts.check("the items or keys in a file, a local or a sensitive variable have changed"))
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

func (r *renderer) bookkeeping(result *Result) File {
	var p page
	p.line(tfmodule.RenderedPrefix+" for all templates of this module. Do not edit.", hcl.Range{})
	locals := append([]string{renderedName + " = true", guardName + " = " + literal.List(r.guardChecks(result.Patches))}, r.sharedLocals()...)
	p.block("locals {\n" + strings.Join(locals, "\n\n") + "\n}")
	if groups := r.protectable(); len(groups) > 0 {
		r.protect(&p, groups, len(result.Deferred) > 0)
	}
	if len(result.Deferred) > 0 {
		r.writeStubs(&p, result)
	}
	return File{Name: guardFile, Content: p.text, Origins: p.origins}
}
