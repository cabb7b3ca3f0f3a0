package render

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

// quoting is the string or heredoc that interpolations stand in.
type quoting struct {
	marker string // of a heredoc
	// strips is set if there may be a ~, whose effect depends on the text next to it.
	strips bool
}

// templateEdits rewrites the interpolations and directives of a string or a heredoc.
func (s scope) templateEdits(expr hclsyntax.Expression) []edit {
	s.layout = value.OneLine
	if wrap, ok := expr.(*hclsyntax.TemplateWrapExpr); ok {
		return s.foldEach(nil, wrap.Wrapped)
	}
	source := s.source(expr.Range())
	q := quoting{strips: strings.Contains(source, "~")}
	if strings.HasPrefix(source, "<<") {
		q.marker, _, _ = strings.Cut(source, "\n")
	}
	return s.templateParts(nil, expr, q)
}

// templateParts takes a whole template, or the body of a directive.
func (s scope) templateParts(edits []edit, template hclsyntax.Expression, q quoting) []edit {
	for _, part := range template.(*hclsyntax.TemplateExpr).Parts {
		switch e := part.(type) {
		case *hclsyntax.LiteralValueExpr:
		case *hclsyntax.TemplateJoinExpr:
			loop := e.Tuple.(*hclsyntax.ForExpr)
			edits = s.shadow(loop.KeyVar, loop.ValVar).lazily().templateParts(s.foldEach(edits, loop.CollExpr), loop.ValExpr, q)
		case *hclsyntax.ConditionalExpr:
			if !bytes.HasPrefix(s.module.Text(e.Range()), []byte("%{")) {
				edits = append(edits, s.interpolation(e, q))
				break
			}
			edits = s.lazily().templateParts(s.foldEach(edits, e.Condition), e.TrueResult, q)
			edits = s.lazily().templateParts(edits, e.FalseResult, q)
		default:
			edits = append(edits, s.interpolation(e, q))
		}
	}
	return edits
}

// interpolation rewrites the expression in ${ }. If that gives plain text, the text takes the place of it all.
func (s scope) interpolation(expr hclsyntax.Expression, q quoting) edit {
	at, text := expr.Range(), s.fold(expr)
	source := s.module.File(at.Filename).Source
	inner, plain := q.plain(text)
	if !plain || !bytes.HasSuffix(source[:at.Start.Byte], []byte("${")) || source[at.End.Byte] != '}' {
		return edit{at, text}
	}
	// A $ or % that ends the text before would join what follows the replacement.
	if before := source[at.Start.Byte-len("${")-1]; before == '$' || before == '%' {
		return edit{at, text}
	}
	whole := hcl.Range{Start: hcl.Pos{Byte: at.Start.Byte - len("${")}, End: hcl.Pos{Byte: at.End.Byte + len("}")}}
	return edit{whole, inner}
}

// plain returns the text of a literal string or whole number, if it means the same when it stands in the template.
func (q quoting) plain(expr string) (string, bool) {
	text, quoted := strings.CutPrefix(expr, `"`)
	if quoted {
		text, quoted = strings.CutSuffix(text, `"`)
	}
	isNumber := strings.Trim(expr, "0123456789") == "" && (expr[0] != '0' || len(expr) == 1)
	// Empty text is out, as a template of one interpolation alone does not make a string of it.
	if q.strips || text == "" || !quoted && !isNumber || strings.ContainsAny(text, "$%{\\\"\n") {
		return "", false
	}
	if q.marker != "" && (strings.TrimSpace(text) != text || text[0] >= utf8.RuneSelf || strings.Contains(q.marker, text)) {
		return "", false // it could change the indentation, combine with a space of it, or end the heredoc
	}
	return text, true
}
