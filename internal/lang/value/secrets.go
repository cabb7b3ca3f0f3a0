package value

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// secretKeys marks a map that was merged from a secret one. Each of its elements says for
// itself whether it is secret, so only the keys need cover.
type secretKeys struct{}

// isSecretItself reports whether v, or its keys, are secret. It does not look at the elements.
func isSecretItself(v cty.Value) bool { return v.HasMark(Sensitive) || v.HasMark(secretKeys{}) }

// KeyMarks returns the marks for a map that takes its keys from v, and whose elements
// already carry v's marks.
func KeyMarks(v cty.Value) cty.ValueMarks {
	if isSecretItself(v) {
		return cty.NewValueMarks(secretKeys{})
	}
	return nil
}

// HasSecret reports whether any part of v, or any key in it, is secret.
func HasSecret(v cty.Value) bool {
	return v.HasMarkDeep(Sensitive) || v.HasMarkDeep(secretKeys{})
}

// Reveal takes the secrecy off v itself. Its elements keep their own.
func Reveal(v cty.Value) cty.Value {
	v, own := v.Unmark()
	delete(own, Sensitive)
	delete(own, secretKeys{})
	return v.WithMarks(own)
}

// MergeInputs splits a map into variables that carry only the marks of package marks. Names of
// variables are no secret, so one secret map merged into inputs does not hide the others.
func MergeInputs(v cty.Value) map[string]cty.Value {
	secret := v.HasMark(Sensitive)
	v, _ = v.Unmark()
	inputs := Entries(v)
	for name, input := range inputs {
		if input = publish(input); secret {
			input = input.Mark(Sensitive)
		}
		inputs[name] = input
	}
	return inputs
}

// publish turns each secretKeys mark, which only this package knows, into a sensitive one.
func publish(v cty.Value) cty.Value {
	if !v.HasMarkDeep(secretKeys{}) {
		return v
	}
	v, own := v.Unmark()
	v = rebuild(v, publish)
	for mark := range own {
		if mark == (secretKeys{}) {
			mark = Sensitive
		}
		v = v.Mark(mark)
	}
	return v
}

// Settle moves each [Awaited] of v to the unknown parts below it, and takes it off
// known ones: functions spread marks over their whole result. An unknown part left with
// none, because some operations drop marks, gets those that fallback returns.
func Settle(v cty.Value, fallback func() []Awaited) cty.Value {
	if v.IsWhollyKnown() && !v.ContainsMarked() {
		return v
	}
	return settle(v, nil, fallback)
}

func settle(v cty.Value, above []Awaited, fallback func() []Awaited) cty.Value {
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
				return settle(element, nil, fallback) // the element knows best what it waits for
			}
			return settle(element, awaited, fallback)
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

// rebuild applies change, which must keep types, to the elements of an unmarked value.
// It leaves a set alone, because a set's elements cannot be marked.
func rebuild(v cty.Value, change func(cty.Value) cty.Value) cty.Value {
	t := v.Type()
	if (!IsMap(v) && !isList(v)) || t.IsSetType() || v.LengthInt() == 0 {
		return v
	}
	switch {
	case t.IsObjectType():
		return cty.ObjectVal(mapEntries(v, change))
	case t.IsMapType():
		return cty.MapVal(mapEntries(v, change))
	case t.IsListType():
		return cty.ListVal(mapItems(v, change))
	}
	return cty.TupleVal(mapItems(v, change))
}

func mapEntries(v cty.Value, change func(cty.Value) cty.Value) map[string]cty.Value {
	entries := Entries(v)
	for key, element := range entries {
		entries[key] = change(element)
	}
	return entries
}

func mapItems(v cty.Value, change func(cty.Value) cty.Value) []cty.Value {
	items := v.AsValueSlice()
	for i, item := range items {
		items[i] = change(item)
	}
	return items
}
