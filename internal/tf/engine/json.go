package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// JSON returns the document in what a command printed under -json, without the lines that a wrapper script put around it.
func JSON(stdout []byte) (json.RawMessage, error) {
	offset := 0
	for line := range bytes.Lines(stdout) {
		if bytes.HasPrefix(line, []byte("{")) {
			var document json.RawMessage
			if err := json.NewDecoder(bytes.NewReader(stdout[offset:])).Decode(&document); err != nil {
				return nil, fmt.Errorf("the JSON that the engine printed is damaged: %w", err)
			}
			return document, nil
		}
		offset += len(line)
	}
	return nil, errors.New("the engine printed no JSON")
}
