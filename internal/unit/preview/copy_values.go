package preview

import (
	"fmt"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// unknown is an expression whose value and type no plan can know. Applying it fails.
const unknown = "jsondecode(uuid())"

// speller adds unknown and secret parts to what package literal writes. An expression has exactly the type of its value,
// since a module may compare, index or convert it.
type speller struct {
	secret  bool     // whether the value in hand must stay out of the file
	secrets []string // the items of secretsVariable, quoted
}

func (s *speller) value(v cty.Value) string {
	switch ty := v.Type(); {
	case !v.IsKnown() && v.Range().DefinitelyNotNull() && !ty.HasDynamicTypes():
		return "coalesce(" + unknownOf(ty) + ")" // the engine knows that its result is not null
	case !v.IsKnown():
		return unknownOf(ty)
	case v.IsNull(), !s.secret && value.Writable(v):
		return value.Literal(v, value.OneLine)
	case ty == cty.String:
		return s.text(v.AsString())
	case ty == cty.Number:
		return "tonumber(" + s.text(v.AsBigFloat().Text('f', -1)) + ")"
	case ty == cty.Bool:
		return "tobool(" + s.text(strconv.FormatBool(v.True())) + ")"
	}
	return value.Computed(v, s.value)
}

func (s *speller) text(text string) string {
	if !s.secret {
		return value.Quote(text)
	}
	s.secrets = append(s.secrets, value.Quote(text))
	return fmt.Sprintf("var.%s[%d]", secretsVariable, len(s.secrets)-1)
}

// unknownOf spells an unknown of a type as an element at an unknown index. A conditional would tell too much: the
// engine works out what its two results have in common, such as their length.
func unknownOf(ty cty.Type) string {
	if ty.HasDynamicTypes() {
		return unknown
	}
	return "tolist([" + value.Example(ty) + "])[tonumber(" + unknown + ")]"
}
