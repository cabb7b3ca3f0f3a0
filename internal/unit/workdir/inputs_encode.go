package workdir

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// takesExpression reports whether the engine reads a variable's TF_VAR_ text as an HCL expression. Otherwise the text is the value.
func takesExpression(variable *module.Variable) bool {
	return variable != nil && !variable.TakesText()
}

// encode returns the TF_VAR_ text of a known, unmarked, non-null value. Wherever Terragrunt's text works, this is the same.
func encode(value cty.Value, variable *module.Variable, legacy bool) (string, error) {
	style := escapeValues
	switch {
	case takesExpression(variable):
		style = escapeAll
	case legacy:
		style = escapeNothing
	}
	if value.Type() == cty.String {
		text := value.AsString()
		if !takesExpression(variable) {
			return text, nil
		}
		return encodeText(text, variable)
	}
	var out strings.Builder
	err := writeJSON(&out, value, style)
	return out.String(), err
}

// encodeText writes a string for a variable whose text the engine evaluates. JSON, and HCL that only spells out data, stand
// for that data. Any other string stays a string, although the engine could compute 2008 from "2024-01-15".
func encodeText(text string, variable *module.Variable) (string, error) {
	evaluated, isExpression := evaluate(text)
	if data, ok := decodeJSON(text); ok {
		var out strings.Builder
		err := writeJSON(&out, data, escapeAll)
		if meant, _ := evaluate(out.String()); err != nil || !isExpression || !evaluated.RawEquals(meant) {
			return out.String(), err
		}
		return text, nil
	}
	if isExpression && (variable.Type != cty.DynamicPseudoType || spellsData(text)) {
		return text, nil
	}
	// Terragrunt cannot pass this string as it is, so nobody relies on what it would make of "$${".
	return quote(strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text), true), nil
}

// decodeJSON reads a JSON object, array or string.
func decodeJSON(text string) (cty.Value, bool) {
	if trimmed := strings.TrimSpace(text); trimmed == "" || !strings.ContainsAny(trimmed[:1], `{["`) || !json.Valid([]byte(text)) {
		return cty.NilVal, false
	}
	var decoded ctyjson.SimpleJSONValue
	err := decoded.UnmarshalJSON([]byte(text))
	return decoded.Value, err == nil
}

// spellsData reports whether an expression has no operator. A number alone must also lose nothing, as "007" or "1.10" would.
func spellsData(text string) bool {
	if number, err := cty.ParseNumberVal(text); err == nil {
		return !strings.ContainsAny(text, "eE") && number.AsBigFloat().Text('f', -1) == text
	}
	expr, _ := syntax.ParseExpression(text)
	switch expr.(type) {
	case *hclsyntax.ObjectConsExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ForExpr, *hclsyntax.TemplateExpr:
	default:
		return text == "true" || text == "false" || text == "null"
	}
	return !hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if _, computes := node.(*hclsyntax.BinaryOpExpr); computes {
			return hcl.Diagnostics{{Severity: hcl.DiagError}}
		}
		return nil
	}).HasErrors()
}

// evaluate reads text as the engine reads a variable of a complex type.
func evaluate(text string) (cty.Value, bool) {
	expr, diags := syntax.ParseExpression(text)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, diags := expr.Value(nil)
	return value, !diags.HasErrors()
}

// escaping says how strings inside a collection are kept from being read as HCL templates.
type escaping int

const (
	escapeNothing escaping = iota // as Terragrunt 0.67
	escapeValues                  // as Terragrunt 1.0: "${" in values
	escapeAll                     // also "%{", and both in keys
)

func (e escaping) value(text string) string {
	if e >= escapeValues {
		text = escapeOnce(text, "$")
	}
	if e == escapeAll {
		text = escapeOnce(text, "%")
	}
	return quote(text, e == escapeAll)
}

func (e escaping) key(text string) string {
	if e == escapeAll {
		return e.value(text)
	}
	return quote(text, false)
}

// escapeOnce doubles the sign before a brace. Where it is doubled already, the user has escaped it for Terragrunt.
func escapeOnce(text, sign string) string {
	if !strings.Contains(text, sign+"{") { // making a Replacer takes a hundred times as long
		return text
	}
	return strings.NewReplacer(sign+sign+"{", sign+sign+"{", sign+"{", sign+sign+"{").Replace(text)
}

// quote writes a JSON string; forHCL avoids the two escapes that HCL lacks.
func quote(text string, forHCL bool) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	if !forHCL || !strings.ContainsAny(text, "\b\f") {
		return string(quoted)
	}
	return strings.NewReplacer(`\\`, `\\`, `\b`, `\u0008`, `\f`, `\u000c`).Replace(string(quoted))
}

func writeJSON(out *strings.Builder, value cty.Value, style escaping) error {
	switch ty := value.Type(); {
	case value.IsNull():
		out.WriteString("null")
	case ty == cty.String:
		out.WriteString(style.value(value.AsString()))
	case ty == cty.Bool && value.True():
		out.WriteString("true")
	case ty == cty.Bool:
		out.WriteString("false")
	case ty == cty.Number && value.AsBigFloat().IsInf():
		return errors.New("infinity cannot be passed to the engine")
	case ty == cty.Number:
		out.WriteString(value.AsBigFloat().Text('f', -1))
	default:
		return writeCollection(out, value, style)
	}
	return nil
}

func writeCollection(out *strings.Builder, value cty.Value, style escaping) error {
	keyed := value.Type().IsMapType() || value.Type().IsObjectType()
	brackets := "[]"
	if keyed {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	separator := ""
	for key, element := range value.Elements() {
		out.WriteString(separator)
		separator = ","
		if keyed {
			out.WriteString(style.key(key.AsString()) + ":")
		}
		if err := writeJSON(out, element, style); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}
