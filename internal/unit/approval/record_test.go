package approval

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

// firstVersion is a set as the first release saves it. Users keep such sets, so its files never change.
const firstVersion = "testdata/v1"

func TestReadsTheFirstVersion(t *testing.T) {
	set := Set{Dir: firstVersion}
	zone := outputsDigest(cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal("z1"), "ttl": cty.NumberIntVal(60)}))
	for unit, want := range map[string]*record{
		"network": {Version: 1, Destroy: true, Flags: []string{"-destroy"}, Plan: "6b28e0c67ef7cf31e0e14d5ab27da74b0ad512e419dd9c64f246d1276853ea2f", Progress: applied},
		"app": {
			Version: 1, Flags: []string{"-var-file=prod.tfvars", "-var=size=2"}, Withheld: []string{"token"},
			Preview:  "328d16316b6539d28c9747aa894af13931e4a9f2d23cee37149896b8e446c5f5",
			Assumed:  map[string]string{"../network/terragrunt.hcl": "", "../zone/terragrunt.hcl": zone},
			Deferred: true, Waiting: []string{"a.group"}, Targets: []string{"a.seen"}, Progress: begun, Creating: []string{"a.group_k"},
			Module: &preview.Module{
				Blocks: []string{"a.seen", "module.m", "module.m.a.b"}, Groups: []string{"a.group"},
				Calls: []string{"module.m"}, Unseen: []string{"generate.provider"},
			},
		},
	} {
		got, err := set.readRecord(unit)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(preview.Module{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", unit, err, diff)
		}
	}
}

func TestJudgesByAPreviewOfTheFirstVersion(t *testing.T) {
	set := Set{Dir: firstVersion}
	r, err := set.readRecord("app")
	if err != nil {
		t.Fatal(err)
	}
	approved, err := (&application{set: set, name: "app", record: r}).readApproved(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"web": "", "db": "a.seen would get another value for name than was approved"} {
		actual := change("a.seen", plan.Create, `{"id": "1", "password": "p", "name": "`+name+`"}`)
		if got := outcomeIn(r.Module, r, approved.Changes, actual); got != want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestRefusesOtherVersions(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2}`:              "has format version 2, and this furrow reads 1",
		`{"flags": {}, "version": 2}`: "has format version 2, and this furrow reads 1",
		`{}`:                          "is damaged",
		`{"version": 1`:               "is damaged",
	} {
		set := Set{Dir: t.TempDir()}
		if err := set.Receive("app", Files{recordFile: []byte(text)}, false); err != nil {
			t.Fatal(err)
		}
		if err := set.Check("app", Demand{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
