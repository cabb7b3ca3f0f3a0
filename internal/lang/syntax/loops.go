package syntax

import (
	"bytes"
	"reflect"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// MaxRounds is how often the bodies of loops may be evaluated for one [Rounds]. Three nested loops over a thousand items
// would otherwise run for hours.
const MaxRounds = 2_000_000

// Rounds counts the rounds of the loops that [MeterLoops] has prepared. Past the limit those give an unknown value at once,
// so the owner of the count must ask [Rounds.Exceeded] before it uses a result.
type Rounds int

// Exceeded reports whether loops were cut short.
func (r *Rounds) Exceeded() bool { return *r > MaxRounds }

// roundsVariable holds the count in an evaluation's context. No expression can spell the name.
const roundsVariable = "#rounds"

var roundsType = cty.Capsule("rounds", reflect.TypeFor[Rounds]())

// Context returns a child of parent, below which loops add to r.
func (r *Rounds) Context(parent *hcl.EvalContext) *hcl.EvalContext {
	ctx := parent.NewChild()
	ctx.Variables = map[string]cty.Value{roundsVariable: cty.CapsuleVal(roundsType, r)}
	return ctx
}

// A meteredCollection is the collection of a for expression. Evaluating it counts the rounds that are to come.
type meteredCollection struct{ *hclsyntax.ParenthesesExpr }

func (m meteredCollection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	rounds := new(Rounds)
	for outer := ctx; outer != nil; outer = outer.Parent() {
		if counter, ok := outer.Variables[roundsVariable]; ok {
			rounds = counter.EncapsulatedValue().(*Rounds)
		}
	}
	if rounds.Exceeded() {
		return cty.DynamicVal, nil
	}
	v, diags := m.Expression.Value(ctx)
	if bare, _ := v.Unmark(); bare.IsKnown() && !bare.IsNull() && bare.CanIterateElements() {
		if *rounds += Rounds(bare.LengthInt()); rounds.Exceeded() {
			return cty.DynamicVal, diags
		}
	}
	return v, diags
}

// MeterLoops makes the for expressions and directives below a node count their rounds. The node has just been parsed from src.
func MeterLoops(node hclsyntax.Node, src []byte) {
	if !mayLoop(src) {
		return
	}
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		if loop, ok := node.(*hclsyntax.ForExpr); ok {
			loop.CollExpr = meteredCollection{&hclsyntax.ParenthesesExpr{Expression: loop.CollExpr, SrcRange: loop.CollExpr.Range()}}
		}
		return nil
	})
}

// mayLoop reports whether text has a word that ends in "for", which "terraform" does not.
func mayLoop(text []byte) bool {
	for {
		_, after, found := bytes.Cut(text, []byte("for"))
		if !found || len(after) > 0 && identifierLength(after[:1]) == 0 {
			return found
		}
		text = after
	}
}

// MeteredJSON returns an expression in JSON syntax as a native one whose loops count their rounds, or nil if it has no loop.
// HCL parses the templates in JSON strings anew in each evaluation, so those cannot be prepared in place.
func MeteredJSON(expr hcl.Expression, src []byte) hclsyntax.Expression {
	if !mayLoop(src) {
		return nil
	}
	if _, diags := expr.Value(nil); diags.HasErrors() {
		return &hclsyntax.ExprSyntaxError{Placeholder: cty.DynamicVal, ParseDiags: diags, SrcRange: expr.Range()}
	}
	return nativeOf(expr)
}

func nativeOf(expr hcl.Expression) hclsyntax.Expression {
	at := expr.Range()
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: nativeOf(pair.Key), ValueExpr: nativeOf(pair.Value)})
		}
		return object
	}
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, nativeOf(item))
		}
		return tuple
	}
	v, _ := expr.Value(nil) // without a context, a string is its text
	if v.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: v, SrcRange: at}
	}
	afterQuote := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	template, diags := ParseTemplate(at.Filename, []byte(v.AsString()), afterQuote)
	if diags.HasErrors() {
		return &hclsyntax.ExprSyntaxError{Placeholder: cty.DynamicVal, ParseDiags: diags, SrcRange: at}
	}
	return template
}
