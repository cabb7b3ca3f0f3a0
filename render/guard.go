package render

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/render/patch"
)

const (
	renderedName  = "furrow_rendered" // the local that a module refers to, so that the engine fails without a render
	checksName    = "furrow_checks"   // the local that fails for a stale render; it leads to no resource, so a module call can depend on it
	guardName     = "furrow_guard"    // the local that resources depend on: the checks and the anchor
	workspaceName = "terraform.workspace"
)

// guard collects the values that local.furrow_checks compares with those of the render.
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
	case from.unchecked, slices.ContainsFunc(from.answers, func(key string) bool { return isUnchecked(s.input.Probed[key]) }):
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
func (r *renderer) guardChecks(result *Result) (checks []string) {
	checks = r.fileChecks(result.PatchedFiles)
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
	if r.input.Called != nil { // the root module checks all copies
		return checks
	}
	if len(r.module.WrittenCalls()) > 0 {
		checks = append(checks, patch.RenderGuard(r.root().DataDir()))
	}
	if check := patch.Guard(r.root().DataDir(), result.Patches); check != "" {
		checks = append(checks, check)
	}
	return checks
}

// writeEnd ends a rendered file with a local that the guard refers to, so that the engine fails if the file is missing or cut short.
func writeEnd(p *page, file string) {
	p.block("locals { " + endName(file) + " = true }")
}

// writeUnfinishedEnd ends the items file of a render that is not safe to plan with. A variable is unknown to validate,
// which therefore passes.
func writeUnfinishedEnd(p *page) {
	p.block(`variable "furrow_finished" {
type = bool
default = false
}

locals {
` + endName(ItemsFileName) + ` = var.furrow_finished ? true : tobool(
"furrow: incomplete render: it has not seen the state or a module, which tell how to destroy a dropped item. ` +
		`Run this command through furrow, or run furrow expand after init."
)
}`)
}

func endName(file string) string { return "furrow_end_" + digest(file) }

// patchedFiles lists the files of the root module that patches edit.
func (r *renderer) patchedFiles(patches []patch.Patch) (names []string) {
	patched := map[string]bool{}
	for _, p := range patch.ByKey(patches)[""] {
		patched[p.Type+"."+p.Name] = true
	}
	for _, block := range slices.Concat(r.module.Blocks, r.module.Overrides) {
		if block.Type == "resource" && patched[module.BlockAddress(block)] {
			names = append(names, block.DefRange.Filename)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// MarkPatched adds to one of [Result.PatchedFiles] the local that the guard refers to. The engine then fails if the
// original is copied over the file, as Terragrunt does.
func MarkPatched(name string, content []byte) []byte {
	if !strings.HasSuffix(name, ".json") {
		return fmt.Appendf(slices.Clip(content), "\nlocals { %s = true }\n", endName(name))
	}
	before, after, _ := bytes.Cut(content, []byte("{")) // an object may repeat the key of a block
	return fmt.Appendf(nil, `%s{"locals": {%q: true},%s`, before, endName(name), after)
}

// fileChecks writes the checks that every rendered or patched file is whole, and that the templates are those that were
// rendered. A saved plan has its own copy of the rendered files, so the templates do not matter to an apply.
func (r *renderer) fileChecks(patched []string) []string {
	var ends, names, sums []string
	for _, name := range append([]string{guardFileName, ItemsFileName}, patched...) {
		ends = append(ends, "local."+endName(name))
	}
	for _, t := range r.templates {
		ends = append(ends, "local."+endName(t.renderedName()))
		sum := sha256.Sum256([]byte(cty.NormalizeString(strings.ReplaceAll(string(t.Source), "\r", "\n"))))
		names, sums = append(names, t.Name), append(sums, fmt.Sprintf(`"%x"`, sum))
	}
	// The engine cannot read a template that is not UTF-8, and then only checks that it is there.
	return append(ends, patch.Applying+` || alltrue([
for name, sum in `+value.ObjectOf(names, sums, value.Lines)+` :
try(sha256(replace(trimprefix(file("${path.module}/${name}"), "\ufeff"), "/\r\n?/", "\n")) == sum, fileexists("${path.module}/${name}"))
]) && try(`+patch.CountTemplates("path.module")+` <= `+strconv.Itoa(len(names))+`, true) ? true : tobool(
"furrow: stale render: the templates have changed since they were rendered. Run this command through furrow, or run furrow expand first."
)`)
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
		if variable, ok := strings.CutPrefix(name, "var."); !ok || !s.variables.needs[variable].fromCaller {
			s.guard.inputs[name] = true
		}
	}
}

// followsFromGuard reports whether the engine is bound to get this value, given what the guard checks already.
func (s scope) followsFromGuard(a *analysis, value cty.Value) bool {
	if a.impure || a.fromCaller || len(a.locals) > 0 && !s.foldable(a) {
		return false
	}
	if !s.usesMarked(a) {
		return true
	}
	masked, diags := s.evaluate(a.expr, maskedView)
	return !diags.HasErrors() && !value.IsMarked() && !value.HasMarkDeep(released) && masked.RawEquals(mask(value))
}
