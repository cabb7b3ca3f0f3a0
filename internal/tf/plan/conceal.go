package plan

import (
	"encoding/json"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// concealed stands in the mask before_sensitive where Conceal has removed a former value.
const concealed = "concealed"

// Conceal reduces a plan's JSON to what Parse reads, and makes unknown each value that is sensitive or holds one of
// the secrets. What remains is no more than the engine prints.
func Conceal(text []byte, secrets []string) ([]byte, error) {
	doc, err := decodeDocument(text)
	if err != nil {
		return nil, err
	}
	c := concealer(secrets)
	doc.Variables, doc.EngineVersion = nil, ""
	clear(doc.Drift) // only their number is kept
	for _, resource := range doc.Resources {
		*resource.Change = c.change(*resource.Change)
	}
	for name, change := range doc.Outputs {
		doc.Outputs[name] = c.change(change)
	}
	for i := range doc.Invocations {
		call := &doc.Invocations[i]
		call.ConfigValues, call.ConfigUnknown = c.value(call.ConfigValues, call.ConfigUnknown, call.ConfigSensitive, true)
	}
	return json.Marshal(doc)
}

// A concealer holds the strings that are secret although the engine does not know it.
type concealer []string

func (c concealer) isSecret(text string) bool {
	return slices.ContainsFunc(c, func(secret string) bool { return strings.Contains(text, secret) })
}

func (c concealer) change(whole tfjson.Change) tfjson.Change {
	kept := tfjson.Change{Actions: whole.Actions, Importing: whole.Importing}
	kept.Before, kept.BeforeSensitive = c.value(whole.Before, nil, whole.BeforeSensitive, concealed)
	kept.After, kept.AfterUnknown = c.value(whole.After, whole.AfterUnknown, whole.AfterSensitive, true)
	if imported := whole.Importing; imported != nil && (c.isSecret(imported.ID) || imported.Identity != nil && len(c) > 0) {
		kept.Importing = &tfjson.Importing{}
	}
	return kept
}

// value removes the secret parts of known, and sets flag for each in the mask of its unknown parts.
func (c concealer) value(known, unknown, sensitive, flag tree) (newKnown, newUnknown tree) {
	if text, ok := known.(string); sensitive == true || ok && c.isSecret(text) {
		return nil, flag
	}
	switch known := known.(type) {
	case map[string]tree:
		unknowns, _ := unknown.(map[string]tree)
		sensitives, _ := sensitive.(map[string]tree)
		if unknowns == nil {
			unknowns = map[string]tree{}
		}
		for name, part := range known {
			if c.isSecret(name) {
				return nil, flag
			}
			known[name], unknowns[name] = c.value(part, unknowns[name], sensitives[name], flag)
		}
		return known, unknowns
	case []tree:
		unknowns, sensitives := maskItems(unknown, len(known)), maskItems(sensitive, len(known))
		for i, part := range known {
			known[i], unknowns[i] = c.value(part, unknowns[i], sensitives[i], flag)
		}
		return known, unknowns
	}
	return known, unknown
}
