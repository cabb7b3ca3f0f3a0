package value

import "github.com/zclconf/go-cty/cty"

// This file combines and reshapes cty values that may hold marks and unknown parts.
// Nothing here turns an unknown value into a known one, or drops a sensitive mark, unless
// that is its stated purpose.

// IsMap reports whether v is a map or object that is known and not null.
func IsMap(v cty.Value) bool {
	return IsMapping(v.Type()) && v.IsKnown() && !v.IsNull()
}

func isList(v cty.Value) bool {
	return IsSequence(v.Type()) && v.IsKnown() && !v.IsNull()
}

// IsMapping reports whether values of a type have elements with string keys.
func IsMapping(t cty.Type) bool { return t.IsObjectType() || t.IsMapType() }

// IsSequence reports whether values of a type have elements without keys.
func IsSequence(t cty.Type) bool { return t.IsTupleType() || t.IsListType() || t.IsSetType() }

// Entries returns a new map of the elements of v, each with v's own marks added,
// except for one that covers only the keys. It is nil unless IsMap(v).
func Entries(v cty.Value) map[string]cty.Value {
	if !IsMap(v) {
		return nil
	}
	v, marks := v.Unmark()
	delete(marks, secretKeys{})
	entries := make(map[string]cty.Value, v.LengthInt())
	for key, element := range v.Elements() {
		entries[key.AsString()] = element.WithMarks(marks)
	}
	return entries
}

// MergeDeep merges over into under: maps key by key, and lists by appending. Otherwise over wins,
// even if it is null. Where the outcome depends on an unknown value, it is unknown.
func MergeDeep(under, over cty.Value) cty.Value {
	switch {
	case IsMap(under) && IsMap(over):
		return mergeMaps(under, over, MergeDeep)
	case isList(under) && isList(over) && hasKnownLength(under) && hasKnownLength(over):
		first, firstMarks := under.Unmark()
		second, secondMarks := over.Unmark()
		return cty.TupleVal(append(first.AsValueSlice(), second.AsValueSlice()...)).WithMarks(firstMarks, secondMarks)
	case mayBe(under, IsMapping) && mayBe(over, IsMapping), mayBe(under, IsSequence) && mayBe(over, IsSequence):
		return UnknownFrom(under, over)
	}
	return over
}

// MergeDeepMaps is [MergeDeep], except that a list replaces a list.
func MergeDeepMaps(under, over cty.Value) cty.Value {
	switch {
	case IsMap(under) && IsMap(over):
		return mergeMaps(under, over, MergeDeepMaps)
	case mayBe(under, IsMapping) && mayBe(over, IsMapping):
		return UnknownFrom(under, over)
	}
	return over
}

// MergeShallow merges two maps by their top-level keys. A null one adds nothing.
func MergeShallow(under, over cty.Value) cty.Value {
	switch {
	case over.IsNull():
		return under
	case under.IsNull():
		return over
	case IsMap(under) && IsMap(over):
		return mergeMaps(under, over, func(_, winner cty.Value) cty.Value { return winner })
	}
	return UnknownFrom(under, over)
}

// mergeMaps keeps the marks of both maps on the result, because keys can be secrets too.
func mergeMaps(under, over cty.Value, both func(under, over cty.Value) cty.Value) cty.Value {
	merged := Entries(under)
	for key, value := range Entries(over) {
		if earlier, ok := merged[key]; ok {
			value = both(earlier, value)
		}
		merged[key] = value
	}
	return cty.ObjectVal(merged).WithMarks(KeyMarks(under), KeyMarks(over))
}

// mayBe reports whether v is, or may turn out to be, a value of the given kind that is not null.
func mayBe(v cty.Value, kind func(cty.Type) bool) bool {
	if !v.IsKnown() {
		return v.Type() == cty.DynamicPseudoType || kind(v.Type())
	}
	return !v.IsNull() && kind(v.Type())
}

// hasKnownLength is false for a set whose unknown elements may turn out to be equal.
func hasKnownLength(v cty.Value) bool {
	v, _ = v.Unmark()
	return v.Length().IsKnown()
}

// UnknownFrom returns an unknown value of any type, with every mark found in sources.
func UnknownFrom(sources ...cty.Value) cty.Value {
	result := cty.DynamicVal
	for _, source := range sources {
		_, marks := source.UnmarkDeep()
		result = result.WithMarks(marks)
	}
	return result
}
