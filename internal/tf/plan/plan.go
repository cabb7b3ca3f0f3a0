// Package plan reads what an engine says about a plan: its JSON, the text that it prints, and the saved file.
package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/engine"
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
	Address  string
	Type     string
	Provider string // its source address
	// Block is what the instance comes from in the root module: a resource, a module call, or a template's group.
	Block string
	// Own says that the instance is one of the records that furrow renders for itself.
	Own bool

	Action Action
	// Steps spells the action as the engine does. For a replacement it gives the order, as in "create, delete".
	Steps     string
	Deposed   bool // the object is what an earlier replacement left behind
	Tainted   bool // it is replaced because its creation failed
	Requested bool // it is replaced because of -replace
	Triggered bool // it is replaced because of replace_triggered_by
	// ForcedBy names the top-level attributes whose change forces a replacement.
	ForcedBy []string
	Origin   Origin
	// Importing is the id or the identity of the object to import, and null if there is no import.
	Importing cty.Value
	MovedFrom string

	// Before and After are null where there is no object. JSON has no types, so their collections are tuples and
	// objects. The sensitive parts of After are marked in Sensitive, a mask of the same shape.
	Before, After, Sensitive cty.Value
	// ValueType is the real type of the object. It is cty.NilType until [Plan.ReadTypes] is called.
	ValueType cty.Type
}

// Invocation is a call of one of Terraform's actions that the apply will make.
type Invocation struct {
	Address string
	// Trigger and Event are the instance and the event in its life that cause the call. Both are empty under -invoke.
	Trigger, Event string
	Block          string // that of the Trigger, as in Change
	Config         cty.Value
}

// Plan is a plan's JSON, decoded.
type Plan struct {
	JSON        []byte
	Reduced     bool     // JSON is what Conceal left of the engine's
	Changes     []Change // without data sources
	Unchanged   []Change // the objects that stay as they are
	Invocations []Invocation
	Variables   map[string]cty.Value

	Outputs        Outputs
	ChangesOutputs bool
	Drifted        bool // the refresh found changes, which is all that a -refresh-only plan may have
	Drift          []Drift
}

// document is the part of tfjson.Plan that furrow reads. The rest is most of the text, and costly to decode.
type document struct {
	FormatVersion string                          `json:"format_version"`
	EngineVersion string                          `json:"terraform_version,omitempty"`
	Variables     map[string]*tfjson.PlanVariable `json:"variables,omitempty"`
	Resources     []tfjson.ResourceChange         `json:"resource_changes"`
	Invocations   []tfjson.ActionInvocation       `json:"action_invocations,omitempty"`
	Drift         []tfjson.ResourceChange         `json:"resource_drift,omitempty"`
	Outputs       map[string]tfjson.Change        `json:"output_changes"`
	Planned       struct {
		Outputs map[string]struct {
			Type      json.RawMessage `json:"type"`
			Sensitive bool            `json:"sensitive"`
		} `json:"outputs"`
	} `json:"planned_values"`
}

func decodeDocument(text []byte) (*document, error) {
	doc := &document{}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(doc); err != nil {
		return nil, fmt.Errorf("the plan's JSON is damaged: %w", err)
	}
	if major, _, _ := strings.Cut(doc.FormatVersion, "."); major != "0" && major != "1" {
		return nil, fmt.Errorf("the plan's JSON has format version %q, which this furrow cannot read", doc.FormatVersion)
	}
	doc.Resources = slices.DeleteFunc(doc.Resources, func(r tfjson.ResourceChange) bool { return r.Change == nil })
	return doc, nil
}

// Show has the engine decode a saved plan. planning is a call like the one that made the plan, and groups is as for Parse.
func Show(ctx context.Context, planning engine.Invocation, file string, groups map[string]string) (*Plan, error) {
	stdout, err := askLike(ctx, planning, []string{"show"}, "-json", file)
	if err != nil {
		return nil, err
	}
	return Parse(stdout, groups)
}

// askLike returns what a command prints where a plan was made.
func askLike(ctx context.Context, planning engine.Invocation, command []string, items ...string) ([]byte, error) {
	ask := func(flags ...string) ([]byte, error) {
		return planning.With(planning.Args.Only(flags...).WithCommand(command...).With(items...)).Output(ctx)
	}
	stdout, err := ask()
	if err != nil && ctx.Err() == nil && len(planning.Args.Flags(engine.VariableFlags()...)) > 0 {
		// OpenTofu may need variables to decrypt the plan or find modules. Not every engine takes them here.
		if again, againErr := ask(engine.VariableFlags()...); againErr == nil {
			return again, nil
		}
	}
	return stdout, err
}

