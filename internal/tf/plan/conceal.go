package plan

import (
	"encoding/json"
	"slices"
	"strings"
)

// Conceal reduces a plan's JSON to what Parse reads, and makes unknown each value that is sensitive or holds one of
// the secrets. What remains is no more than the engine prints.
func Conceal(document []byte, secrets []string) ([]byte, error) {
	var raw jsonPlan
	if err := json.Unmarshal(document, &raw); err != nil {
		return nil, err
	}
	for i := range raw.Resources {
		if err := raw.Resources[i].Change.conceal(secrets); err != nil {
			return nil, err
		}
	}
	for name, change := range raw.Outputs {
		if err := change.conceal(secrets); err != nil {
			return nil, err
		}
		raw.Outputs[name] = change
	}
	return json.Marshal(raw)
}

func (c *jsonChange) conceal(secrets []string) (err error) {
	var trees [3]any
	for i, data := range []json.RawMessage{c.After, c.AfterUnknown, c.AfterSensitive} {
		if trees[i], err = decodeJSON(data); err != nil {
			return err
		}
	}
	known, unknown := conceal(trees[0], trees[1], trees[2], secrets)
	if c.After, err = json.Marshal(known); err != nil {
		return err
	}
	c.AfterUnknown, err = json.Marshal(unknown)
	c.Before, c.AfterSensitive = nil, json.RawMessage("false")
	return err
}

func conceal(known, unknown, sensitive any, secrets []string) (newKnown, newUnknown any) {
	isSecret := func(text string) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) })
	}
	if text, ok := known.(string); sensitive == true || ok && isSecret(text) {
		return nil, true
	}
	switch known := known.(type) {
	case map[string]any:
		unknowns, _ := unknown.(map[string]any)
		sensitives, _ := sensitive.(map[string]any)
		if unknowns == nil {
			unknowns = map[string]any{}
		}
		for name, part := range known {
			if isSecret(name) {
				return nil, true
			}
			known[name], unknowns[name] = conceal(part, unknowns[name], sensitives[name], secrets)
		}
		return known, unknowns
	case []any:
		unknowns, sensitives := maskItems(unknown, len(known)), maskItems(sensitive, len(known))
		for i, part := range known {
			known[i], unknowns[i] = conceal(part, unknowns[i], sensitives[i], secrets)
		}
		return known, unknowns
	}
	return known, unknown
}
