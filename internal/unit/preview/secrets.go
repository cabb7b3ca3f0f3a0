package preview

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// Secrets lists the secret strings among a unit's inputs. The engine does not know that they are secret.
func Secrets(inputs map[string]cty.Value) (secrets []string) {
	var visit func(v cty.Value, secret bool)
	visit = func(v cty.Value, secret bool) {
		secret = secret || v.HasMark(value.Sensitive)
		switch v, _ = v.Unmark(); {
		case !v.IsKnown() || v.IsNull():
		case v.Type() == cty.String && secret && v.AsString() != "":
			secrets = append(secrets, v.AsString())
		case v.CanIterateElements():
			for key, item := range v.Elements() {
				if v.Type().IsMapType() {
					visit(key, secret)
				}
				visit(item, secret)
			}
		}
	}
	for input := range maps.Values(inputs) {
		visit(input, false)
	}
	return secrets
}

// Storable lists the variables whose values anybody who has the plan can read in it.
func Storable(module *module.Module, encrypted bool) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(module.Variables)) {
		if v := module.Variables[name]; !v.Ephemeral && (!encrypted || !v.Sensitive) {
			names = append(names, name)
		}
	}
	return names
}
