package value

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxPlainExponent is the binary exponent up to which a number is written in full rather than with an exponent.
const maxPlainExponent = 1024

// Layout says whether an expression may span lines.
type Layout bool

// The layouts.
const (
	Lines   Layout = false
	OneLine Layout = true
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

// Untyped is Value for a place whose schema converts what it is given. There null and flat lists and maps need no type.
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

// Computed is Collection on one line, with the keys of a map or an object left to the caller too.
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
	if len(keys) == 0 {
		return "{}"
	}
	pairs := make([]string, len(keys))
	for i, key := range keys {
		if !isBareKey(key) {
			key = Quote(key)
		}
		pairs[i] = key + " = " + elements[i]
	}
	if layout == OneLine {
		return "{ " + strings.Join(pairs, ", ") + " }"
	}
	return "{\n" + strings.Join(pairs, "\n") + "\n}"
}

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

// NameText replaces each character that cannot continue an HCL identifier by an underscore.
func NameText(text string) string {
	return strings.Map(func(c rune) rune {
		if isASCIILetter(c) || isASCIIDigit(c) || c == '-' || c >= utf8.RuneSelf && hclsyntax.ValidIdentifier("a"+string(c)) {
			return c
		}
		return '_'
	}, text)
}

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
func Quote(text string) string {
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
			b.WriteString(introducer(text, i))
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

// introducer escapes the $ or % at text[i], which a brace follows. Doubling it is the usual way, but HCL's scanner
// misreads that next to another $ or %, and before a tilde.
func introducer(text string, i int) string {
	if i > 0 && (text[i-1] == '$' || text[i-1] == '%') || strings.HasPrefix(text[i+2:], "~") {
		return fmt.Sprintf(`\u%04x`, text[i])
	}
	return text[i:i+1] + text[i:i+1]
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
