package value

import "github.com/zclconf/go-cty/cty"

// Loose gives v the types that it would have after a trip through JSON: maps become
// objects, lists and sets become tuples, and a null loses its type.
func Loose(v cty.Value) cty.Value {
	v, marks := v.Unmark()
	switch {
	case v.IsNull():
		v = cty.NullVal(cty.DynamicPseudoType)
	case IsMap(v):
		v = cty.ObjectVal(mapEntries(v, Loose))
	case isList(v) && hasKnownLength(v):
		v = cty.TupleVal(mapItems(v, Loose))
	case !v.Type().IsPrimitiveType():
		v = cty.DynamicVal
	}
	return v.WithMarks(marks)
}

// WithoutPartialSets makes unknown each set in v that has an unknown element. That element may sort anywhere, or equal
// another, yet a for expression would go through the set as if its order and length were known.
func WithoutPartialSets(v cty.Value) cty.Value {
	if v.IsWhollyKnown() {
		return v
	}
	v, marks := v.Unmark()
	if v.IsKnown() && v.Type().IsSetType() {
		return cty.UnknownVal(v.Type()).RefineNotNull().WithMarks(marks)
	}
	return rebuild(v, WithoutPartialSets).WithMarks(marks)
}

// Blank replaces each unknown part of v by the empty string, as Terragrunt does.
// It must not be given a value that waits for an output, except for display.
func Blank(v cty.Value) cty.Value {
	if v.IsWhollyKnown() {
		return v
	}
	v, marks := v.Unmark()
	switch {
	case IsMap(v):
		v = cty.ObjectVal(mapEntries(v, Blank))
	case isList(v):
		v = cty.TupleVal(mapItems(v, Blank))
	default:
		v = cty.StringVal("")
	}
	return v.WithMarks(marks)
}

// Fill replaces the unknown parts of v by the parts of standIn at the same keys. A list
// with an unknown part is replaced whole.
func Fill(v, standIn cty.Value) cty.Value {
	if v.IsWhollyKnown() {
		return v
	}
	if !IsMap(v) || !IsMap(standIn) {
		return standIn
	}
	v, marks := v.Unmark()
	entries := Entries(v)
	for key, other := range Entries(standIn) {
		if element, ok := entries[key]; ok {
			entries[key] = Fill(element, other)
		}
	}
	return cty.ObjectVal(entries).WithMarks(marks)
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
