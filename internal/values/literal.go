package values

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Literal writes a known value as an HCL expression that evaluates to it. A secret part is
// wrapped in sensitive(), so that it is read back as one. The layout is hclwrite's, before formatting.
func Literal(v cty.Value) ([]byte, error) { return appendLiteral(nil, v) }

func appendLiteral(text []byte, v cty.Value) (_ []byte, err error) {
	v, own := v.Unmark()
	switch {
	case len(own) > 0 && !v.IsNull() && IsSecret(cty.True.WithMarks(own)):
		plain, _ := v.UnmarkDeep()
		text, err = appendLiteral(append(text, "sensitive("...), plain)
		return append(text, ')'), err
	case IsMap(v):
		if text = append(text, '{'); v.LengthInt() > 0 {
			text = append(text, '\n')
		}
		for key, element := range v.Elements() {
			// A bare "for" would start a for expression.
			if name := key.AsString(); IsName(name) && name != "for" {
				text = append(text, name...)
			} else {
				text = appendString(text, name)
			}
			if text, err = appendLiteral(append(text, " = "...), element); err != nil {
				return nil, err
			}
			text = append(text, '\n')
		}
		return append(text, '}'), nil
	case isList(v):
		text = append(text, '[')
		for i, item := range v.AsValueSlice() {
			if i > 0 {
				text = append(text, ", "...)
			}
			if text, err = appendLiteral(text, item); err != nil {
				return nil, err
			}
		}
		return append(text, ']'), nil
	case v.IsNull():
	case v.Type() == cty.String:
		return appendString(text, v.AsString()), nil
	case v.Type() == cty.Number && v.AsBigFloat().IsInf():
		return nil, errors.New("an infinite number cannot be written")
	}
	return append(text, hclwrite.TokensForValue(v).Bytes()...), nil
}

func appendString(text []byte, s string) []byte {
	return append(text, hclwrite.TokensForValue(cty.StringVal(s)).Bytes()...)
}

// IsName reports whether text can stand unquoted as the name of an attribute. HCL's own test overlooks a leading byte
// order mark.
func IsName(text string) bool {
	return hclsyntax.ValidIdentifier(text) && !strings.HasPrefix(text, "\ufeff")
}
