package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/tf/state"
)

// This file tells whether the engine, given a saved plan, would do anything at all. In any doubt it would.

// isIdle reports whether a tfplan message has no change, drift, action, error or open check. A field that a later engine
// adds may be any of those.
func isIdle(message []byte) bool {
	// Besides those with names: the format's and the engine's version, the relevant attributes, the time, the results of
	// functions, two flags that sum the plan up, and the names of ephemeral variables.
	inert := []protowire.Number{variablesField, targetsField, excludesField, backendField, replaceField, modeField, 1, 14, 15, 21, 22, 25, 26, 28}
	const passed = "\x01"
	for number, content := range fields(message) {
		switch {
		case number == changesField && isNoOp(field(content, 9)) && field(content, 14) == nil: // that is the address before a move
		case number == outputsField && isNoOp(field(content, 2)):
		case number == checksField && string(field(content, 3)) == passed:
		case !slices.Contains(inert, number):
			return false
		}
	}
	return true
}

// isNoOp reports whether a Change message has neither an action nor an import.
func isNoOp(change []byte) bool {
	return change != nil && field(change, 1) == nil && field(change, 5) == nil
}

// Leaves reports whether applying the plan would leave a state just as it is. Even a plan without changes makes the engine
// write what the refresh has found, such as the results of data sources or an upgraded schema.
func (f *File) Leaves(stored *state.File) bool {
	if !f.Idle || stored.Opaque() || stored.Lineage == "" {
		return false
	}
	planned, plannedErr := stateParts(f.State.Raw)
	present, presentErr := stateParts(stored.Raw)
	if plannedErr != nil || presentErr != nil || !slices.Equal(passedChecks(present["check_results"]), slices.Sorted(slices.Values(f.checked))) {
		return false
	}
	delete(planned, "check_results") // a plan has its own in the message
	delete(present, "check_results")
	return maps.EqualFunc(planned, present, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

// stateParts returns the top-level entries of a state, without white space.
func stateParts(text []byte) (parts map[string]json.RawMessage, _ error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, err
	}
	err := json.Unmarshal(compact.Bytes(), &parts)
	return parts, err
}

// readChecks notes the addresses in a CheckResults message: that of a block, and those of its instances.
func (f *File) readChecks(message []byte) {
	for number, content := range fields(message) {
		switch number {
		case 2:
			f.checked = append(f.checked, string(content))
		case 4:
			f.checked = append(f.checked, string(field(content, 1)))
		}
	}
}

// passedChecks is readChecks for a state's results, in order. A block whose checks have not passed has no address.
func passedChecks(text json.RawMessage) (addresses []string) {
	var results []struct {
		Address string `json:"config_addr"`
		Status  string `json:"status"`
		Objects []struct {
			Address string `json:"object_addr"`
		} `json:"objects"`
	}
	_ = json.Unmarshal(text, &results) // an old state has none
	for _, result := range results {
		if result.Status != "pass" {
			result.Address = ""
		}
		addresses = append(addresses, result.Address)
		for _, object := range result.Objects {
			addresses = append(addresses, object.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}
