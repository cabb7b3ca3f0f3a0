// Package tfplan reads what an engine says about a plan: its JSON form, and the text that it prints.
package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Action is what a plan does to one object.
type Action string

// The actions. An engine may have more, which keep their own names.
const (
	NoOp    Action = "no-op"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Import  Action = "import" // and nothing else
	Move    Action = "move"   // and nothing else
)

// Change is the plan for one instance of a managed resource.
type Change struct {
	Address   string
	Action    Action
	Deposed   bool // the object is what an earlier replacement left behind
	Tainted   bool // it is replaced because its creation failed
	Requested bool // it is replaced because of -replace
	Imported  bool
	ID        string // of the object as it was, if it has one
	MovedFrom string
	After     Value
}

// Plan is the part of a plan's JSON that furrow uses.
type Plan struct {
	Changes        []Change // without data sources, and without what stays as it is
	Outputs        Outputs
	ChangesOutputs bool
	Drifted        bool // the refresh found changes, which is all that a -refresh-only plan may have
}

type jsonChange struct {
	Actions        []string        `json:"actions"`
	Before         json.RawMessage `json:"before,omitempty"`
	After          json.RawMessage `json:"after"`
	AfterUnknown   json.RawMessage `json:"after_unknown"`
	AfterSensitive json.RawMessage `json:"after_sensitive"`
	Importing      *struct{}       `json:"importing"`
}

type jsonPlan struct {
	FormatVersion string `json:"format_version"`
	Resources     []struct {
		Address         string     `json:"address"`
		PreviousAddress string     `json:"previous_address"`
		Mode            string     `json:"mode"`
		Deposed         string     `json:"deposed"`
		Reason          string     `json:"action_reason"`
		Change          jsonChange `json:"change"`
	} `json:"resource_changes"`
	Drift   []struct{}            `json:"resource_drift,omitempty"`
	Outputs map[string]jsonChange `json:"output_changes"`
	Planned struct {
		Outputs map[string]struct {
			Type      json.RawMessage `json:"type"`
			Sensitive bool            `json:"sensitive"`
		} `json:"outputs"`
	} `json:"planned_values"`
}

// Document returns the JSON in what "show -json" printed, without lines that a wrapper script put around it.
func Document(stdout []byte) (json.RawMessage, error) {
	offset := 0
	for line := range bytes.Lines(stdout) {
		if bytes.HasPrefix(line, []byte("{")) {
			var document json.RawMessage
			if err := json.NewDecoder(bytes.NewReader(stdout[offset:])).Decode(&document); err != nil {
				return nil, fmt.Errorf("the plan's JSON is damaged: %w", err)
			}
			return document, nil
		}
		offset += len(line)
	}
	return nil, errors.New("the engine printed no JSON for the plan")
}

// Parse reads what "show -json" printed for a plan.
func Parse(stdout []byte) (*Plan, error) {
	document, err := Document(stdout)
	if err != nil {
		return nil, err
	}
	var raw jsonPlan
	if err := json.Unmarshal(document, &raw); err != nil {
		return nil, fmt.Errorf("the plan's JSON is damaged: %w", err)
	}
	if major, _, _ := strings.Cut(raw.FormatVersion, "."); major != "0" && major != "1" {
		return nil, fmt.Errorf("the plan's JSON has format version %q, which this furrow cannot read", raw.FormatVersion)
	}
	plan := &Plan{Changes: raw.changes(), Outputs: Outputs{}, Drifted: len(raw.Drift) > 0}
	for name, change := range raw.Outputs {
		plan.ChangesOutputs = plan.ChangesOutputs || change.action() != NoOp
		planned := raw.Planned.Outputs[name]
		plan.Outputs[name] = Output{
			Value: change.after(), Type: planned.Type, Changes: change.action() != NoOp,
			Sensitive: planned.Sensitive || bytes.Contains(change.AfterSensitive, []byte("true")),
		}
	}
	return plan, nil
}

func (raw *jsonPlan) changes() (changes []Change) {
	for _, r := range raw.Resources {
		change := Change{
			Address: r.Address, Action: r.Change.action(), After: r.Change.after(),
			Deposed: r.Deposed != "", Tainted: r.Reason == "replace_because_tainted", Imported: r.Change.Importing != nil,
			Requested: r.Reason == "replace_by_request", ID: r.Change.priorID(),
		}
		if r.PreviousAddress != r.Address {
			change.MovedFrom = r.PreviousAddress
		}
		if change.Action == NoOp && change.Imported {
			change.Action = Import
		} else if change.Action == NoOp && change.MovedFrom != "" {
			change.Action = Move
		}
		if r.Mode == "managed" && change.Action != NoOp {
			changes = append(changes, change)
		}
	}
	return changes
}

func (c jsonChange) action() Action {
	if len(c.Actions) == 2 && slices.Contains(c.Actions, "create") {
		return Replace
	}
	return Action(strings.Join(c.Actions, " and "))
}

func (c jsonChange) priorID() string {
	var before struct {
		ID string `json:"id"`
	}
	_ = json.Unmarshal(c.Before, &before) // then it has none
	return before.ID
}

func (c jsonChange) after() Value { return Value{Known: c.After, Unknown: c.AfterUnknown} }
