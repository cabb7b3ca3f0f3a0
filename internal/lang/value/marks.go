// Package value works with cty values: the marks that furrow puts on them, merging and converting them, and writing
// them as HCL.
package value

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Sensitive marks a secret. It is the mark that the built-in sensitive() and nonsensitive() use.
const Sensitive = "sensitive"

// Awaited marks each unknown leaf of a planned output with where its value will come from.
// Saved plans hold it as JSON, so its fields keep their names.
type Awaited struct {
	Unit   string `json:"unit"`
	Output string `json:"output"`
}

// MayBeAbsent marks an unknown attribute that its object will lack if it turns out null, as a state lacks such an output.
type MayBeAbsent struct{}

// NamesInDoubt lists, in order, the attributes at any depth of v that are marked [MayBeAbsent].
func NamesInDoubt(v cty.Value) (names []string) {
	for path, part := range cty.DeepValues(v) {
		if len(path) > 0 && part.HasMark(MayBeAbsent{}) {
			if step, ok := path[len(path)-1].(cty.GetAttrStep); ok {
				names = append(names, step.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// MayTurnOutNull reports whether v is unknown as a whole, and nothing rules out a null.
func MayTurnOutNull(v cty.Value) bool {
	v, _ = v.Unmark()
	return !v.IsKnown() && !v.Range().DefinitelyNotNull()
}

// AwaitedBy lists, in order, the outputs for which v waits.
func AwaitedBy(v cty.Value) []Awaited {
	_, found := v.UnmarkDeep()
	var awaited []Awaited
	for mark := range found {
		if output, ok := mark.(Awaited); ok {
			awaited = append(awaited, output)
		}
	}
	slices.SortFunc(awaited, func(a, b Awaited) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Output, b.Output))
	})
	return awaited
}

// Plain returns v without any mark.
func Plain(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	plain, _ := v.UnmarkDeep()
	return plain
}

// secretKeys marks a map that was merged from a secret one. Each of its elements says for
// itself whether it is secret, so the mark stands only for the keys.
type secretKeys struct{}

// HasSecretKeys reports whether v as a whole, or its keys, are secret. It does not look at the elements.
func HasSecretKeys(v cty.Value) bool { return v.HasMark(Sensitive) || v.HasMark(secretKeys{}) }

// KeyMarks returns the marks for a map that takes its keys from v, and whose elements
// already carry v's marks.
func KeyMarks(v cty.Value) cty.ValueMarks {
	if HasSecretKeys(v) {
		return cty.NewValueMarks(secretKeys{})
	}
	return nil
}

// IsSecret reports whether any part of v, or any key in it, is secret.
func IsSecret(v cty.Value) bool {
	return v.HasMarkDeep(Sensitive) || v.HasMarkDeep(secretKeys{})
}

// Reveal takes the secrecy off v itself. Its elements keep their own.
func Reveal(v cty.Value) cty.Value {
	v, own := v.Unmark()
	delete(own, Sensitive)
	delete(own, secretKeys{})
	return v.WithMarks(own)
}

// MergeInputs splits a map into variables that carry only exported marks. Names of
// variables are no secret, so one secret map merged into inputs does not hide the others.
func MergeInputs(v cty.Value) map[string]cty.Value {
	secret := v.HasMark(Sensitive)
	v, _ = v.Unmark()
	inputs := Entries(v)
	for name, input := range inputs {
		if input = exportMarks(input); secret {
			input = input.Mark(Sensitive)
		}
		inputs[name] = input
	}
	return inputs
}

// exportMarks turns each secretKeys mark, which only this package knows, into a sensitive one.
func exportMarks(v cty.Value) cty.Value {
	if !v.HasMarkDeep(secretKeys{}) {
		return v
	}
	v, own := v.Unmark()
	v = rebuild(v, exportMarks)
	for mark := range own {
		if mark == (secretKeys{}) {
			mark = Sensitive
		}
		v = v.Mark(mark)
	}
	return v
}

// PlaceAwaited moves each [Awaited] of v to the unknown parts below it, and takes it off
// known ones: functions spread marks over their whole result. An unknown part left with
// none, because some operations drop marks, gets those that fallback returns.
func PlaceAwaited(v cty.Value, fallback func() []Awaited) cty.Value {
	if v.IsWhollyKnown() && !v.ContainsMarked() {
		return v
	}
	return placeAwaited(v, nil, fallback)
}

func placeAwaited(v cty.Value, above []Awaited, fallback func() []Awaited) cty.Value {
	v, own := v.Unmark()
	kept, awaited := cty.ValueMarks{}, slices.Clip(above)
	for mark := range own {
		if output, ok := mark.(Awaited); ok {
			awaited = append(awaited, output)
		} else {
			kept[mark] = struct{}{}
		}
	}
	if v.IsKnown() && (!v.Type().IsSetType() || v.IsWhollyKnown()) {
		v = rebuild(v, func(element cty.Value) cty.Value {
			if len(awaited) > 0 && len(AwaitedBy(element)) > 0 {
				return placeAwaited(element, nil, fallback) // the element knows best what it waits for
			}
			return placeAwaited(element, awaited, fallback)
		})
		return v.WithMarks(kept)
	}
	if len(awaited) == 0 {
		awaited = fallback()
	}
	for _, output := range awaited {
		kept[output] = struct{}{}
	}
	return v.WithMarks(kept)
}
