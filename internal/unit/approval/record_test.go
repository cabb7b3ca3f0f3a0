package approval

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
)

// firstVersion is a set as the first release saves it. Users keep such sets, so its files never change.
const firstVersion = "testdata/v1"

func TestReadsTheFirstVersion(t *testing.T) {
	set := Set{Dir: firstVersion}
	zone := value.LazyOf(cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal("z1"), "ttl": cty.NumberIntVal(60)})).Digest()
	for unit, want := range map[string]*Record{
		"network": {Version: 1, Destroy: true, Flags: []string{"-destroy"}, Plan: "6b28e0c67ef7cf31e0e14d5ab27da74b0ad512e419dd9c64f246d1276853ea2f", Progress: Applied},
		"app": {
			Version: 1, Flags: []string{"-var-file=prod.tfvars", "-var=size=2"}, Withheld: []string{"token"},
			Preview: "328d16316b6539d28c9747aa894af13931e4a9f2d23cee37149896b8e446c5f5", Unknowns: true,
			Assumed:  map[string]string{"../network/terragrunt.hcl": "", "../zone/terragrunt.hcl": zone},
			Deferred: true, Waiting: []string{"a.group"}, Targets: []string{"a.seen"}, Progress: Begun, Creating: []string{"a.group_k"},
			Blocks: &Blocks{
				Blocks: []string{"a.seen", "module.m", "module.m.a.b"}, Groups: []string{"a.group"},
				Calls: []string{"module.m"}, Unseen: []string{"generate.provider"},
			},
		},
	} {
		got, err := set.Open(unit)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.Record); diff != "" {
			t.Errorf("%s:\n%s", unit, diff)
		}
	}
}

func TestJudgesByAPreviewOfTheFirstVersion(t *testing.T) {
	a, err := Set{Dir: firstVersion}.Open("app")
	if err != nil {
		t.Fatal(err)
	}
	approved, err := a.ReadPreview(nil)
	if err != nil {
		t.Fatal(err)
	}
	seen := func(name string) plan.Change {
		return change("a.seen", plan.Create, after(`{"id": "1", "password": "p", "name": "`+name+`"}`))
	}
	for _, c := range []struct {
		actual *plan.Plan
		want   string
	}{
		{changes(seen("web"), change("a.group_k", plan.Create, inGroup("a.group"))), ""},
		{changes(seen("db")), "a.seen would get another value for name than was approved"},
	} {
		if got := outcome(Comparison{Record: a.Record, Approved: approved, Actual: c.actual}); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	a.Targets = nil // all is deferred, so only the list of blocks tells what is new
	for address, added := range map[string]bool{"module.m.a.b[0]": false, `module.m["\"]."].a.late[0]`: true, "a.late": true} {
		got := outcome(Comparison{Record: a.Record, Approved: changes(), Actual: changes(change(address, plan.Create))})
		if strings.Contains(got, "was added after the approval") != added {
			t.Errorf("%s: %q", address, got)
		}
	}
}

func TestRefusesOtherVersions(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 3}`:              "has format version 3, and this furrow reads up to 2",
		`{"flags": {}, "version": 3}`: "has format version 3, and this furrow reads up to 2",
		`{}`:                          "is damaged",
		`{"version": 1`:               "is damaged",
	} {
		set := Set{Dir: t.TempDir()}
		if err := set.Receive("app", Files{recordFile: []byte(text)}, false); err != nil {
			t.Fatal(err)
		}
		if _, err := set.Open("app"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestRecordHoldsNoSecret(t *testing.T) {
	secret := cty.ObjectVal(map[string]cty.Value{"a": cty.StringVal("x").Mark(value.Sensitive)})
	if got := value.LazyOf(secret).Digest(); got != "" {
		t.Errorf("a secret has the digest %s", got)
	}
	given := Given{Variables: map[string]cty.Value{"v": secret}}
	if got := given.Watch([]string{"v"}, false); len(got) != 1 || !strings.HasPrefix(got[variableKey("v")], shapeMark) {
		t.Errorf("more than the keys is noted: %v", got)
	}
	args, r := engine.ParseArgs([]string{"plan", "-var-file", "a", "-var", "open=1", "-var=token=2", "-lock=false", "-target", "plan"}), NewRecord()
	r.SetFlags(args, args, []string{"open"})
	if !slices.Equal(r.Flags, []string{"-target", "plan", "-var-file=a", "-var=open=1"}) || !slices.Equal(r.Withheld, []string{"token"}) {
		t.Errorf("stored %q and withheld %q", r.Flags, r.Withheld)
	}
}

func TestAnApplyMayNotChangeTheScope(t *testing.T) {
	for _, c := range []struct {
		planned, applying string
		ok                bool
	}{
		{"-target=a.b", "apply", true},
		{"-target=a.b", "apply -target a.b", true},
		{"-destroy", "apply", true},
		{"", "destroy", false},
		{"", "apply -target=a.b", false},
		{"", "apply -replace=a.b", false},
		{"", "apply -refresh-only", false},
		{"-target=a.b -target=a.c", "apply -target=a.b", false},
	} {
		r, planned := NewRecord(), planWith(strings.Fields(c.planned))
		r.SetFlags(planned, planned, nil)
		if err := r.CheckScope(engine.ParseArgs(strings.Fields(c.applying))); (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAPlanIsForOneState(t *testing.T) {
	made := Revision{Lineage: "a", Serial: 3}
	r := &Record{Version: formatVersion, State: &State{Workspace: "default", Address: "/here/s", Path: "s", Revision: &made}}
	for now, ok := range map[State]bool{
		{Workspace: "default", Address: "/there/s", Path: "s"}: true,
		{Workspace: "default", Address: "/here/t", Path: "t"}:  false,
		{Workspace: "prod", Address: "/here/s", Path: "s"}:     false,
		{Workspace: "default", Address: `s3 key="s"`}:          false,
	} {
		if err := r.CheckPlace(&now); (err == nil) != ok {
			t.Errorf("%+v: %v", now, err)
		}
	}
	r.Reached = &Revision{Lineage: "a", Serial: 4}
	for now, want := range map[Revision]History{made: Untouched, *r.Reached: OwnProgress, {Lineage: "a", Serial: 5}: Unexplained} {
		if got, err := r.History(now); got != want || err != nil {
			t.Errorf("%+v: got %v, %v", now, got, err)
		}
	}
	for _, now := range []Revision{{Lineage: "b", Serial: 3}, {Empty: true}} {
		if _, err := r.History(now); err == nil {
			t.Errorf("%+v passes for the plan's state", now)
		}
	}
}

func TestAnotherCheckoutChangesNoValue(t *testing.T) {
	given := func(root, text string) Given {
		return Given{Checkout: Checkout{Root: root}, Module: &module.Module{}, Variables: map[string]cty.Value{"v": cty.StringVal(text)}}
	}
	for _, c := range []struct {
		planned, now string
		same         bool
	}{
		{"/app/key.pem", "/build/key.pem", true},
		{"/app/key.pem", "/app/key.pem", true},
		{"/build", "/build", true},
		{"git::https://host/app /app/x", "git::https://host/app /build/x", true},
		{"/app/key.pem", "/build/other.pem", false},
		{"/apples", "/buildles", false},
	} {
		if found := given("/app", c.planned).Watch([]string{"v"}, false).Changes(given("/build", c.now)); (len(found) == 0) != c.same {
			t.Errorf("%s became %s: %v", c.planned, c.now, found)
		}
	}
}
