package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

const samplePlan = `a wrapper's greeting
{"format_version": "1.2",
 "resource_changes": [
  {"address": "a.new", "mode": "managed", "change": {"actions": ["create"],
    "after": {"password": "hunter2", "url": "x:token@host", "tags": ["shown", "hunter2"]}, "after_unknown": {"id": true},
    "after_sensitive": {"password": true, "tags": [false, true]}}},
  {"address": "a.swap", "mode": "managed", "action_reason": "replace_because_tainted", "change": {"actions": ["create", "delete"]}},
  {"address": "a.same", "mode": "managed", "change": {"actions": ["no-op"]}},
  {"address": "a.here", "previous_address": "a.there", "mode": "managed", "change": {"actions": ["no-op"]}},
  {"address": "data.a.b", "mode": "data", "change": {"actions": ["read"]}}],
 "output_changes": {
  "half": {"actions": ["create"], "after": [{"n": 9007199254740993}, null], "after_unknown": [{"id": true}, true]},
  "typed": {"actions": ["no-op"], "after": ["a"], "after_unknown": false, "after_sensitive": true},
  "gone": {"actions": ["delete"], "after": null, "after_unknown": false}},
 "planned_values": {"outputs": {"typed": {"sensitive": true, "type": ["set", "string"], "value": ["a"]}}}}`

func TestOutputsKeepKnownPartsTypesAndSecrecy(t *testing.T) {
	plan, err := Parse([]byte(samplePlan), nil)
	if err != nil {
		t.Fatal(err)
	}
	if want := (Outline{Counts{Add: 1, Replace: 1}, true, true}); plan.Outline() != want || len(plan.Changes) != 3 || plan.Changes[2].Action != Move {
		t.Errorf("got %+v with %+v", plan.Outline(), plan.Changes)
	}
	var carried Outputs
	if data, err := json.Marshal(plan.Outputs); err != nil || json.Unmarshal(data, &carried) != nil {
		t.Fatal("the outputs did not survive JSON")
	}
	got, err := carried.Lazy("net").Whole()
	unknown := cty.DynamicVal.Mark(value.Awaited{Unit: "net", Output: "half"})
	want := cty.ObjectVal(map[string]cty.Value{
		"half":  unknown, // JSON does not say whether it is a set
		"typed": cty.SetVal([]cty.Value{cty.StringVal("a")}).Mark(value.Sensitive),
	})
	if err != nil || !got.RawEquals(want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "no JSON", `{"format_version": "2.0"}`, samplePlan[:200], `{"format_version": "1.0", "resource_changes": 1}`} {
		if _, err := Parse([]byte(text), nil); err == nil {
			t.Errorf("no error for %q", text)
		}
	}
}

