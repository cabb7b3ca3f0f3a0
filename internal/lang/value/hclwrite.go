package value

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Source writes a known value as an HCL expression that evaluates to it. A secret part is
// wrapped in sensitive(), so that it is read back as one. The layout is hclwrite's, before formatting.
func Source(v cty.Value) ([]byte, error) { return appendLiteral(nil, v) }

// SetAttribute writes name = Literal(v) into body, for the caller to format. The error names the attribute.
func SetAttribute(body *hclwrite.Body, name string, v cty.Value) error {
	text, err := Source(v)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	body.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: text}})
	return nil
}

func appendLiteral(text []byte, v cty.Value) ([]byte, error) {
	secret := isSecretItself(v)
	v, _ = v.Unmark()
	switch {
	case v.IsNull():
	case secret:
		text, err := appendLiteral(append(text, "sensitive("...), Plain(v))
		return append(text, ')'), err
	case IsMap(v):
		return appendMap(text, v)
	case isList(v):
		return appendList(text, v)
	case v.Type() == cty.Number && v.AsBigFloat().IsInf():
		return nil, errors.New("an infinite number cannot be written")
	}
	return append(text, hclwrite.TokensForValue(v).Bytes()...), nil
}

func appendMap(text []byte, v cty.Value) (_ []byte, err error) {
	if text = append(text, '{'); v.LengthInt() > 0 {
		text = append(text, '\n')
	}
	for key, element := range v.Elements() {
		// A bare "for" would start a for expression.
		if name := key.AsString(); IsName(name) && name != "for" {
			text = append(text, name...)
		} else {
			text = append(text, hclwrite.TokensForValue(key).Bytes()...)
		}
		if text, err = appendLiteral(append(text, " = "...), element); err != nil {
			return nil, err
		}
		text = append(text, '\n')
	}
	return append(text, '}'), nil
}

func appendList(text []byte, v cty.Value) (_ []byte, err error) {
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
}

// IsName reports whether text can stand unquoted as the name of an attribute. HCL's own test overlooks a leading byte
// order mark.
func IsName(text string) bool {
	return hclsyntax.ValidIdentifier(text) && !strings.HasPrefix(text, "\ufeff")
}
