package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
)

// errOpaqueState is a state file that only the engine can read: it is encrypted, or in a format other than version 4.
var errOpaqueState = errors.New("the state is encrypted or in another format")

type output struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type"`
	Value     json.RawMessage `json:"value"`
}

// ParseOutputs reads what "output -json" printed, as an object in which sensitive outputs are marked. Lines before the
// JSON, such as a wrapper script's, are passed over.
func ParseOutputs(stdout []byte) (cty.Value, error) {
	offset := 0
	for line := range bytes.Lines(stdout) {
		if bytes.HasPrefix(line, []byte("{")) {
			var outputs map[string]output
			if err := json.NewDecoder(bytes.NewReader(stdout[offset:])).Decode(&outputs); err != nil {
				return cty.NilVal, fmt.Errorf("reading the engine's outputs: %w", err)
			}
			return outputObject(outputs)
		}
		offset += len(line)
	}
	return cty.NilVal, errors.New("the engine printed no JSON for its outputs")
}

// StateOutputs reads the root module's outputs from a state file, in the form of ParseOutputs. A state that only the
// engine can read is an error.
func StateOutputs(state []byte) (cty.Value, error) {
	var file struct {
		Version    int               `json:"version"`
		Encryption string            `json:"encryption_version"`
		Outputs    map[string]output `json:"outputs"`
	}
	if err := json.Unmarshal(state, &file); err != nil {
		return cty.NilVal, fmt.Errorf("the state is damaged or incomplete: %w", err)
	}
	if file.Version != 4 || file.Encryption != "" {
		return cty.NilVal, errOpaqueState
	}
	return outputObject(file.Outputs)
}

func outputObject(outputs map[string]output) (cty.Value, error) {
	attrs := make(map[string]cty.Value, len(outputs))
	for name, out := range outputs {
		ty, err := ctyjson.UnmarshalType(out.Type)
		if err != nil {
			return cty.NilVal, fmt.Errorf("output %q has no valid type: %w", name, err)
		}
		val, err := ctyjson.Unmarshal(out.Value, ty)
		if err != nil {
			return cty.NilVal, fmt.Errorf("output %q does not match its type", name) // err may quote a secret
		}
		if out.Sensitive {
			val = val.Mark(value.Sensitive)
		}
		attrs[name] = val
	}
	return cty.ObjectVal(attrs), nil
}
