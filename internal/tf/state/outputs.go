package state

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
)

// Outputs are a root module's outputs by name, as a state holds them and as "output -json" prints them.
type Outputs map[string]Output

// Output is one output. Its fields are in the order in which the engines print them.
type Output struct {
	Sensitive  bool            `json:"sensitive"`
	Deprecated string          `json:"deprecated,omitempty"`
	Type       json.RawMessage `json:"type"`
	Value      json.RawMessage `json:"value"`
}

// ParseOutputs reads what "output -json" printed.
func ParseOutputs(stdout []byte) (outputs Outputs, _ error) {
	document, err := engine.JSON(stdout)
	if err == nil {
		err = json.Unmarshal(document, &outputs)
	}
	return outputs, err
}

// Lazy returns the outputs as an object in which the sensitive ones are marked.
func (o Outputs) Lazy() *value.Lazy {
	decoders := make(map[string]value.Decoder, len(o))
	for name, output := range o {
		decoders[name] = func() (cty.Value, error) { return output.decode(name) }
	}
	return value.NewLazy(decoders)
}

func (o Output) decode(name string) (cty.Value, error) {
	ty, err := ctyjson.UnmarshalType(o.Type)
	if err != nil {
		return cty.NilVal, fmt.Errorf("output %q has no valid type: %w", name, err)
	}
	v, err := ctyjson.Unmarshal(o.Value, ty)
	if err != nil {
		return cty.NilVal, fmt.Errorf("output %q does not match its type", name) // err may quote a secret
	}
	if o.Sensitive {
		v = v.Mark(value.Sensitive)
	}
	return v, nil
}

// CanPrint reports whether args is a form of "output" that Outputs.Print knows.
func CanPrint(args engine.Args) bool {
	names := args.Positional()
	if args.Command() != "output" || args.Has("-chdir") || len(args.Without("-json", "-raw", "-no-color").FlagList()) > 0 {
		return false
	}
	if args.Has("-raw") {
		return !args.Has("-json") && len(names) == 1
	}
	return args.Has("-json") && len(names) <= 1
}

// Print returns the bytes that the engine would print. It reports false wherever the engine would warn or fail instead.
func (o Outputs) Print(args engine.Args) ([]byte, bool) {
	names := args.Positional()
	if len(names) == 0 {
		text, err := json.MarshalIndent(o, "", "  ")
		return append(text, '\n'), err == nil && len(o) > 0
	}
	output, ok := o[names[0]]
	if !ok || string(output.Value) == "null" {
		return nil, false
	}
	if args.Has("-raw") {
		var text string
		err := json.Unmarshal(output.Value, &text)
		return []byte(text), err == nil
	}
	text, err := json.Marshal(output.Value)
	return append(text, '\n'), err == nil
}
