package preview

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// Validate checks the validation blocks of variables with unknown parts, which the engine does not see in a Copy. A
// condition that needs an unknown part waits for the apply. variables are all those of the root module.
func Validate(root *module.Module, variables, unknown map[string]cty.Value) error {
	f := newForecast(root, variables)
	hasSecrets := slices.ContainsFunc(slices.Collect(maps.Values(variables)), value.IsSecret)
	var diags hcl.Diagnostics
	for _, block := range root.Blocks {
		if block.Type != "variable" || len(block.Labels) != 1 || unknown[block.Labels[0]] == cty.NilVal {
			continue
		}
		for _, validation := range module.Blocks(block.Body, "validation") {
			condition, message := module.Attribute(validation.Body, "condition"), module.Attribute(validation.Body, "error_message")
			if condition == nil || message == nil || !f.value(condition.Expr).RawEquals(cty.False) {
				continue
			}
			text := "Its validation fails."
			if v := f.value(message.Expr); v.IsKnown() && !v.IsNull() && v.Type() == cty.String && (!hasSecrets || len(message.Expr.Variables()) == 0) {
				text = v.AsString()
			}
			diags = append(diags, syntax.Errorf(condition.Expr.Range(), "Invalid value for variable "+block.Labels[0], "%s", text)...)
		}
	}
	return syntax.Err(diags)
}
