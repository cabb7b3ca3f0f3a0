package scratch

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/render/literal"
)

// unknown is an expression whose value and type no plan can know. Applying it fails.
const unknown = "jsondecode(uuid())"

// speller writes values as expressions that have exactly their types, since a module may compare, index or convert them.
type speller struct {
	secret  bool     // whether the value in hand must stay out of the file
	secrets []string // what the expressions read from secretsVariable
}

func (s *speller) value(v cty.Value) string {
	ty := v.Type()
	switch {
	case !v.IsKnown():
		return unknownOf(ty)
	case v.IsNull() && ty.HasDynamicTypes():
		return "null"
	case v.IsNull():
		return "(true ? null : " + literal.Example(ty) + ")"
	case ty == cty.String:
		return s.text(v.AsString())
	case ty == cty.Number:
		return "tonumber(" + s.text(v.AsBigFloat().Text('f', -1)) + ")"
	case ty == cty.Bool:
		return "tobool(" + s.text(fmt.Sprint(v.True())) + ")"
	}
	keyed := ty.IsMapType() || ty.IsObjectType()
	var items []string
	for key, item := range v.Elements() {
		if keyed {
			items = append(items, "("+s.text(key.AsString())+") = "+s.value(item))
		} else {
			items = append(items, s.value(item))
		}
	}
	if len(items) == 0 && ty.IsCollectionType() && !ty.HasDynamicTypes() {
		return "(true ? " + enclose(keyed, nil) + " : " + literal.Example(ty) + ")"
	}
	return collect(ty, enclose(keyed, items))
}

func (s *speller) text(text string) string {
	if !s.secret {
		return quote(text)
	}
	s.secrets = append(s.secrets, text)
	return fmt.Sprintf("var.%s[%d]", secretsVariable, len(s.secrets)-1)
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// unknownOf spells an unknown of a type as an element at an unknown index. A conditional would tell too much: the
// engine works out what its two results have in common, such as their length.
func unknownOf(ty cty.Type) string {
	if ty.HasDynamicTypes() {
		return unknown
	}
	return "tolist([" + literal.Example(ty) + "])[tonumber(" + unknown + ")]"
}

func enclose(keyed bool, items []string) string {
	if keyed {
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// collect turns a tuple or object into the kind of collection that ty is.
func collect(ty cty.Type, literal string) string {
	switch {
	case ty.IsListType():
		return "tolist(" + literal + ")"
	case ty.IsSetType():
		return "toset(" + literal + ")"
	case ty.IsMapType():
		return "tomap(" + literal + ")"
	}
	return literal
}