func TestConcealLeavesOnlyWhatIsPrinted(t *testing.T) {
	parsed, _ := Parse([]byte(samplePlan), nil)
	concealed, err := Conceal(parsed.JSON, []string{"token"})
	if text := string(concealed); err != nil || strings.Contains(text, "hunter2") || strings.Contains(text, "token") {
		t.Fatalf("got %s, %v", text, err)
	}
	plan, err := Parse(concealed, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := plan.Changes[0].After
	want := cty.ObjectVal(map[string]cty.Value{
		"id": cty.DynamicVal, "password": cty.DynamicVal, "url": cty.DynamicVal,
		"tags": cty.TupleVal([]cty.Value{cty.StringVal("shown"), cty.DynamicVal}),
	})
	if !got.RawEquals(want) {
		t.Errorf("got %#v", got)
	}
}

func TestListener(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want *Outline // nil: not sure
	}{
		"unchanged": {"\x1b[0m\x1b[1m\x1b[32mNo changes.\x1b[0m\x1b[1m Your infrastructure matches\n", &Outline{}},
		"replaced": {
			"\x1b[0m\x1b[31m-\x1b[0m/\x1b[32m+\x1b[0m resource \"a\" \"b\" {\r\n\x1b[1mPlan:\x1b[0m 1 to import, 3 to add, 2 to change, 1 to destroy.\r\n",
			&Outline{Counts{Add: 2, Change: 2, Replace: 1}, true, false},
		},
		"a value that looks like a verdict": {
			"      + input = <<-EOT\n    No changes. \n    Changes to Outputs:\nPlan: 1 to add, 0 to change, 0 to destroy.\n",
			&Outline{Counts{Add: 1}, true, false},
		},
		"a record of furrow's": {
			"\x1b[1m  # module.m[\"a b\"].terraform_data.furrow_x\x1b[0m will be created\n  # a.furrow_x will be created\nPlan: 2 to add, 0 to change, 0 to destroy.\n",
			&Outline{Counts{Add: 1}, true, false},
		},
		"outputs only": {"Changes to Outputs:\n  + a = 1\n", &Outline{Changes: true, ChangesOutputs: true}},
		"json": {
			`{"type":"planned_change","change":{"action":"replace"}}` + "\n" + `{"type":"change_summary","changes":{"add":1,"remove":1}}` + "\n" +
				`{"type":"outputs","outputs":{"a":{"action":"noop"}}}` + "\n",
			&Outline{Counts{Replace: 1}, true, false},
		},
		"silence":      {"", nil},
		"new wording":  {"Plan: 1 to build.\n", nil},
		"two verdicts": {"No changes. \nPlan: 1 to add, 0 to change, 0 to destroy.\n", nil},
	} {
		var l Listener
		for i := range len(c.text) {
			_, _ = l.Write([]byte{c.text[i]})
		}
		if got, sure := l.Outline(); sure != (c.want != nil) || sure && got != *c.want {
			t.Errorf("%s: got %+v, %v", name, got, sure)
		}
	}
}

func TestAnOutputKeepsTheTypesOfItsUnknownParts(t *testing.T) {
	want := cty.ObjectVal(map[string]cty.Value{
		"big": cty.MustParseNumberVal("12345678901234567890123"), "any": cty.DynamicVal, "null": cty.NullVal(cty.Number),
		"ids": cty.UnknownVal(cty.Set(cty.String)).RefineNotNull(), "zones": cty.SetVal([]cty.Value{cty.StringVal("a")}),
	})
	if got, err := NewOutput(want, false).Typed(); err != nil || !got.RawEquals(want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestConcealDropsSecretPriorValues(t *testing.T) {
	document := `{"format_version": "1.2", "resource_drift": [{"change": {"before": "hunter2"}}], "resource_changes": [
		{"address": "a.b", "mode": "managed", "change": {"actions": ["delete"], "before": {"id": "hunter2"}, "before_sensitive": {"id": true}}}]}`
	if got, err := Conceal([]byte(document), nil); err != nil || strings.Contains(string(got), "hunter2") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRootBlock(t *testing.T) {
	for address, want := range map[string]string{
		"a.b": "a.b", `a.b["x.y"]`: "a.b", `module.m["k"].a.b`: "module.m", "module.m.module.n.a.b[0]": "module.m", "data.a.b[1]": "data.a.b",
	} {
		if got := RootBlock(address); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

// Whatever an engine prints, nothing panics, and a plan that can be read can still be read once it is concealed.
func FuzzReaders(f *testing.F) {
	f.Add(samplePlan)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = new(Listener).Write([]byte(text))
		plan, err := Parse([]byte(text), nil)
		if err != nil {
			return
		}
		_, _ = plan.Outputs.Lazy("unit").Whole()
		concealed, err := Conceal(plan.JSON, []string{"a"})
		if err == nil {
			_, err = Parse(concealed, nil)
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestForgettingAndCreatingIsAReplacement(t *testing.T) {
	plan, err := Parse([]byte(`{"format_version": "1.2", "resource_changes": [{"address": "a.b", "mode": "managed", "change": {"actions": ["forget", "create"]}}]}`), nil)
	if err != nil || plan.Changes[0].Action != Replace || plan.Changes[0].Steps != "forget, create" {
		t.Errorf("got %+v and %v", plan, err)
	}
}
