package engine

import "encoding/json"

// CanPrintOutputs reports whether args is a form of "output" that PrintOutputs knows.
func CanPrintOutputs(args Args) bool {
	if len(args.global) > 0 || len(args.Without("-json", "-raw", "-no-color").flags) > 0 {
		return false
	}
	if args.Has("-raw") {
		return !args.Has("-json") && len(args.positional) == 1
	}
	return args.Has("-json") && len(args.positional) <= 1
}

// PrintOutputs returns the bytes that the engine would print for a state of format 4. It reports false wherever the
// engine would warn or fail instead.
func PrintOutputs(state []byte, args Args) ([]byte, bool) {
	var file struct {
		Outputs map[string]struct {
			Sensitive  bool            `json:"sensitive"`
			Deprecated string          `json:"deprecated,omitempty"`
			Type       json.RawMessage `json:"type"`
			Value      json.RawMessage `json:"value"`
		}
	}
	if json.Unmarshal(state, &file) != nil || len(file.Outputs) == 0 {
		return nil, false
	}
	if len(args.positional) == 0 {
		text, err := json.MarshalIndent(file.Outputs, "", "  ")
		return append(text, '\n'), err == nil
	}
	out, ok := file.Outputs[args.positional[0]]
	if !ok || string(out.Value) == "null" {
		return nil, false
	}
	if args.Has("-raw") {
		var text string
		err := json.Unmarshal(out.Value, &text)
		return []byte(text), err == nil
	}
	text, err := json.Marshal(out.Value)
	return append(text, '\n'), err == nil
}
