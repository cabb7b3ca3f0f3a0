package scaffold

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// An input is a module's variable. Templates know its fields by these names.
type input struct {
	Name, Description       string
	Type                    string // the outermost type, such as "list"
	DefaultValue            string // as JSON; empty for a required variable
	DefaultValuePlaceholder string // an empty value of the type

	variable *module.Variable
}

// readInputs returns the variables of a module in the order of their declarations.
func readInputs(dir string) (required, optional []input, err error) {
	mod, diags := module.Load(dir, true)
	if diags.HasErrors() {
		return nil, nil, syntax.Err(diags)
	}
	if len(mod.Files)+len(mod.Templates) == 0 {
		return nil, nil, errors.New("the folder has no Terraform files; if the module is further down, name it after a //")
	}
	variables := slices.SortedFunc(maps.Values(mod.Variables), func(a, b *module.Variable) int {
		return cmp.Or(cmp.Compare(a.Range.Filename, b.Range.Filename), cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte))
	})
	described := descriptions(mod)
	for _, v := range variables {
		in := input{Name: v.Name, Description: described[v.Name], variable: v}
		in.Type, _, _ = strings.Cut(typeexpr.TypeString(v.Type), "(")
		in.DefaultValuePlaceholder = placeholder(v.Type)
		if v.Required() {
			required = append(required, in)
			continue
		}
		text, err := ctyjson.SimpleJSONValue{Value: shownDefault(v)}.MarshalJSON()
		if err != nil {
			return nil, nil, err
		}
		in.DefaultValue = string(text)
		optional = append(optional, in)
	}
	return required, optional, nil
}

// shownDefault keeps a secret out of the unit.
func shownDefault(v *module.Variable) cty.Value {
	if v.Sensitive || v.Ephemeral || v.Default.IsNull() {
		return cty.NullVal(cty.String)
	}
	return v.Default
}

func descriptions(mod *module.Module) map[string]string {
	described := map[string]string{}
	for _, block := range mod.Blocks {
		if block.Type != "variable" || len(block.Labels) != 1 {
			continue
		}
		if attr := module.Attribute(block.Body, "description"); attr != nil {
			if text, diags := attr.Expr.Value(nil); !diags.HasErrors() && text.Type() == cty.String && !text.IsNull() {
				described[block.Labels[0]] = strings.TrimSpace(text.AsString())
			}
		}
	}
	return described
}

func placeholder(ty cty.Type) string {
	switch {
	case ty == cty.Number:
		return "0"
	case ty == cty.Bool:
		return "false"
	case ty.IsMapType() || ty.IsObjectType():
		return "{}"
	case ty.IsCollectionType() || ty.IsTupleType():
		return "[]"
	}
	return `""`
}
