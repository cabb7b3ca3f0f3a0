package value

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// maxPlainExponent is the binary exponent up to which a number is written in full rather than with an exponent.
const maxPlainExponent = 1024

// Layout says how an expression is spaced.
type Layout int

// The layouts.
const (
	Lines   Layout = iota // each attribute of an object on a line of its own
	OneLine               // { a = [1, 2] }
	packed                // {a=[1,2]}
)

// Writable reports whether v has a literal: it is known, unmarked, and holds no infinity or invalid UTF-8.
func Writable(v cty.Value) bool {
	switch ty := v.Type(); {
	case v.IsMarked() || !v.IsKnown() || ty.IsCapsuleType():
		return false
	case v.IsNull() || ty == cty.Bool:
		return true
	case ty == cty.String:
		return utf8.ValidString(v.AsString())
	case ty == cty.Number:
		return !v.AsBigFloat().IsInf()
	}
	for it := v.ElementIterator(); it.Next(); {
		if key, element := it.Element(); !Writable(element) || key.Type() == cty.String && !Writable(key) {
			return false
		}
	}
	return true
}

// Literal writes a Writable value. Where brackets alone would give another type, it adds a conversion.
func Literal(v cty.Value, layout Layout) string {
	switch ty := v.Type(); {
	case v.IsNull():
		return null(ty)
	case ty == cty.String:
		return Quote(v.AsString())
	case ty == cty.Number:
		return NumberLiteral(v)
	case ty == cty.Bool && v.True():
		return "true"
	case ty == cty.Bool:
		return "false"
	}
	return CollectionOf(v, layout, func(_, element cty.Value) string { return Literal(element, layout) })
}

// Untyped is Literal for a place whose schema converts what it is given. There null and flat lists and maps need no type.
func Untyped(v cty.Value, layout Layout) string {
	ty := v.Type()
	switch {
	case v.IsNull():
		return "null"
	case ty.IsListType() && ty.ElementType().IsPrimitiveType():
		return Literal(cty.TupleVal(v.AsValueSlice()), layout)
	case ty.IsMapType() && ty.ElementType().IsPrimitiveType():
		return Literal(cty.ObjectVal(v.AsValueMap()), layout)
	}
	return Literal(v, layout)
}

// Source writes a known value as plain data, in the layout Lines and not yet formatted. Unlike Literal it adds no
// conversions, so a set reads back as a tuple. A secret part is wrapped in sensitive(), so that it reads back as one.
func Source(v cty.Value) ([]byte, error) {
	text, err := data(v, Lines)
	return []byte(text), err
}

// Packed is Source without white space, for an argument of a command. An infinite number is written as Inf.
func Packed(v cty.Value) string {
	text, _ := data(v, packed)
	return text
}

// SetAttribute writes name = Source(v) into body, for the caller to format. The error names the attribute.
func SetAttribute(body *hclwrite.Body, name string, v cty.Value) error {
	text, err := Source(v)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	body.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: text}})
	return nil
}

// data writes all of v, even if it returns an error.
func data(v cty.Value, layout Layout) (text string, err error) {
	secret := HasSecretKeys(v)
	switch v, _ = v.Unmark(); {
	case v.IsNull():
		return "null", nil
	case secret:
		text, err = data(Plain(v), layout)
		return "sensitive(" + text + ")", err
	case v.Type() == cty.String:
		return quoteData(v.AsString()), nil
	case v.Type() == cty.Number && v.AsBigFloat().IsInf():
		return NumberLiteral(v), errors.New("an infinite number cannot be written")
	case v.Type().IsPrimitiveType():
		return Literal(v, layout), nil
	}
	var keys, elements []string
	for key, element := range v.Elements() {
		text, elementErr := data(element, layout)
		if elements, err = append(elements, text), cmp.Or(err, elementErr); IsMap(v) {
			keys = append(keys, DataKey(key.AsString()))
		}
	}
	switch {
	case IsMap(v):
		return braces(keys, elements, layout), err
	case layout == Lines: // A list goes on after an object's closing brace, on the same line.
		layout = OneLine
	}
	return TupleOf(elements, layout), err
}

