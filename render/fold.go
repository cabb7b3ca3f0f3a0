package render

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

// foldKey identifies a rewriting that is the same for all items.
type foldKey struct {
	expr     hclsyntax.Expression
	mode     mode
	literals bool
}

// fold rewrites an expression. What it does not replace stays as the author wrote it.
func (s scope) fold(expr hclsyntax.Expression) string {
	a := s.analyze(expr)
	if a.isConstant() {
		return s.source(expr.Range())
	}
	if len(a.names) > 0 {
		return s.rewrite(expr, a)
	}
	key := foldKey{expr, s.mode, s.needsLiterals()}
	text, done := s.cache.folded[key]
	if !done {
		text = s.rewrite(expr, a)
		s.cache.folded[key] = text
	}
	return text
}

func (s scope) rewrite(expr hclsyntax.Expression, a *analysis) string {
	untyped := s.untyped
	s.untyped = false
	if s.mode != folding || !s.writesOut(a) || isConstructor(expr) {
		return s.splice(expr)
	}
	val, diags := s.evaluate(expr, maskedView)
	switch {
	case diags.HasErrors() && !s.lazy:
		s.report(diags)
		return "null"
	case diags.HasErrors() && s.needsLiterals():
		s.guardInputs(a)
		return `{}["invalid for these variables"]`
	case diags.HasErrors():
		// With literals in it, it would fail in validation too, which evaluates what a plan skips.
		return s.in(symbolic).splice(expr)
	case !value.Writable(val):
		return s.splice(expr)
	}
	write := value.Literal
	if untyped {
		write = value.Untyped
	}
	s.guardInputs(a)
	return write(val, s.layout)
}

// isConstructor reports whether an expression is brackets or braces, whose layout and comments are worth keeping.
func isConstructor(expr hclsyntax.Expression) bool {
	switch expr.(type) {
	case *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr:
		return true
	}
	return false
}

// edit replaces a range of the source.
type edit struct {
	at   hcl.Range
	text string
}

// apply returns the source of a range with edits made to it. They are in order.
func (s scope) apply(at hcl.Range, edits []edit) string {
	source := s.module.File(at.Filename).Source
	var b strings.Builder
	next := at.Start.Byte
	for _, e := range edits {
		b.Write(source[next:e.at.Start.Byte])
		b.WriteString(e.text)
		next = e.at.End.Byte
	}
	b.Write(source[next:at.End.Byte])
	return b.String()
}

// foldEach rewrites each of some subexpressions, which may be nil.
func (s scope) foldEach(edits []edit, exprs ...hclsyntax.Expression) []edit {
	for _, expr := range exprs {
		if expr != nil {
			edits = append(edits, edit{expr.Range(), s.fold(expr)})
		}
	}
	return edits
}

// splice keeps an expression and rewrites its parts.
func (s scope) splice(expr hclsyntax.Expression) string {
	if c, isChain := chainOf(expr); isChain {
		if text, done := s.reference(expr, c); done {
			return text
		}
	}
	var edits []edit
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		edits = s.foldEach(nil, e.Expression)
	case *hclsyntax.UnaryOpExpr:
		edits = s.foldEach(nil, e.Val)
	case *hclsyntax.BinaryOpExpr:
		if e.Op == hclsyntax.OpLogicalAnd || e.Op == hclsyntax.OpLogicalOr {
			s = s.lazily() // newer engines let either side decide alone
		}
		edits = s.foldEach(nil, e.LHS, e.RHS)
	case *hclsyntax.ConditionalExpr:
		if text, done := s.prune(e); done {
			return text
		}
		// Both branches stay even if the condition is known: together they decide the type.
		edits = s.lazily().foldEach(s.foldEach(nil, e.Condition), e.TrueResult, e.FalseResult)
	case *hclsyntax.TupleConsExpr:
		edits = s.foldEach(nil, e.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			edits = s.foldEach(s.objectKey(edits, item.KeyExpr), item.ValueExpr)
		}
	case *hclsyntax.ForExpr:
		if text, done := s.unroll(e); done {
			return text
		}
		edits = s.shadow(e.KeyVar, e.ValVar).lazily().foldEach(s.foldEach(nil, e.CollExpr), e.KeyExpr, e.ValExpr, e.CondExpr)
	case *hclsyntax.FunctionCallExpr:
		return s.spliceCall(e)
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		edits = s.templateEdits(expr)
	default:
		edits = s.splicePostfix(expr)
	}
	return s.apply(expr.Range(), edits)
}

