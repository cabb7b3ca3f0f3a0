package plan

import (
	"bytes"
	"encoding/json"
	"slices"
)

// JSONWithoutOwn returns the plan's JSON without the changes of furrow's own records, for a program that judges it.
func (p *Plan) JSONWithoutOwn() ([]byte, error) {
	if !bytes.Contains(p.JSON, []byte("terraform_data.furrow_")) {
		return p.JSON, nil
	}
	var doc map[string]json.RawMessage
	var changes []json.RawMessage
	if err := json.Unmarshal(p.JSON, &doc); err != nil || doc["resource_changes"] == nil {
		return p.JSON, err
	}
	err := json.Unmarshal(doc["resource_changes"], &changes)
	if err != nil {
		return nil, err
	}
	doc["resource_changes"], err = json.Marshal(slices.DeleteFunc(changes, func(text json.RawMessage) bool {
		var change struct{ Address string }
		return json.Unmarshal(text, &change) == nil && IsOwn(change.Address)
	}))
	if err != nil {
		return nil, err
	}
	return json.Marshal(doc)
}
