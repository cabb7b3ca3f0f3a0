package config

import (
	"bytes"
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
)

// A Sketch is the contents of a generate block that are known except for some interpolations.
type Sketch struct {
	// Texts has one item more than Holes: the text before, between and after them.
	Texts []string
	Holes []Hole
}

// A Hole is an interpolation that waits for outputs.
type Hole struct {
	Value cty.Value // unknown, and marked with what it awaits
	// Expression says that the text will be a whole expression: a number, a bool or the result of jsonencode.
	Expression bool
}

// withSketch marks the unknown contents of a generate block with their *Sketch, if they have one.
func (e *expression) withSketch(v cty.Value, ctx *hcl.EvalContext, source []byte) cty.Value {
	if e.name != "contents" || e.schema == nil || v.IsKnown() {
		return v
	}
	plain, marks := v.Unmark()
	maps.DeleteFunc(marks, func(mark any, _ struct{}) bool { _, inherited := mark.(*Sketch); return inherited })
	v = plain.WithMarks(marks)
	template, ok := e.syntax.(*hclsyntax.TemplateExpr)
	if !ok {
		return v
	}
	sketch := &Sketch{Texts: []string{""}}
	for _, part := range template.Parts {
		piece, _ := guarded(part, ctx) // the whole has been evaluated without an error
		text, err := convert.Convert(value.Plain(piece), cty.String)
		switch call, isCall := part.(*hclsyntax.FunctionCallExpr); {
		case err != nil || text.IsNull():
			return v
		case text.IsKnown():
			sketch.Texts[len(sketch.Holes)] += text.AsString()
		case bytes.HasPrefix(part.Range().SliceBytes(source), []byte("%{")): // a directive chooses or repeats text
			return v
		case (!isCall || call.Name != "jsonencode") && writesQuotes(part):
			return v
		default:
			whole := isCall && call.Name == "jsonencode" || piece.Type() == cty.Number || piece.Type() == cty.Bool
			piece = value.PlaceAwaited(value.UnknownFrom(piece), func() []value.Awaited { return value.AwaitedBy(v) })
			sketch.Texts, sketch.Holes = append(sketch.Texts, ""), append(sketch.Holes, Hole{piece, whole})
		}
	}
	return v.Mark(sketch)
}

// writesQuotes reports whether an interpolation may end the string that it lies in, as join("\", \"", list) does.
func writesQuotes(part hclsyntax.Expression) (found bool) {
	_ = hclsyntax.VisitAll(part, func(node hclsyntax.Node) hcl.Diagnostics {
		if literal, ok := node.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
			found = found || strings.Contains(literal.Val.AsString(), `"`)
		}
		return nil
	})
	return found
}

// contents decodes that attribute of a generate block. Where unknowns are allowed, it returns the sketch of unknown ones.
func (d *decoder) contents(b *block) (string, *Sketch) {
	if d.pass != nil && d.pass.partial && !d.strict {
		for mark := range b.get("contents").Marks() {
			if sketch, ok := mark.(*Sketch); ok && !b.get("contents").IsKnown() {
				d.unknowns = append(d.unknowns, UnknownSketch)
				return "", sketch
			}
		}
	}
	return d.text(b, "contents"), nil
}

// UnknownSketch is the item of [Config.Unknown] for generate blocks that have a Sketch in place of their Contents.
const UnknownSketch = "generate.contents"