// DataKey writes a key of an object as Source does.
func DataKey(key string) string {
	if IsName(key) && key != "for" { // A bare "for" would start a for expression.
		return key
	}
	return quoteData(key)
}

// IsName reports whether text can stand unquoted as the name of an attribute. HCL's own test overlooks a leading byte
// order mark.
func IsName(text string) bool {
	return hclsyntax.ValidIdentifier(text) && !strings.HasPrefix(text, "\ufeff")
}

// CollectionOf writes a known, unmarked collection or structure, and leaves its elements to the caller.
func CollectionOf(v cty.Value, layout Layout, write func(key, element cty.Value) string) string {
	ty := v.Type()
	keyed := ty.IsMapType() || ty.IsObjectType()
	var keys, elements []string
	for it := v.ElementIterator(); it.Next(); {
		key, element := it.Element()
		if elements = append(elements, write(key, element)); keyed {
			keys = append(keys, key.AsString())
		}
	}
	text := TupleOf(elements, layout)
	if keyed {
		text = ObjectOf(keys, elements, layout)
	}
	return typed(v, text)
}

// Computed is CollectionOf on one line, with the keys of a map or an object left to the caller too.
func Computed(v cty.Value, write func(keyOrElement cty.Value) string) string {
	if ty := v.Type(); !ty.IsMapType() && !ty.IsObjectType() {
		return CollectionOf(v, OneLine, func(_, element cty.Value) string { return write(element) })
	}
	var pairs []string
	for key, element := range v.Elements() {
		pairs = append(pairs, "("+write(key)+") = "+write(element))
	}
	return typed(v, "{"+strings.Join(pairs, ", ")+"}")
}

// typed converts text, which is v's elements in brackets or braces, to v's type.
func typed(v cty.Value, text string) string {
	ty := v.Type()
	if !ty.IsCollectionType() {
		return text
	}
	if v.LengthInt() > 0 || ty.ElementType() == cty.DynamicPseudoType {
		return converter(ty) + "(" + text + ")"
	}
	// An empty collection can only get its element type from the other branch of a conditional.
	if ty.IsSetType() {
		return "toset(true ? [] : " + Example(cty.List(ty.ElementType())) + ")"
	}
	return "(true ? " + text + " : " + Example(ty) + ")"
}

// TupleOf puts expressions in brackets.
func TupleOf(elements []string, layout Layout) string {
	if layout == Lines && slices.ContainsFunc(elements, func(e string) bool { return strings.Contains(e, "\n") }) {
		return ListOf(elements)
	}
	if layout == packed {
		return "[" + strings.Join(elements, ",") + "]"
	}
	return "[" + strings.Join(elements, ", ") + "]"
}

// ListOf puts expressions in brackets, each on a line of its own.
func ListOf(elements []string) string {
	if len(elements) == 0 {
		return "[]"
	}
	return "[\n" + strings.Join(elements, ",\n") + ",\n]"
}

// ObjectOf pairs keys, which are text, with expressions.
func ObjectOf(keys, elements []string, layout Layout) string {
	written := slices.Clone(keys)
	for i, key := range keys {
		if !isBareKey(key) {
			written[i] = Quote(key)
		}
	}
	return braces(written, elements, layout)
}

// braces pairs keys and elements that are both written already.
func braces(keys, elements []string, layout Layout) string {
	if len(keys) == 0 {
		return "{}"
	}
	equals, margin, separator := " = ", "\n", "\n"
	switch layout {
	case OneLine:
		margin, separator = " ", ", "
	case packed:
		equals, margin, separator = "=", "", ","
	}
	pairs := make([]string, len(keys))
	for i, key := range keys {
		pairs[i] = key + equals + elements[i]
	}
	return "{" + margin + strings.Join(pairs, separator) + margin + "}"
}

// isBareKey is stricter than IsName, because the engine reads rendered code with Unicode tables of its own.
func isBareKey(key string) bool {
	switch key {
	case "", "for", "null", "true", "false":
		return false
	}
	for i, c := range key {
		if letter := isASCIILetter(c) || c == '_'; !letter && (i == 0 || !isASCIIDigit(c) && c != '-') {
			return false
		}
	}
	return true
}

func isASCIILetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isASCIIDigit(c rune) bool  { return '0' <= c && c <= '9' }

