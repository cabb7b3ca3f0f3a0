package approval

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/plan"
)

// object decodes JSON in which the string "?" stands for an unknown.
func object(text string) cty.Value {
	known, err := plan.Value{Known: json.RawMessage(text)}.Decode()
	if err != nil {
		panic(err)
	}
	v, _ := cty.Transform(known, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.RawEquals(cty.StringVal("?")) {
			return cty.DynamicVal, nil
		}
		return part, nil
	})
	return v
}

func change(address string, action plan.Action, edits ...func(*plan.Change)) plan.Change {
	c := plan.Change{Address: address, Block: plan.RootBlock(address), Action: action, Before: object(`{}`), After: object(`{}`), Importing: object(`null`)}
	switch action {
	case plan.Create:
		c.Before = object(`null`)
	case plan.Delete, plan.Forget:
		c.After = object(`null`)
	}
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func before(text string) func(*plan.Change) { return func(c *plan.Change) { c.Before = object(text) } }
func after(text string) func(*plan.Change)  { return func(c *plan.Change) { c.After = object(text) } }
func importing(text string) func(*plan.Change) {
	return func(c *plan.Change) { c.Importing = object(text) }
}
func steps(text string) func(*plan.Change)   { return func(c *plan.Change) { c.Steps = text } }
func inGroup(name string) func(*plan.Change) { return func(c *plan.Change) { c.Block = name } }
func tainted(c *plan.Change)                 { c.Tainted = true }
func deposed(c *plan.Change)                 { c.Deposed = true }

func changes(all ...plan.Change) *plan.Plan { return &plan.Plan{Changes: all} }

// outcome is "" for a plan that may be applied.
func outcome(c Comparison) (text string) {
	v := c.Verdict()
	for _, breach := range v.Breaches {
		text += breach.Address + " " + breach.Text
	}
	return text + strings.Repeat("ask", len(v.Unseen))
}

func TestAnActionShrinksOnlyForAReason(t *testing.T) {
	actions := []plan.Action{plan.Create, plan.Update, plan.Replace, plan.Delete, plan.Forget}
	for _, c := range []struct {
		unknowns bool
		history  History
		replace  []plan.Action // what an approved replacement may become
	}{
		{false, Untouched, nil},
		{true, Untouched, []plan.Action{plan.Update}},
		{false, OwnProgress, []plan.Action{plan.Create}},
	} {
		for _, promised := range actions {
			for _, actual := range actions {
				got := outcome(Comparison{
					Record: &Record{Version: formatVersion, Unknowns: c.unknowns}, History: c.history,
					Approved: changes(change("a.b", promised)), Actual: changes(change("a.b", actual)),
				})
				if allowed := promised == actual || promised == plan.Replace && slices.Contains(c.replace, actual); allowed != (got == "") {
					t.Errorf("%+v: %s became %s: %q", c, promised, actual, got)
				}
			}
		}
	}
}

func TestTheWholeChangeIsCompared(t *testing.T) {
	update := func(from, to string) plan.Change { return change("a.b", plan.Update, before(from), after(to)) }
	for name, c := range map[string]struct {
		promised, actual plan.Change
		history          History
		want             string
	}{
		"a creation that failed":      {change("a.b", plan.Create), change("a.b", plan.Replace, tainted), OwnProgress, ""},
		"an object tainted by hand":   {change("a.b", plan.Update), change("a.b", plan.Replace, tainted), Unexplained, "would be replaced"},
		"a deposed object":            {change("a.b", plan.Delete, deposed), change("a.b", plan.Delete), Untouched, "does not have"},
		"the order of a replacement":  {change("a.b", plan.Replace, steps("create, delete")), change("a.b", plan.Replace, steps("delete, create")), Untouched, "order"},
		"a new import":                {change("a.b", plan.Update), change("a.b", plan.Update, importing(`"x"`)), Untouched, "import another"},
		"another import id":           {change("a.b", plan.Import, importing(`"x"`)), change("a.b", plan.Import, importing(`"y"`)), Untouched, "import another"},
		"a later apply":               {update(`{"v": 1}`, `{"v": 2}`), update(`{"v": 3}`, `{"v": 2}`), Unexplained, "than when the plan was made"},
		"a later apply, to be hidden": {update(`{"v": 1}`, `{"v": "?"}`), update(`{"v": 3}`, `{"v": "?"}`), Unexplained, "than when the plan was made"},
		"drift in what is not set":    {update(`{"v": 1, "n": 1}`, `{"v": 2, "n": "?"}`), update(`{"v": 1, "n": 5}`, `{"v": 2, "n": "?"}`), Untouched, ""},
		"another object to destroy":   {change("a.b", plan.Delete, before(`{"id": "x"}`)), change("a.b", plan.Delete, before(`{"id": "y"}`)), Unexplained, "for id"},
	} {
		got := outcome(Comparison{Record: NewRecord(), History: c.history, Approved: changes(c.promised), Actual: changes(c.actual)})
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAReplacementOnRequestHappensOnce(t *testing.T) {
	for name, c := range map[string]struct {
		former, present string
		history         History
		noted           []string
		want            string
	}{
		"a new id":                 {`{"id": "x"}`, `{"id": "y"}`, Unexplained, nil, "done"},
		"the same id":              {`{"id": "x"}`, `{"id": "x"}`, Unexplained, nil, ""},
		"no id, and noted":         {`{}`, `{}`, OwnProgress, []string{"a.b"}, "done"},
		"a secret id, and noted":   {`{"id": "?"}`, `{"id": "y"}`, Unexplained, []string{"a.b"}, "done"},
		"no id, and not reached":   {`{}`, `{}`, OwnProgress, nil, ""},
		"noted, but never written": {`{}`, `{}`, Untouched, []string{"a.b"}, ""},
		"no id, and no notes":      {`{}`, `{}`, Unexplained, nil, "may have been replaced already"},
	} {
		actual := change("a.b", plan.Replace, before(c.present))
		actual.Requested = true
		comparison := Comparison{
			Record: &Record{Version: formatVersion, Replaced: c.noted}, History: c.history,
			Approved: changes(change("a.b", plan.Replace, before(c.former))), Actual: changes(actual),
		}
		got := "done"
		if len(comparison.Replaced()) == 0 {
			got = outcome(comparison)
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestKnownValuesMustHold(t *testing.T) {
	for _, c := range []struct {
		promised, actual string
		ok               bool
	}{
		{`"?"`, `"x"`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`"1"`, `1`, false},
		{`null`, `""`, false},
		{`1`, `"?"`, false},
		{`{"a": 1}`, `{"a": 1, "b": 2}`, false},
		{`"/here/repo/f"`, `"/there/f"`, true},
		{`"/here/repo/f"`, `"/there/g"`, false},
		{`"/here/repository"`, `"/theresitory"`, false},
		{`"https://host/here/repo"`, `"https://host/there"`, false},
		{`[1, 2]`, `[2, 1]`, false},
		{`["z", "?"]`, `["z", "a"]`, true},
		{`["?", "z"]`, `["z", "a"]`, false},
		{`["b", "a", "?"]`, `["a", "b", "c"]`, false},
		{`["a", "b", "?"]`, `["b", "a", "c"]`, false},
		{`["z", "?"]`, `["a", "z"]`, false},
		{`["z", "?"]`, `["z"]`, false},
		{`["z", "?"]`, `["a", "b"]`, false},
		{`["z", "?"]`, `["a", "b", "z"]`, false},
	} {
		got := outcome(Comparison{
			Record: &Record{Version: formatVersion, Checkout: Checkout{Root: "/here/repo"}}, Checkout: Checkout{Root: "/there"},
			Approved: changes(change("a.b", plan.Create, after(`{"v": `+c.promised+`}`))),
			Actual:   changes(change("a.b", plan.Create, after(`{"v": `+c.actual+`}`))),
		})
		if want := "a.b would get another value for v than was approved"; c.ok && got != "" || !c.ok && got != want {
			t.Errorf("%s became %s: %q", c.promised, c.actual, got)
		}
	}
}

func TestOnlyTheItemsOfASetMayChangePlaces(t *testing.T) {
	set, list, untold := cty.Set(cty.String), cty.List(cty.String), cty.DynamicPseudoType
	rules := cty.Set(cty.Object(map[string]cty.Type{"port": cty.Number, "hosts": list}))
	for _, c := range []struct {
		ty               cty.Type
		promised, actual string
		ok               bool
	}{
		{list, `["z", "?"]`, `["a", "z"]`, false},
		{list, `["z", "?"]`, `["z"]`, false},
		{set, `["z", "?"]`, `["a", "z"]`, true},
		{set, `["z", "?"]`, `["z"]`, true}, // the unknown item turned out to be there already
		{set, `["z", "?"]`, `["a", "b"]`, false},
		{set, `["z", "?"]`, `["a", "b", "z"]`, false},
		{cty.Map(set), `{"k": ["z", "?"]}`, `{"k": ["a", "z"]}`, true},
		{cty.Tuple([]cty.Type{set, list}), `[["z", "?"], ["z", "?"]]`, `[["a", "z"], ["z", "a"]]`, true},
		{cty.Tuple([]cty.Type{set, list}), `[["z", "?"], ["z", "?"]]`, `[["a", "z"], ["a", "z"]]`, false},
		{rules, `[{"port": 2, "hosts": []}, {"port": 1, "hosts": ["z", "?"]}]`, `[{"port": 1, "hosts": ["z", "a"]}, {"port": 2, "hosts": []}]`, true},
		{rules, `[{"port": 2, "hosts": []}, {"port": 1, "hosts": ["z", "?"]}]`, `[{"port": 1, "hosts": ["a", "z"]}, {"port": 2, "hosts": []}]`, false},
		{untold, `["z", "?"]`, `["a", "z"]`, true},
		{untold, `["?", "z"]`, `["z", "a"]`, false},
		{untold, `["a", "b", "?"]`, `["b", "a", "c"]`, false},
	} {
		actual := change("a.b", plan.Create, after(`{"v": `+c.actual+`}`))
		actual.ValueType = cty.Object(map[string]cty.Type{"v": c.ty})
		got := outcome(Comparison{Record: NewRecord(), Approved: changes(change("a.b", plan.Create, after(`{"v": `+c.promised+`}`))), Actual: changes(actual)})
		if (got == "") != c.ok {
			t.Errorf("%s became %s in a %s: %q", c.promised, c.actual, c.ty.FriendlyName(), got)
		}
	}
}

func TestNothingApprovedIsLeftOut(t *testing.T) {
	promised := changes(change("a.b", plan.Update, before(`{"v": 1}`), after(`{"v": 2}`)))
	for object, want := range map[string]string{`{"v": 2}`: "", `{"v": 1}`: "a.b would not be updated, as the approved plan has it"} {
		actual := &plan.Plan{Unchanged: []plan.Change{change("a.b", plan.NoOp, before(object))}}
		if got := outcome(Comparison{Record: NewRecord(), Approved: promised, Actual: actual, History: Unexplained}); got != want {
			t.Errorf("%s: %q", object, got)
		}
	}
}

func TestOutputsAndActionsMustHold(t *testing.T) {
	output := func(value string) *plan.Plan {
		return &plan.Plan{Outputs: plan.Outputs{"o": {Value: plan.Value{Known: json.RawMessage(value)}, Changes: true}}}
	}
	action := func(config string) *plan.Plan {
		return &plan.Plan{Invocations: []plan.Invocation{{Address: "action.a.b", Config: object(config)}}}
	}
	for i, plans := range [][2]*plan.Plan{{output("1"), output("2")}, {action("1"), action("2")}, {changes(), action("1")}} {
		if got := outcome(Comparison{Record: NewRecord(), Approved: plans[0], Actual: plans[1]}); got == "" {
			t.Errorf("the difference %d is approved", i)
		}
		if got := outcome(Comparison{Record: NewRecord(), Approved: plans[1], Actual: plans[1]}); got != "" {
			t.Errorf("the plan %d differs from itself: %s", i, got)
		}
	}
}

func TestDeferredWork(t *testing.T) {
	r := &Record{
		Version: formatVersion, Code: Code{}, Deferred: true,
		Targets: []string{"a.seen", "a.known_k"}, Waiting: []string{"a.waits", "module.m", "a.group"}, Creating: []string{"a.group_half"},
	}
	for _, c := range []struct {
		actual plan.Change
		want   string
	}{
		{change(`a.waits["k"]`, plan.Create), ""},
		{change(`module.m.a.b[0]`, plan.Update), ""},
		{change("a.group_k", plan.Create, inGroup("a.group")), ""},
		{change("a.group_k", plan.Replace, inGroup("a.group")), "ask"},
		{change("a.group_half", plan.Replace, inGroup("a.group"), tainted), ""},
		{change("a.group_k", plan.Replace, inGroup("a.group"), tainted), "ask"},
		{change("a.undeclared", plan.Delete), "ask"},
		{change("a.seen", plan.Update), "a.seen would be updated, which the approved plan does not have"},
		{change("a.group_lookalike", plan.Create), "a.group_lookalike would be created, which the approved plan does not have"},
		{change("a.known_more", plan.Create, inGroup("a.known")), "a.known_more would be created, which the approved plan does not have"},
	} {
		if got := outcome(Comparison{Record: r, Approved: changes(), Actual: changes(c.actual)}); got != c.want {
			t.Errorf("%+v: %q", c.actual, got)
		}
	}
}
