package plan

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
)

// Output is the planned value of a root module's output.
type Output struct {
	Value
	Type      json.RawMessage `json:"type,omitempty"` // only that of a wholly known value
	Sensitive bool            `json:"sensitive,omitempty"`
	Changes   bool            `json:"changes,omitempty"`
	// Before is the value in the state. It is set only in a Plan.
	Before cty.Value `json:"-"`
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
		val, err := output.decode()
		if err != nil {
			return cty.NilVal, fmt.Errorf("the planned output %q of %s is damaged", name, unit) // err may quote a secret
		}
		if val.IsNull() {
			continue
		}
		val, _ = cty.Transform(val, func(_ cty.Path, part cty.Value) (cty.Value, error) {
			if part.IsKnown() {
				return part, nil
			}
			return part.Mark(value.Awaited{Unit: unit, Output: name}), nil
		})
		if output.Sensitive {
			val = val.Mark(value.Sensitive)
		}
		attrs[name] = val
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
