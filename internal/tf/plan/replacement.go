package plan

import (
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// Destroys reports whether an action ends the life of an object, as a replacement does too.
func (a Action) Destroys() bool { return a == Delete || a == Replace }

// forcingAttributes names the top-level attributes whose change forces a replacement. Deeper steps are left out, since
// they may be the keys of a map, and so secret.
func forcingAttributes(change *tfjson.Change) (names []string) {
	for _, path := range change.ReplacePaths {
		if steps, _ := path.([]tree); len(steps) > 0 {
			if name, ok := steps[0].(string); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// UnknownAttributes names, in order, the top-level attributes of which some part is known only after the apply.
func (c Change) UnknownAttributes() []string {
	after := attributes(c.After)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool { return after[name].IsWhollyKnown() })
}

// ChangedAttributes names, in order, the top-level attributes that differ after the apply, or may.
func (c Change) ChangedAttributes() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(differing(c.Before, c.After), c.UnknownAttributes()...))))
}
