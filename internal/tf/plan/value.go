package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A tree is decoded JSON: the maps, slices and scalars of encoding/json, with each number as a json.Number.
type tree = any

// Value is a planned value as the engine spells it: its known parts, and a mask that is true where it is unknown.
type Value struct {
	Known   json.RawMessage `json:"known,omitempty"`
	Unknown json.RawMessage `json:"unknown,omitempty"`
}

func newValue(known, mask tree) (v Value, err error) {
	if v.Known, err = json.Marshal(known); err == nil {
		v.Unknown, err = json.Marshal(mask)
	}
	return v, err
}

// Decode joins the two halves. JSON has no types, so collections are tuples and objects, and an unknown has no type.
func (v Value) Decode() (cty.Value, error) {
	var halves [2]tree
	for i, text := range []json.RawMessage{v.Known, v.Unknown} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&halves[i]); err != nil && len(text) > 0 {
			return cty.NilVal, err
		}
	}
	return merge(halves[0], halves[1], true), nil
}

// merge returns known as a value that is unknown wherever mask, a tree of the same shape, holds flag.
func merge(known, mask, flag tree) cty.Value {
	if mask == flag {
		return cty.DynamicVal
	}
	switch known := known.(type) {
	case map[string]tree:
		masks, _ := mask.(map[string]tree)
		attrs := make(map[string]cty.Value, len(known))
		for name, part := range known {
			attrs[name] = merge(part, masks[name], flag)
		}
		for name, part := range masks {
			if part == flag { // the known half leaves such an attribute out
				attrs[name] = cty.DynamicVal
			}
		}
		return cty.ObjectVal(attrs)
	case []tree:
		masks := maskItems(mask, len(known))
		items := make([]cty.Value, len(known))
		for i, part := range known {
			items[i] = merge(part, masks[i], flag)
		}
		return cty.TupleVal(items)
	case string:
		return cty.StringVal(known)
	case bool:
		return cty.BoolVal(known)
	case json.Number:
		if number, err := cty.ParseNumberVal(known.String()); err == nil {
			return number
		}
		return cty.UnknownVal(cty.Number) // its exponent is out of range
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// maskItems returns the masks of a list's items, which the engine leaves out where none is set.
func maskItems(mask tree, length int) []tree {
	items, _ := mask.([]tree)
	return append(slices.Clone(items), make([]tree, max(length-len(items), 0))...)
}

// anySet reports whether a mask is true anywhere.
func anySet(mask tree) bool {
	switch mask := mask.(type) {
	case map[string]tree:
		return slices.ContainsFunc(slices.Collect(maps.Values(mask)), anySet)
	case []tree:
		return slices.ContainsFunc(mask, anySet)
	}
	return mask == true
}

// MarkedAfter is After with its sensitive parts marked.
func (c Change) MarkedAfter() cty.Value {
	marked, _ := cty.Transform(c.After, func(path cty.Path, part cty.Value) (cty.Value, error) {
		if flag, err := path.Apply(c.Sensitive); err == nil && flag.RawEquals(cty.True) {
			return part.Mark(value.Sensitive), nil
		}
		return part, nil
	})
	return marked
}
