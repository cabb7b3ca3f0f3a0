package config

import (
	"bytes"
	"reflect"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// maxRounds is how often the bodies of one attribute's for expressions may be evaluated in all. Three nested loops over
// a thousand items would otherwise run for hours.
const maxRounds = 2_000_000

// roundsVariable holds the count of rounds in an evaluation's context. No expression can spell the name.
const roundsVariable = "#rounds"

var roundsType = cty.Capsule("rounds", reflect.TypeFor[int]())

// A meteredCollection is the collection of a for expression. Evaluating it counts the rounds that are to come.
type meteredCollection struct{ *hclsyntax.ParenthesesExpr }

func (m meteredCollection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	rounds := new(int)
	for outer := ctx; outer != nil; outer = outer.Parent() {
		if counter, ok := outer.Variables[roundsVariable]; ok {
			rounds = counter.EncapsulatedValue().(*int)
		}
	}
	if *rounds > maxRounds {
		return cty.DynamicVal, nil // the loop that went over the limit has ended the evaluation
	}
	v, diags := m.Expression.Value(ctx)
	if bare, _ := v.Unmark(); bare.IsKnown() && !bare.IsNull() && bare.CanIterateElements() {
		if *rounds += bare.LengthInt(); *rounds > maxRounds {
			return cty.DynamicVal, diags
		}
	}
	return v, diags
}

// meterLoops makes the for expressions of a file that has just been parsed count their rounds.
func meterLoops(parsed *hcl.File) {
	body, native := parsed.Body.(*hclsyntax.Body)
	if !native || !bytes.Contains(parsed.Bytes, []byte(" in ")) {
		return
	}
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if loop, ok := node.(*hclsyntax.ForExpr); ok {
			loop.CollExpr = meteredCollection{&hclsyntax.ParenthesesExpr{Expression: loop.CollExpr, SrcRange: loop.CollExpr.Range()}}
		}
		return nil
	})
}

// checkSize refuses an evaluation that took too many rounds, or gave too large a value.
func (e *expression) checkSize(v cty.Value, rounds int) error {
	if rounds > maxRounds {
		return errorAt(e.at(), "Expression too large", "Its for expressions take more than %d rounds in all. Look items up in a map, in place of nested loops.", maxRounds)
	}
	if len(e.references) == 0 && !e.loops {
		return nil // it is no larger than its text, and what functions allow
	}
	if err := value.Measure(v).Check(); err != nil {
		return syntax.Err(syntax.Errorf(e.at(), "Value too large", "It has %s. Look for values that repeat each other.", err))
	}
	return nil
}