// splicePostfix rewrites the parts of an index, an attribute or a splat.
func (s scope) splicePostfix(expr hclsyntax.Expression) []edit {
	source := func(e hclsyntax.Expression) []edit {
		if followsSplat(e) {
			return s.splicePostfix(e)
		}
		return []edit{{e.Range(), operand(s.fold(e))}}
	}
	switch e := expr.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		return source(e.Source)
	case *hclsyntax.IndexExpr:
		return s.foldEach(source(e.Collection), e.Key)
	case *hclsyntax.SplatExpr:
		return append(source(e.Source), s.lazily().splicePostfix(e.Each)...)
	}
	return nil
}

// followsSplat reports whether an expression is steps after a splat, and so has no value of its own.
func followsSplat(expr hclsyntax.Expression) bool {
	switch e := expr.(type) {
	case *hclsyntax.AnonSymbolExpr:
		return true
	case *hclsyntax.RelativeTraversalExpr:
		return followsSplat(e.Source)
	case *hclsyntax.IndexExpr:
		return followsSplat(e.Collection)
	case *hclsyntax.SplatExpr:
		return followsSplat(e.Source)
	}
	return false
}

// operand makes text safe to put steps after.
func operand(text string) string {
	if text[0] == '-' || '0' <= text[0] && text[0] <= '9' {
		return "(" + text + ")"
	}
	return text
}

func (s scope) objectKey(edits []edit, expr hclsyntax.Expression) []edit {
	key, ok := expr.(*hclsyntax.ObjectConsKeyExpr)
	if !ok || !key.ForceNonLiteral && hcl.ExprAsKeyword(key.Wrapped) != "" || s.analyze(key.Wrapped).isConstant() {
		return edits
	}
	text := s.fold(key.Wrapped)
	if text[0] != '"' && text[0] != '(' {
		text = "(" + text + ")"
	}
	return append(edits, edit{key.Range(), text})
}

func (s scope) spliceCall(e *hclsyntax.FunctionCallExpr) string {
	var edits []edit
	switch strings.TrimPrefix(e.Name, "core::") {
	case "try":
		return s.spliceTry(e)
	case "can":
		edits = s.lazily().foldEach(nil, e.Args...)
	case "sensitive": // the author says that the argument is a secret
		edits = s.in(symbolic).foldEach(nil, e.Args...)
	case "templatestring": // Terraform takes nothing but a reference for the template
		first := min(1, len(e.Args))
		edits = s.foldEach(s.in(symbolic).foldEach(nil, e.Args[:first]...), e.Args[first:]...)
	default:
		edits = s.foldEach(nil, e.Args...)
	}
	return s.apply(e.Range(), edits)
}

// spliceTry leaves out the arguments that are known to fail, and all others if the first of the rest is known.
func (s scope) spliceTry(e *hclsyntax.FunctionCallExpr) string {
	var kept []string
	for i, arg := range e.Args {
		if a := s.analyze(arg); s.mode == folding && s.writesOut(a) && !e.ExpandFinal {
			val, diags := s.evaluate(arg, maskedView)
			if s.guardInputs(a); diags.HasErrors() && (len(kept) > 0 || i < len(e.Args)-1) {
				continue
			}
			if len(kept) == 0 && !diags.HasErrors() && value.Writable(val) {
				return value.Literal(val, s.layout)
			}
		}
		kept = append(kept, endHeredoc(s.lazily().fold(arg)))
	}
	if e.ExpandFinal {
		kept[len(kept)-1] += " ..."
	}
	return e.Name + "(" + strings.Join(kept, ", ") + ")"
}

// endHeredoc ends the line of a heredoc's closing marker, if text may end with one.
func endHeredoc(text string) string {
	if lastLine := strings.LastIndexByte(text, '\n'); lastLine >= 0 && hclsyntax.ValidIdentifier(strings.TrimSpace(text[lastLine:])) {
		return text + "\n"
	}
	return text
}

// enclose makes an expression that was cut from within brackets safe to stand anywhere.
func enclose(text string) string {
	if strings.Contains(text, "\n") {
		return "(" + endHeredoc(text) + ")"
	}
	return text
}
