package approval

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

func change(address string, action plan.Action, knownAndMask ...string) plan.Change {
	parts := append(knownAndMask, "", "")
	return plan.Change{Address: address, Action: action, After: plan.Value{Known: json.RawMessage(parts[0]), Unknown: json.RawMessage(parts[1])}}
}

func outcome(r *record, approved []plan.Change, actual plan.Change) string {
	return outcomeIn(&preview.Module{}, r, approved, actual)
}

func outcomeIn(now *preview.Module, r *record, approved []plan.Change, actual plan.Change) (text string) {
	v := r.judge(&plan.Plan{Changes: approved}, &plan.Plan{Changes: []plan.Change{actual}}, now)
	for _, breach := range v.breaches {
		text += breach.address + " " + breach.text
	}
	return text + strings.Repeat("ask", len(v.destructive))
}

func TestActionsMayOnlyShrink(t *testing.T) {
	allowed := map[plan.Action][]plan.Action{
		plan.Create:  {plan.Create},
		plan.Update:  {plan.Update},
		plan.Replace: {plan.Replace, plan.Update, plan.Create},
		plan.Delete:  {plan.Delete},
		plan.Forget:  {plan.Forget},
	}
	for promised, may := range allowed {
		for actual := range allowed {
			got := outcome(&record{}, []plan.Change{change("a.b", promised)}, change("a.b", actual))
			if slices.Contains(may, actual) != (got == "") {
				t.Errorf("%s became %s: %q", promised, actual, got)
			}
		}
	}
}

func TestWhatAFailedApplyLeft(t *testing.T) {
	tainted, deposed, imported := change("a.b", plan.Replace), change("a.b", plan.Delete), change("a.b", plan.Update)
	tainted.Tainted, deposed.Deposed, imported.Imported = true, true, true
	for _, c := range []struct {
		promised, actual plan.Change
		ok               bool
	}{
		{change("a.b", plan.Create), tainted, true},
		{change("a.b", plan.Update), tainted, false},
		{change("a.b", plan.Replace), deposed, true},
		{change("a.b", plan.Update), deposed, false},
		{deposed, deposed, true},
		{deposed, change("a.b", plan.Delete), false},
		{change("a.b", plan.Update), imported, false},
	} {
		if got := outcome(&record{}, []plan.Change{c.promised}, c.actual); c.ok != (got == "") {
			t.Errorf("%+v became %+v: %q", c.promised, c.actual, got)
		}
	}
}

func TestKnownValuesMustHold(t *testing.T) {
	for _, c := range []struct {
		known, mask, actual, actualMask string
		ok                              bool
	}{
		{`{"v": 1}`, `{"id": true}`, `{"v": 1, "id": "x"}`, ``, true},
		{`{"v": 9007199254740993}`, ``, `{"v": 9007199254740992}`, ``, false},
		{`{"v": "1"}`, ``, `{"v": 1}`, ``, false},
		{`{"v": null}`, ``, `{"v": ""}`, ``, false},
		{`{"v": 1}`, ``, `{}`, `{"v": true}`, false},
		{`{"v": {"a": 1}}`, ``, `{"v": {"a": 1, "b": 2}}`, ``, false},
		{`{"v": [1, 2]}`, ``, `{"v": [2, 1]}`, ``, false},
		{`{"v": ["z", null]}`, `{"v": [false, true]}`, `{"v": ["a", "z"]}`, ``, true},
		{`{"v": ["z", null]}`, `{"v": [false, true]}`, `{"v": ["z"]}`, ``, true},
		{`{"v": ["z", null]}`, `{"v": [false, true]}`, `{"v": ["a", "b"]}`, ``, false},
		{`{"v": ["z", null]}`, `{"v": [false, true]}`, `{"v": ["a", "b", "z"]}`, ``, false},
	} {
		got := outcome(&record{}, []plan.Change{change("a.b", plan.Create, c.known, c.mask)}, change("a.b", plan.Create, c.actual, c.actualMask))
		if want := "a.b would get another value for v than was approved"; c.ok && got != "" || !c.ok && got != want {
			t.Errorf("%s became %s: %q", c.known, c.actual, got)
		}
	}
}

func TestOutputsThatWereKnownMustHold(t *testing.T) {
	plan := func(value string) *plan.Plan {
		return &plan.Plan{Outputs: plan.Outputs{"o": {Value: plan.Value{Known: json.RawMessage(value)}, Changes: true}}}
	}
	if v := new(record).judge(plan("1"), plan("2"), &preview.Module{}); len(v.breaches) != 1 {
		t.Errorf("got %+v", v)
	}
}

func TestDeferredWork(t *testing.T) {
	r := &record{
		Deferred: true, Targets: []string{"a.seen", "a.known_k"}, Waiting: []string{"a.waits", "module.m", "a.group"}, Creating: []string{"a.group_half"},
		Module: &preview.Module{
			Blocks: []string{"a.seen", "a.waits", "a.untargeted", "module.m", "module.m.a.b"},
			Groups: []string{"a.group", "a.known"}, Calls: []string{"module.m"},
		},
	}
	now := *r.Module
	now.Blocks = append(now.Blocks, "a.late", "a.group_late", "module.m.a.late")
	tainted := func(address string) plan.Change {
		return plan.Change{Address: address, Action: plan.Replace, Tainted: true}
	}
	for _, c := range []struct {
		actual plan.Change
		want   string
	}{
		{change(`a.waits["k"]`, plan.Create), ""},
		{change(`module.m.a.b[0]`, plan.Update), ""},
		{change("a.group_k", plan.Create), ""},
		{change("a.group_k", plan.Replace), "ask"},
		{change("a.undeclared", plan.Delete), "ask"},
		{change("a.seen", plan.Update), "a.seen would be updated, which the approved plan does not have"},
		{tainted("a.group_half"), ""},
		{tainted("a.group_k"), "ask"},
		{change("a.known_more", plan.Create), "a.known_more would be created, which the approved plan does not have"},
		{change("a.untargeted", plan.Create), "a.untargeted would be created, which the approved plan does not have"},
		{change("a.late", plan.Create), "a.late would be created, but was added after the approval"},
		{change("a.group_late", plan.Create), "a.group_late would be created, but was added after the approval"},
		{change(`module.m["\"]."].a.late[0]`, plan.Create), `module.m["\"]."].a.late[0] would be created, but was added after the approval`},
	} {
		if got := outcomeIn(&now, r, nil, c.actual); got != c.want {
			t.Errorf("%+v: %q", c.actual, got)
		}
	}
}

func TestRecordHoldsNoSecret(t *testing.T) {
	if got := outputsDigest(cty.ObjectVal(map[string]cty.Value{"a": cty.StringVal("x").Mark(value.Sensitive)})); got != "" {
		t.Errorf("a secret has the digest %s", got)
	}
	args := engine.ParseArgs([]string{"plan", "-var-file", "a", "-var", "open=1", "-var=token=2", "-lock=false", "-target", "plan"})
	flags, withheld := storableFlags(args, []string{"open"})
	if !slices.Equal(flags, []string{"-target", "plan", "-var-file=a", "-var=open=1"}) || !slices.Equal(withheld, []string{"token"}) {
		t.Errorf("stored %q and withheld %q", flags, withheld)
	}
	if got := (Set{Dir: "set"}).path("../../x", planFile); !strings.HasPrefix(got, "set") {
		t.Errorf("%s is outside the set", got)
	}
}
