package render

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/funcs"
	"furrow/internal/marks"
	"furrow/internal/render/probing"
)

// Folding never sees a marked value: it evaluates with unknown values in their place, so that no function and no
// error message can pass one on. Only what must be known (keys and meta-arguments) is evaluated with real values.

// veil is a mark that a render adds to marks.Sensitive, or uses instead of it.
type veil int

const (
	// undeclared goes with marks.Sensitive where the engine does not know that the value is a secret.
	undeclared veil = iota
	// ephemeral goes with marks.Sensitive, and no function removes it.
	ephemeral
	// released is what nonsensitive leaves: the value may become a key, but its parts stay references.
	released
	// probed marks an answer to a probe. It may become a key. JSON lost its types, so its parts stay references.
	probed
)

// views is one value as folding sees it, and as it is.
type views struct{ masked, real cty.Value }

// view picks one of them.
type view int

const (
	maskedView view = iota
	realView
)

func (v views) in(which view) cty.Value {
	if which == realView {
		return v.real
	}
	return v.masked
}

// mask replaces each marked part of v by an unknown value.
func mask(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	masked, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.IsMarked() {
			return cty.UnknownVal(part.Type()), nil
		}
		return part, nil
	})
	return masked
}

// hasMarkDeep reports whether any part of v has one of the marks.
func hasMarkDeep(v cty.Value, wanted ...any) bool {
	return slices.ContainsFunc(wanted, v.HasMarkDeep)
}

// isSecret reports whether any part of v must stay out of names and meta-arguments.
func isSecret(v cty.Value) bool {
	return hasMarkDeep(v, marks.Sensitive, ephemeral)
}

// variableViews is the object that var names. Unset variables are unknown in it.
func variableViews(in Input) views {
	masked, real := map[string]cty.Value{}, map[string]cty.Value{}
	for name, declared := range in.Module.Variables {
		value, set := in.Variables[name]
		switch {
		case !set:
			value = cty.DynamicVal
		case declared.Ephemeral:
			value = marks.Plain(value).Mark(marks.Sensitive).Mark(ephemeral)
		case declared.Sensitive:
			value = marks.Plain(value).Mark(marks.Sensitive)
		default:
			value = keepSecrets(value)
		}
		masked[name], real[name] = mask(value), value
	}
	return views{masked: cty.ObjectVal(masked), real: cty.ObjectVal(real)}
}

// keepSecrets drops every mark but marks.Sensitive, and adds undeclared to that.
func keepSecrets(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	kept, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		plain, found := part.Unmark()
		if _, secret := found[marks.Sensitive]; secret {
			return plain.Mark(marks.Sensitive).Mark(undeclared), nil
		}
		return plain, nil
	})
	return kept
}

func functionTable(in Input) map[string]function.Function {
	table := funcs.Engine(in.Module.Dir, in.OpenTofu)
	table["nonsensitive"] = function.New(&function.Spec{
		Params: []function.Parameter{anyArgument()},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return release(args[0]), nil },
	})
	table["core::nonsensitive"] = table["nonsensitive"]
	return table
}

// release is what nonsensitive does.
func release(v cty.Value) cty.Value {
	plain, found := v.Unmark()
	if _, secret := found[marks.Sensitive]; !secret {
		return v
	}
	maps.DeleteFunc(found, func(mark any, _ struct{}) bool { return mark == marks.Sensitive || mark == undeclared })
	return plain.WithMarks(found).Mark(released)
}

// engineOnly stands in for a function that only the engine can call.
func engineOnly() function.Function {
	return function.New(&function.Spec{
		VarParam: new(anyArgument()),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func([]cty.Value, cty.Type) (cty.Value, error) { return cty.DynamicVal, nil },
	})
}

func anyArgument() function.Parameter {
	return function.Parameter{
		Name: "value", Type: cty.DynamicPseudoType,
		AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true,
	}
}

// Unchecked is probing.Unchecked.
func Unchecked(answers map[string]cty.Value) map[string]cty.Value { return probing.Unchecked(answers) }
