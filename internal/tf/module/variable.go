package module

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// Variable is an input variable's declaration.
type Variable struct {
	Name     string
	Type     cty.Type // a constraint, with its optional attributes; cty.DynamicPseudoType without HasType
	HasType  bool
	Defaults *typeexpr.Defaults // of optional attributes; may be nil
	Default  cty.Value          // converted to Type; cty.NilVal if the variable is required

	Sensitive, Ephemeral, Nullable bool
	Range                          hcl.Range
}

// Required reports whether the variable has no default.
func (v *Variable) Required() bool {
	return v.Default.Type() == cty.NilType
}

// TakesText reports whether the engine takes the text of -var or TF_VAR_ as it is, and not as an expression.
func (v *Variable) TakesText() bool {
	return !v.HasType || v.Type.IsPrimitiveType()
}

// Text spells a known value as the text of -var or TF_VAR_ that gives the variable exactly that value. It reports false
// if there is no such text, as for a list in a variable that takes text.
func (v *Variable) Text(given cty.Value) (string, bool) {
	given = value.Plain(given)
	if !v.TakesText() {
		text, err := value.Source(given)
		return string(text), err == nil
	}
	text, err := convert.Convert(given, cty.String)
	if err != nil || text.IsNull() {
		return "", false
	}
	return text.AsString(), true
}

// FromText is the reverse of Text: what the engine makes of the text, before it converts that to the variable's type.
func (v *Variable) FromText(text string) (cty.Value, error) { return parser(text)(v) }

// Convert fills in the defaults of optional attributes and converts a value to the variable's type.
func (v *Variable) Convert(val cty.Value) (cty.Value, error) {
	if v.Defaults != nil && !val.IsNull() {
		val = v.Defaults.Apply(val)
	}
	return value.Convert(val, v.Type)
}

// Accept gives a value the variable's type, or the default in place of a null that the variable does not take.
func (v *Variable) Accept(val cty.Value) (cty.Value, error) {
	val, err := v.Convert(val)
	if err != nil || v.Nullable || !val.IsNull() {
		return val, err
	}
	if v.Required() {
		return cty.NilVal, errors.New("it is null, and the variable has nullable = false and no default")
	}
	return v.Default, nil
}

func (m *Module) indexVariables(declared []*hcl.Block) (diags hcl.Diagnostics) {
	m.Variables = map[string]*Variable{}
	for _, block := range labelled(declared, "variable") {
		name := block.Labels[0]
		if first := m.Variables[name]; first != nil {
			diags = append(diags, duplicate("variable", name, first.Range, block.DefRange)...)
			continue
		}
		m.Variables[name] = &Variable{Name: name, Type: cty.DynamicPseudoType, Nullable: true, Range: block.DefRange}
		diags = append(diags, m.Variables[name].decode(block.Body, false)...)
	}
	for _, block := range labelled(m.Overrides, "variable") {
		if base := m.Variables[block.Labels[0]]; base != nil {
			diags = append(diags, base.decode(block.Body, true)...)
		}
	}
	return diags
}

// decode sets what body sets and keeps the rest, so that it serves declarations and overrides alike.
func (v *Variable) decode(body hcl.Body, override bool) (diags hcl.Diagnostics) {
	if attr := Attribute(body, "type"); attr != nil {
		ty, defaults, more := decodeType(attr.Expr)
		if more.HasErrors() {
			return more
		}
		v.Type, v.HasType = ty, true
		if !override { // both engines keep the declaration's optional() defaults, whatever the override says
			v.Defaults = defaults
		}
	}
	diags = append(diags, decodeFlag(body, "sensitive", &v.Sensitive)...)
	diags = append(diags, decodeFlag(body, "ephemeral", &v.Ephemeral)...)
	diags = append(diags, decodeFlag(body, "nullable", &v.Nullable)...)

	where := v.Range
	if attr := Attribute(body, "default"); attr != nil {
		value, more := attr.Expr.Value(nil)
		if more.HasErrors() {
			return append(diags, more...)
		}
		v.Default, where = value, attr.Expr.Range()
	}
	if v.Required() {
		return diags
	}
	converted, err := v.Convert(v.Default)
	if err != nil {
		return append(diags, syntax.Errorf(where, "Invalid default value for variable",
			"The default of %q does not fit its type: %s.", v.Name, err)...)
	}
	v.Default = converted
	return diags
}

func decodeType(expr hcl.Expression) (cty.Type, *typeexpr.Defaults, hcl.Diagnostics) {
	// Both engines still take these two without an element type.
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil, nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil, nil
	}
	return typeexpr.TypeConstraintWithDefaults(expr)
}

func decodeFlag(body hcl.Body, name string, flag *bool) hcl.Diagnostics {
	attr := Attribute(body, name)
	if attr == nil {
		return nil
	}
	value, diags := attr.Expr.Value(nil)
	if diags.HasErrors() {
		return diags
	}
	value, err := convert.Convert(value, cty.Bool)
	if err != nil || value.IsNull() {
		return syntax.Errorf(attr.Expr.Range(), "Invalid "+name+" argument", "Write true or false.")
	}
	*flag = value.True()
	return nil
}

// Defaulted names the variables to which the body of a file gives a default.
func Defaulted(body hcl.Body) (names []string) {
	for _, block := range Blocks(body, "variable", "name") {
		if Attribute(block.Body, "default") != nil {
			names = append(names, block.Labels[0])
		}
	}
	return names
}
