package tfplan

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/marks"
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

func decodeJSON(data json.RawMessage) (tree any, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return tree, decoder.Decode(&tree)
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
func Encode(value cty.Value) (v Value, err error) {
	known, mask := split(marks.Plain(value))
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

// Output is the planned value of a root module's output.
type Output struct {
	Value
	Type      json.RawMessage `json:"type,omitempty"` // only that of a wholly known value
	Sensitive bool            `json:"sensitive,omitempty"`
	Changes   bool            `json:"changes,omitempty"`
}

// UnknownOutput is an output about which a plan says nothing.
func UnknownOutput(sensitive bool) Output {
	return Output{Value: Value{Unknown: json.RawMessage("true")}, Sensitive: sensitive, Changes: true}
}

// Outputs are planned outputs by name. They survive a round trip through JSON, and may hold secrets.
type Outputs map[string]Output

// Object returns the outputs as reading the state after an apply would, so without those that are null. Sensitive
// ones are marked, and each unknown part is marked as awaited from the named unit.
func (o Outputs) Object(unit string) (cty.Value, error) {
	attrs := make(map[string]cty.Value, len(o))
	for name, output := range o {
		value, err := output.decode()
		if err != nil {
			return cty.NilVal, fmt.Errorf("the planned output %q of %s is damaged", name, unit) // err may quote a secret
		}
		if value.IsNull() {
			continue
		}
		value, _ = cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
			if part.IsKnown() {
				return part, nil
			}
			return part.Mark(marks.Awaited{Unit: unit, Output: name}), nil
		})
		if output.Sensitive {
			value = value.Mark(marks.Sensitive)
		}
		attrs[name] = value
	}
	return cty.ObjectVal(attrs), nil
}

func (o Output) decode() (cty.Value, error) {
	value, err := o.Decode()
	if err != nil || len(o.Type) == 0 || value.IsNull() || !value.IsWhollyKnown() {
		return value, err
	}
	ty, err := ctyjson.UnmarshalType(o.Type)
	if err != nil {
		return cty.NilVal, err
	}
	return ctyjson.Unmarshal(o.Known, ty)
}
