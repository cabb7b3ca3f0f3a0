package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

// writer writes one instance.
type writer struct {
	page
	instance *instance
	// earlierWaits is the number of the block's waits before this instance.
	earlierWaits int
	// omitted is set if an argument has to wait that the block is not valid without.
	omitted bool
	called  moduleSource // empty unless the block is a module call
	// unordered is what a module call has to wait for, and cannot have in its depends_on. If there is any, the call is
	// written again, with each argument referring to the local after.
	unordered []string
	after     string
}

func (r *renderer) write(b *block, inst *instance) {
	w := &writer{instance: inst, earlierWaits: len(b.waits)}
	s := r.scope(b, inst.names)
	inst.history = s.history(inst)
	switch b.syntax.Type {
	case "variable", "terraform": // nothing folds in these: a validation must go on referring to its variable
		w.line(s.apply(b.syntax.Range(), s.validationEdits()), b.syntax.Range())
	default:
		w.topLevel(s)
	}
	if w.omitted {
		b.waits[len(b.waits)-1].omits = true
		return
	}
	inst.text, inst.origins, inst.called = r.cache.formatter.format(w.text), w.origins, w.called
	item := inst.names.item()
	for i := range inst.origins {
		inst.origins[i].Item = item
	}
}

// validationEdits rewrites the group references in a variable's validation blocks.
func (s scope) validationEdits() (edits []edit) {
	for _, inner := range s.block.syntax.Body.Blocks {
		for _, e := range s.block.template.outline(inner.Body, inner.Range()) {
			if inner.Type == "validation" && e.attr != nil && s.mentionsGroup(e.attr.Expr) {
				edits = s.lazily().in(symbolic).foldEach(edits, e.attr.Expr)
			}
		}
	}
	return edits
}

func header(syntax *hclsyntax.Block, labels []string) string {
	text := syntax.Type
	for _, label := range labels {
		text += " " + value.Quote(label)
	}
	return text
}

// body writes what is in a block. The kind is the block's type if the engine defines its arguments, and else empty.
func (w *writer) body(s scope, syntax *hclsyntax.Block, kind string) {
	entries := s.block.template.outline(syntax.Body, syntax.Range())
	owesDependsOn := syntax == s.block.syntax && takesDependsOn(kind)
	written := false
	for i, e := range entries {
		w.gap = w.gap || e.spaced
		switch {
		case e.comment != "" && e.trailing && written:
			w.trail(e.comment)
		case e.comment != "":
			w.line(e.comment, hcl.Range{})
			written = false
		case e.block != nil && isExpand(e.block):
			written = w.entry(e, "")
		case e.block != nil:
			w.nested(s, e.block, kind)
			written = true
		case owesDependsOn && e.attr.Name == "depends_on":
			// What it has to list is only known when all else is written.
			written = w.entry(e, "")
			if !slices.ContainsFunc(entries[i+1:], func(later entry) bool { return later.comment == "" }) {
				written, owesDependsOn = w.dependsOn(s), false
			}
		default:
			written = w.entry(e, w.ordered(kind, e.attr.Name, w.argument(s, syntax, kind, e.attr)))
		}
	}
	w.replaceIfRekeyed(s, syntax, kind)
	if owesDependsOn {
		w.gap = true
		w.dependsOn(s)
	}
}

// entry writes an argument, unless its value is empty, after those of its comments that were folded away.
func (w *writer) entry(e entry, value string) (written bool) {
	for _, comment := range e.inner {
		if !strings.Contains(value, comment) {
			w.line(comment, hcl.Range{})
		}
	}
	if value != "" {
		w.line(e.attr.Name+" = "+value, e.at)
	}
	return value != ""
}

func (w *writer) nested(s scope, syntax *hclsyntax.Block, outer string) {
	kind := ""
	switch t := syntax.Type; {
	case t == "dynamic", outer == "check" && t == "data", outer != "" && (t == "lifecycle" || t == "provisioner"):
		kind = t
	case outer != "" && (t == "precondition" || t == "postcondition" || t == "assert"):
		kind = "assert"
	}
	s.lazy = s.lazy || s.block.maySkipBody()
	w.open(header(syntax, syntax.Labels), syntax.DefRange())
	if kind == "dynamic" {
		w.dynamic(s, syntax)
	} else {
		w.body(s, syntax, kind)
	}
	w.close()
}

// dynamic writes a dynamic block. Its iterator is not in scope in for_each.
func (w *writer) dynamic(s scope, syntax *hclsyntax.Block) {
	iterator := strings.Join(syntax.Labels, "")
	if expr := argument(syntax, "iterator"); expr != nil {
		iterator = hcl.ExprAsKeyword(expr)
	}
	inner := s.shadow(iterator)
	inner.names.strict = !s.lazy
	w.body(inner.lazily(), syntax, "dynamic")
}

func isKeyword(expr hcl.Expression, keyword string) bool {
	if expr == nil {
		return false
	}
	quoted, _ := expr.Value(nil)
	return hcl.ExprAsKeyword(expr) == keyword || isText(quoted) && quoted.AsString() == keyword
}

// argument returns the value to write for an argument. It is empty if the argument is to be left out.
func (w *writer) argument(s scope, syntax *hclsyntax.Block, kind string, attr *hclsyntax.Attribute) string {
	if text, isMeta := w.metaArgument(s, kind, attr); isMeta {
		return text
	}
	repeats := attr.Name == "for_each" || attr.Name == "count"
	switch {
	case kind == "dynamic" && attr.Name == "iterator", kind == "provisioner" && (attr.Name == "when" || attr.Name == "on_failure"):
		return s.source(attr.Expr.Range())
	case kind == "dynamic" && repeats:
		s.names, s.lazy = s.names.outer, !s.names.strict
	case kind == "assert" && attr.Name == "condition":
		return s.foldCondition(attr.Expr)
	case kind == "assert":
		s.lazy = true // a message may well use what only a failed condition makes valid
	case syntax == s.block.syntax && !repeats:
		s.lazy = s.block.maySkipBody()
	}
	if !s.checkItemReferences(s.analyze(attr.Expr)) {
		return ""
	}
	s.untyped = !repeats && s.block.hasSchema()
	return s.foldArgument(attr.Expr)
}

// foldArgument folds the whole of an argument. Like the engine's fmt, it unwraps a string that is one interpolation.
func (s scope) foldArgument(expr hclsyntax.Expression) string {
	wrap, ok := expr.(*hclsyntax.TemplateWrapExpr)
	if !ok {
		return s.fold(expr)
	}
	text := s.foldArgument(wrap.Wrapped)
	if at := wrap.Wrapped.Range(); at.Start.Line != at.End.Line {
		return enclose(text)
	}
	return text
}

// foldCondition folds the condition of a check. The engine refuses one that refers to nothing.
func (s scope) foldCondition(expr hclsyntax.Expression) string {
	text := s.foldArgument(expr)
	folded, diags := hclsyntax.ParseExpression([]byte(text+"\n"), "", hcl.InitialPos)
	if diags.HasErrors() || len(folded.Variables()) > 0 || len(expr.Variables()) == 0 {
		return text
	}
	if text != "true" && text != "false" {
		text = "(" + endHeredoc(text) + ")"
	}
	if s.needsLiterals() {
		return `path.module != "" && ` + text
	}
	return "local." + renderedName + " && " + text
}