// NumberLiteral writes a finite number with every digit that it has.
func NumberLiteral(v cty.Value) string {
	number := v.AsBigFloat()
	if small, accuracy := number.Int64(); accuracy == big.Exact && small != 0 { // zero has a sign
		return strconv.FormatInt(small, 10)
	}
	if exponent := number.MantExp(nil); exponent > maxPlainExponent || exponent < -maxPlainExponent {
		return number.Text('g', -1)
	}
	return number.Text('f', -1)
}

// Quote quotes text on one line. Nothing in the result is an interpolation or a directive.
func Quote(text string) string { return quote(text, true) }

// quoteData is Quote with the spelling that Terragrunt uses, wherever that reads back as text.
func quoteData(text string) string {
	usual := quote(text, false)
	if !strings.Contains(text, "{") || usual == Quote(text) {
		return usual
	}
	if expr, diags := hclsyntax.ParseExpression([]byte(usual), "", hcl.InitialPos); !diags.HasErrors() {
		if read, _ := expr.Value(nil); read.RawEquals(cty.StringVal(text)) {
			return usual
		}
	}
	return Quote(text)
}

// quote doubles each $ or % that a brace follows. If careful, it uses a Unicode escape where HCL may misread that.
func quote(text string, careful bool) string {
	var b strings.Builder
	b.Grow(len(text) + 2)
	b.WriteByte('"')
	for i, c := range text {
		switch {
		case c == '"' || c == '\\':
			b.WriteByte('\\')
			b.WriteRune(c)
		case c == '\n':
			b.WriteString(`\n`)
		case c == '\r':
			b.WriteString(`\r`)
		case c == '\t':
			b.WriteString(`\t`)
		case (c == '$' || c == '%') && strings.HasPrefix(text[i+1:], "{"):
			if careful && mayBeMisread(text, i) {
				fmt.Fprintf(&b, `\u%04x`, c)
			} else {
				b.WriteString(text[i:i+1] + text[i:i+1])
			}
		case unicode.IsPrint(c):
			b.WriteRune(c)
		case c <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, c)
		default:
			fmt.Fprintf(&b, `\U%08x`, c)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// mayBeMisread reports whether HCL's scanner may misread the $ or % at text[i] when it is doubled. That happens next to
// another $ or %, and when the brace is followed by a tilde.
func mayBeMisread(text string, i int) bool {
	return i > 0 && (text[i-1] == '$' || text[i-1] == '%') || strings.HasPrefix(text[i+2:], "~")
}

func null(ty cty.Type) string {
	switch {
	case ty == cty.DynamicPseudoType:
		return "null"
	case ty.IsPrimitiveType():
		return converter(ty) + "(null)"
	}
	return "(true ? null : " + Example(ty) + ")"
}

func converter(ty cty.Type) string {
	switch {
	case ty.IsListType():
		return "tolist"
	case ty.IsSetType():
		return "toset"
	case ty.IsMapType():
		return "tomap"
	}
	return "to" + ty.FriendlyName()
}

// Example writes some value of a type.
func Example(ty cty.Type) string {
	switch {
	case ty == cty.String:
		return `""`
	case ty == cty.Number:
		return "0"
	case ty == cty.Bool:
		return "false"
	case ty.IsMapType():
		return "tomap({ key = " + Example(ty.ElementType()) + " })"
	case ty.IsCollectionType():
		return converter(ty) + "([" + Example(ty.ElementType()) + "])"
	case ty.IsTupleType():
		return TupleOf(examples(ty.TupleElementTypes()), OneLine)
	case ty.IsObjectType():
		names := slices.Sorted(maps.Keys(ty.AttributeTypes()))
		types := make([]cty.Type, len(names))
		for i, name := range names {
			types[i] = ty.AttributeType(name)
		}
		return ObjectOf(names, examples(types), OneLine)
	}
	return "null"
}

func examples(types []cty.Type) []string {
	texts := make([]string, len(types))
	for i, ty := range types {
		texts[i] = Example(ty)
	}
	return texts
}

// AttributeText writes the step that selects an attribute of an object.
func AttributeText(name string) string {
	if isBareKey(name) {
		return "." + name
	}
	return "[" + Quote(name) + "]"
}
