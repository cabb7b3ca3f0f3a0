package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestDriftIsToldFromChange(t *testing.T) {
	const recorded = `{"size": 1, "tags": null, "name": "secret"}`
	for _, c := range []struct {
		name, found, actions, after string
		drift                       string
		origin                      Origin
	}{
		{"put back", `{"size": 2, "name": "secret"}`, "update", recorded, "update [size]", FromDrift},
		{"put back and edited", `{"size": 2, "name": "secret"}`, "update", `{"size": 1, "name": "b"}`, "update [size]", FromBoth},
		{"drift that the plan leaves", `{"size": 2, "name": "secret"}`, "update", `{"size": 2, "name": "b"}`, "update [size]", FromCode},
		{"null became empty", `{"size": 1, "tags": {}, "name": "secret"}`, "update", `{"size": 3, "name": "secret"}`, "", FromCode},
		{"made again", "null", "create", recorded, "delete []", FromDrift},
		{"made anew", "null", "create", `{"size": 5, "name": "secret"}`, "delete []", FromBoth},
	} {
		happened := map[bool]string{false: "update", true: "delete"}[c.found == "null"]
		entry := `[{"address": "a.b", "mode": "managed", "change": {"actions": [%q], "before": %s, "after": %s}}]`
		text := `{"format_version": "1.2", "resource_drift": ` + fmt.Sprintf(entry, happened, recorded, c.found) +
			`, "resource_changes": ` + fmt.Sprintf(entry, c.actions, c.found, c.after) + "}"
		p, err := Parse([]byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		drift := ""
		for _, d := range p.Drift {
			drift += fmt.Sprintf("%s %v", d.Action, d.Attributes)
		}
		if drift != c.drift || p.Changes[0].Origin != c.origin {
			t.Errorf("%s: the drift is %q and the origin %q", c.name, drift, p.Changes[0].Origin)
		}
		if reduced, err := Conceal([]byte(text), []string{"secret"}); err != nil || strings.Contains(string(reduced), "secret") {
			t.Errorf("%s: %v: Conceal left %s", c.name, err, reduced)
		}
	}
}
