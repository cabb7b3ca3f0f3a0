package plan

import (
	"bytes"
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
)

// Value is a planned value as the engine spells it: its known parts, and a mask that is true where it is unknown.
type Value struct {
	Known   json.RawMessage `json:"known,omitempty"`
	Unknown json.RawMessage `json:"unknown,omitempty"`
}

// Decode joins the two halves. JSON has no types, so collections are tuples and objects, and an unknown has no type.
func (v Value) Decode() (cty.Value, error) {
	known, err := decodeJSON(v.Known)
	if err != nil {
		return cty.NilVal, err
	}
	mask, err := decodeJSON(v.Unknown)
	if err != nil {
		return cty.NilVal, err
	}
	return merge(known, mask), nil
}

// decodeJSON returns the maps, slices and scalars of encoding/json, with every digit of each number.
func decodeJSON(data json.RawMessage) (tree any, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err
}

func merge(known, mask any) cty.Value {
	if mask == true {
		return cty.DynamicVal
	}
	switch known := known.(type) {
	case map[string]any:
		masks, _ := mask.(map[string]any)
		attrs := make(map[string]cty.Value, len(known))
		for name, part := range known {
			attrs[name] = merge(part, masks[name])
		}
		for name, part := range masks {
			if part == true { // the known half leaves such an attribute out
				attrs[name] = cty.DynamicVal
			}
		}
		return cty.ObjectVal(attrs)
	case []any:
		masks := maskItems(mask, len(known))
		items := make([]cty.Value, len(known))
		for i, part := range known {
			items[i] = merge(part, masks[i])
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

// Encode is the reverse of Decode. It drops marks.
func Encode(val cty.Value) (v Value, err error) {
	known, mask := split(value.Plain(val))
	if v.Known, err = json.Marshal(known); err == nil {
		v.Unknown, err = json.Marshal(mask)
	}
	return v, err
}

func split(value cty.Value) (known, mask any) {
	switch ty := value.Type(); {
	case !value.IsKnown():
		return nil, true
	case value.IsNull():
		return nil, false
	case ty.IsPrimitiveType():
		return ctyjson.SimpleJSONValue{Value: value}, false
	case ty.IsMapType() || ty.IsObjectType():
		attrs, masks := map[string]any{}, map[string]any{}
		for name, part := range value.AsValueMap() {
			attrs[name], masks[name] = split(part)
		}
		return attrs, masks
	}
	items, masks := make([]any, value.LengthInt()), make([]any, value.LengthInt())
	for i, part := range value.AsValueSlice() {
		items[i], masks[i] = split(part)
	}
	return items, masks
}

// maskItems returns the masks of a list's items, which the engine leaves out where none is set.
func maskItems(mask any, length int) []any {
	items, _ := mask.([]any)
	return append(items, make([]any, max(length-len(items), 0))...)
}
