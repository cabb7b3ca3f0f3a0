package plan

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"furrow/internal/lang/value"
)

// Output is the planned value of a root module's output.
type Output struct {
	// Exact is the value as a saved plan holds it: in MessagePack, with the type of every part, known or not.
	Exact []byte `json:"exact,omitempty"`
	// Value and Type come from the plan's JSON, which gives the type only of a value that is wholly known.
	Value
	Type json.RawMessage `json:"type,omitempty"`

	Sensitive bool `json:"sensitive,omitempty"`
	Changes   bool `json:"changes,omitempty"`
	// Before is the value in the state. It is set only in a Plan.
	Before cty.Value `json:"-"`
}

// NewOutput is an output that is about to get a value, which may have unknown parts.
func NewOutput(v cty.Value, sensitive bool) Output {
	exact, err := msgpack.Marshal(value.Plain(v), cty.DynamicPseudoType)
	if err != nil {
		return NewOutput(cty.DynamicVal, sensitive)
	}
	return Output{Exact: exact, Sensitive: sensitive, Changes: true}
}

// Typed returns the value with its exact type. A collection whose type is not to be had is unknown as a whole, because
// JSON does not tell a set from a list, or a map from an object.
func (o Output) Typed() (cty.Value, error) {
	if o.Exact != nil {
		return msgpack.Unmarshal(o.Exact, cty.DynamicPseudoType)
	}
	v, err := o.Decode()
	switch {
	case err != nil || v.IsNull() || v.Type().IsPrimitiveType():
		return v, err
	case len(o.Type) == 0 || !v.IsWhollyKnown():
		return cty.DynamicVal, nil
	}
	ty, err := ctyjson.UnmarshalType(o.Type)
	if err != nil {
		return cty.NilVal, err
	}
	return ctyjson.Unmarshal(o.Known, ty)
}

// Outputs are planned outputs by name. They survive a round trip through JSON, and may hold secrets.
type Outputs map[string]Output

// Change reports whether applying the plan changes any of the outputs.
func (o Outputs) Change() bool {
	for _, output := range o {
		if output.Changes {
			return true
		}
	}
	return false
}

// Lazy returns the outputs as reading the state after an apply would, so without those that are null. Sensitive
// ones are marked, and each unknown part is marked as awaited from the named unit.
func (o Outputs) Lazy(unit string) *value.Lazy {
	decoders := make(map[string]value.Decoder, len(o))
	for name, output := range o {
		if !output.isNull() {
			decoders[name] = func() (cty.Value, error) { return output.decode(unit, name) }
		}
	}
	return value.NewLazy(decoders)
}

// isNull decodes only a value that may be null. In MessagePack a null ends with one certain byte, whatever its type.
func (o Output) isNull() bool {
	if o.Exact != nil && !bytes.HasSuffix(o.Exact, []byte{0xc0}) {
		return false
	}
	v, err := o.Typed()
	return err == nil && v.IsNull()
}

func (o Output) decode(unit, name string) (cty.Value, error) {
	v, err := o.Typed()
	if err != nil {
		return cty.NilVal, fmt.Errorf("the planned output %q of %s is damaged", name, unit) // err may quote a secret
	}
	v = value.PlaceAwaited(v, func() []value.Awaited { return []value.Awaited{{Unit: unit, Output: name}} })
	if o.Sensitive {
		v = v.Mark(value.Sensitive)
	}
	return v, nil
}