// Parse reads what "show -json" printed. groups maps each block that a template's expand made to its group.
func Parse(stdout []byte, groups map[string]string) (*Plan, error) {
	text, err := engine.JSON(stdout)
	if err != nil {
		return nil, err
	}
	doc, err := decodeDocument(text)
	if err != nil {
		return nil, err
	}
	blockOf := func(address string) string { return cmp.Or(groups[RootBlock(address)], RootBlock(address)) }
	p := &Plan{JSON: text, Outputs: Outputs{}, Variables: map[string]cty.Value{}, Drifted: len(doc.Drift) > 0, Reduced: doc.EngineVersion == ""}
	for _, resource := range doc.Resources {
		if resource.Mode != tfjson.ManagedResourceMode {
			continue
		}
		change := newChange(resource)
		if change.Block = blockOf(change.Address); change.Action == NoOp {
			p.Unchanged = append(p.Unchanged, change)
		} else {
			p.Changes = append(p.Changes, change)
		}
	}
	for _, call := range doc.Invocations {
		trigger := cmp.Or(call.LifecycleActionTrigger, &tfjson.LifecycleActionTrigger{})
		p.Invocations = append(p.Invocations, Invocation{
			Address: call.Address, Config: merge(call.ConfigValues, call.ConfigUnknown, true),
			Trigger: trigger.TriggeringResourceAddress, Event: trigger.ActionTriggerEvent, Block: blockOf(trigger.TriggeringResourceAddress),
		})
	}
	for name, variable := range doc.Variables {
		p.Variables[name] = merge(cmp.Or(variable, &tfjson.PlanVariable{}).Value, nil, true)
	}
	p.readDrift(doc)
	return p, p.readOutputs(doc)
}

func (p *Plan) readOutputs(doc *document) error {
	for name, change := range doc.Outputs {
		after, err := newValue(change.After, change.AfterUnknown)
		if err != nil {
			return err
		}
		planned, changes := doc.Planned.Outputs[name], !change.Actions.NoOp()
		p.Outputs[name] = Output{
			Value: after, Type: planned.Type, Changes: changes, Sensitive: planned.Sensitive || anySet(change.AfterSensitive),
			Before: merge(change.Before, change.BeforeSensitive, concealed),
		}
		p.ChangesOutputs = p.ChangesOutputs || changes
	}
	return nil
}

func newChange(r tfjson.ResourceChange) Change {
	var steps []string
	for _, step := range r.Change.Actions {
		steps = append(steps, string(step))
	}
	c := Change{
		Address: r.Address, Type: r.Type, Provider: r.ProviderName, Own: IsOwn(r.Address), Steps: strings.Join(steps, ", "), Deposed: r.DeposedKey != "",
		Tainted: r.ActionReason == tfjson.ActionReasonReplaceBecauseTainted, Requested: r.ActionReason == tfjson.ActionReasonReplaceByRequest,
		Triggered: r.ActionReason == tfjson.ActionReasonReplaceByTriggers, ForcedBy: forcingAttributes(r.Change),
		Before:    merge(r.Change.Before, r.Change.BeforeSensitive, concealed),
		After:     merge(r.Change.After, r.Change.AfterUnknown, true),
		Sensitive: merge(r.Change.AfterSensitive, nil, true),
		Importing: importedObject(r.Change.Importing),
	}
	if r.PreviousAddress != r.Address {
		c.MovedFrom = r.PreviousAddress
	}
	switch c.Action = Action(c.Steps); {
	case len(steps) == 2 && slices.Contains(steps, "create"):
		c.Action = Replace
	case c.Action == NoOp && !c.Importing.IsNull():
		c.Action = Import
	case c.Action == NoOp && c.MovedFrom != "":
		c.Action = Move
	}
	if c.Action != Create && c.Before.IsNull() { // the first release concealed a plan by dropping these
		c.Before = cty.DynamicVal
	}
	return c
}

func importedObject(importing *tfjson.Importing) cty.Value {
	switch {
	case importing == nil:
		return cty.NullVal(cty.DynamicPseudoType)
	case importing.Identity != nil:
		return merge(importing.Identity, nil, true)
	case importing.ID != "":
		return cty.StringVal(importing.ID)
	}
	return cty.DynamicVal
}
