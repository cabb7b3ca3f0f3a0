package syntax

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxExponent bounds the power of two of a number in a file, at about 10 to the 100,000. HCL writes a number with all
// its digits, which for 1e600000000 takes hours.
const maxExponent = 332_200

// longExponent matches wherever a number could be past the limit.
var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{6}`)

func checkNumbers(src []byte, parsed hclsyntax.Node) hcl.Diagnostics {
	if !longExponent.Match(src) {
		return nil
	}
	return hclsyntax.VisitAll(parsed, func(node hclsyntax.Node) hcl.Diagnostics {
		literal, ok := node.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.Val.Type() != cty.Number || !literal.Val.IsKnown() {
			return nil
		}
		if exponent := literal.Val.AsBigFloat().MantExp(nil); max(exponent, -exponent) <= maxExponent {
			return nil
		}
		return Errorf(literal.SrcRange, "Number too long", "Written out, it has more than 100,000 digits. If it is text, such as a hash, put it in quotes.")
	})
}
