package module

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// VariableSources is where values come from, besides the files in the module's directory.
type VariableSources struct {
	Env  proc.Env
	Args engine.Args // the effective ones, as in an engine.Invocation

	// Inputs are a unit's inputs. Known ones reach the engine through Env or a file, and are here for their marks.
	// Those with unknown parts are nowhere else.
	Inputs map[string]cty.Value

	// Secrets names variables that are secret as a whole, whichever source sets them.
	Secrets []string

	// Overlay holds files of the module's directory that differ from those on disk. A nil content stands for no file.
	Overlay map[string][]byte
}

// Values are the resolved variables. A variable that is in neither map is unset.
type Values struct {
	// Known holds converted values. Those of sensitive and ephemeral variables are marked as a whole.
	Known map[string]cty.Value
	// Invalid says why the engine will refuse a value.
	Invalid map[string]hcl.Diagnostics
	// Origins names the source of each value in Known: a file, "-var", a TF_VAR_ variable or "inputs". A default has none.
	Origins map[string]string
	// Awaiting holds, as they are given, the values with unknown parts. The engine lacks them even if a type drops those parts.
	Awaiting map[string]cty.Value
	// Undeclared lists, in order, the names given to -var that are no variables of the module.
	Undeclared []string
}

// Problems lists the reasons in Invalid, by variable name.
func (v Values) Problems() (diags hcl.Diagnostics) {
	for _, name := range slices.Sorted(maps.Keys(v.Invalid)) {
		diags = append(diags, v.Invalid[name]...)
	}
	return diags
}

// ResolveVariables applies the engine's rules. From lowest to highest: the default, TF_VAR_ variables, terraform.tfvars,
// terraform.tfvars.json, *.auto.tfvars and *.auto.tfvars.json by name, then -var and -var-file in order.
// Only an unreadable source is an error; a variable with no usable value is left out.
func ResolveVariables(module *Module, sources VariableSources) (Values, hcl.Diagnostics) {
	winners, diags := collect(module, sources)
	if diags.HasErrors() {
		return Values{}, diags
	}
	values := Values{
		Known: map[string]cty.Value{}, Invalid: map[string]hcl.Diagnostics{}, Origins: map[string]string{}, Awaiting: map[string]cty.Value{},
	}
	for name, variable := range module.Variables {
		winner, isSet := winners[name]
		if !isSet && variable.Required() {
			continue
		}
		if slices.Contains(sources.Secrets, name) {
			secret := *variable
			secret.Sensitive = true
			variable = &secret
		}
		val := variable.Default
		if isSet {
			if values.Origins[name] = winner.origin; winner.awaiting != cty.NilVal {
				values.Awaiting[name] = winner.awaiting
			}
			var invalid hcl.Diagnostics
			if val, invalid = finalValue(variable, winner, sources.Inputs); invalid.HasErrors() {
				values.Invalid[name] = invalid
				continue
			}
		}
		if variable.Sensitive || variable.Ephemeral {
			val = val.Mark(value.Sensitive)
		}
		values.Known[name] = val
	}
	for _, name := range slices.Sorted(maps.Keys(winners)) {
		if winners[name].origin == varFlag && module.Variables[name] == nil {
			values.Undeclared = append(values.Undeclared, name)
		}
	}
	return values, nil
}

// finalValue turns the winning assignment into the variable's value.
func finalValue(variable *Variable, winner assignment, inputs map[string]cty.Value) (cty.Value, hcl.Diagnostics) {
	input, isInput := inputs[variable.Name]
	isInput = isInput && winner.mayBeInput
	val, err := winner.value(variable)
	if err == nil {
		val, err = variable.Accept(val)
	}
	if err != nil {
		reason := err.Error()
		if variable.Sensitive || variable.Ephemeral || isInput && value.IsSecret(input) {
			reason = "the reason is hidden because the value is sensitive"
		}
		return cty.NilVal, syntax.Errorf(variable.Range, "Invalid value for variable",
			"The value of %q from %s does not fit: %s.", variable.Name, winner.origin, reason)
	}
	if isInput {
		val = withMarksOf(input, val, variable)
	}
	return val, nil
}
