package approval

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/engine"
	"furrow/internal/marks"
	"furrow/internal/stack/preview"
	"furrow/internal/tfplan"
)

func change(address string, action tfplan.Action, knownAndMask ...string) tfplan.Change {
	parts := append(knownAndMask, "", "")
	return tfplan.Change{Address: address, Action: action, After: tfplan.Value{Known: json.RawMessage(parts[0]), Unknown: json.RawMessage(parts[1])}}
}

func outcome(r *record, approved []tfplan.Change, actual tfplan.Change) string {
	return outcomeIn(&preview.Module{}, r, approved, actual)
}

func outcomeIn(now *preview.Module, r *record, approved []tfplan.Change, actual tfplan.Change) (text string) {
	v := r.judge(&tfplan.Plan{Changes: approved}, &tfplan.Plan{Changes: []tfplan.Change{actual}}, now)
	for _, breach := range v.breaches {
		text += breach.address + " " + breach.text
	}
	return text + strings.Repeat("ask", len(v.destructive))
}

func TestActionsMayOnlyShrink(t *testing.T) {
	allowed := map[tfplan.Action][]tfplan.Action{
		tfplan.Create:  {tfplan.Create},
		tfplan.Update:  {tfplan.Update},
		tfplan.Replace: {tfplan.Replace, tfplan.Update, tfplan.Create},
		tfplan.Delete:  {tfplan.Delete},
		tfplan.Forget:  {tfplan.Forget},
	}
	for promised, may := range allowed {
		for actual := range allowed {
			got := outcome(&record{}, []tfplan.Change{change("a.b", promised)}, change("a.b", actual))
			if slices.Contains(may, actual) != (got == "") {
				t.Errorf("%s became %s: %q", promised, actual, got)
			}
		}
	}
}

func TestWhatAFailedApplyLeft(t *testing.T) {
	tainted, deposed, imported := change("a.b", tfplan.Replace), change("a.b", tfplan.Delete), change("a.b", tfplan.Update)
	tainted.Tainted, deposed.Deposed, imported.Imported = true, true, true
	for _, c := range []struct {
		promised, actual tfplan.Change
		ok               bool
	}{
		{change("a.b", tfplan.Create), tainted, true},
		{change("a.b", tfplan.Update), tainted, false},
		{change("a.b", tfplan.Replace), deposed, true},
		{change("a.b", tfplan.Update), deposed, false},
		{deposed, deposed, true},
		{deposed, change("a.b", tfplan.Delete), false},
		{change("a.b", tfplan.Update), imported, false},
	} {
		if got := outcome(&record{}, []tfplan.Change{c.promised}, c.actual); c.ok != (got == "") {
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
		got := outcome(&record{}, []tfplan.Change{change("a.b", tfplan.Create, c.known, c.mask)}, change("a.b", tfplan.Create, c.actual, c.actualMask))
		if want := "a.b would get another value for v than was approved"; c.ok && got != "" || !c.ok && got != want {
			t.Errorf("%s became %s: %q", c.known, c.actual, got)
		}
	}
}

func TestOutputsThatWereKnownMustHold(t *testing.T) {
	plan := func(value string) *tfplan.Plan {
		return &tfplan.Plan{Outputs: tfplan.Outputs{"o": {Value: tfplan.Value{Known: json.RawMessage(value)}, Changes: true}}}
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
	tainted := func(address string) tfplan.Change {
		return tfplan.Change{Address: address, Action: tfplan.Replace, Tainted: true}
	}
	for _, c := range []struct {
		actual tfplan.Change
		want   string
	}{
		{change(`a.waits["k"]`, tfplan.Create), ""},
		{change(`module.m.a.b[0]`, tfplan.Update), ""},
		{change("a.group_k", tfplan.Create), ""},
		{change("a.group_k", tfplan.Replace), "ask"},
		{change("a.undeclared", tfplan.Delete), "ask"},
		{change("a.seen", tfplan.Update), "a.seen would be updated, which the approved plan does not have"},
		{tainted("a.group_half"), ""},
		{tainted("a.group_k"), "ask"},
		{change("a.known_more", tfplan.Create), "a.known_more would be created, which the approved plan does not have"},
		{change("a.untargeted", tfplan.Create), "a.untargeted would be created, which the approved plan does not have"},
		{change("a.late", tfplan.Create), "a.late would be created, but was added after the approval"},
		{change("a.group_late", tfplan.Create), "a.group_late would be created, but was added after the approval"},
		{change(`module.m["\"]."].a.late[0]`, tfplan.Create), `module.m["\"]."].a.late[0] would be created, but was added after the approval`},
	} {
		if got := outcomeIn(&now, r, nil, c.actual); got != c.want {
			t.Errorf("%+v: %q", c.actual, got)
		}
	}
}

func TestRecordHoldsNoSecret(t *testing.T) {
	if got := outputsDigest(cty.ObjectVal(map[string]cty.Value{"a": cty.StringVal("x").Mark(marks.Sensitive)})); got != "" {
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
