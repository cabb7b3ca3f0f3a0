package approval

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailedPlanLeavesNoOlderOneToApply(t *testing.T) {
	for unit, saved := range map[string]string{"app": "plans/app", "../shared": "shared", "../db": "plans/__parent__/db"} {
		above := Set{Dir: t.TempDir()}
		set := Set{Dir: filepath.Join(above.Dir, "plans")}
		if err := above.Import(saved, Files{planFile: nil}); err != nil {
			t.Fatal(err)
		}
		if _, err := set.Open(unit); err != nil {
			t.Errorf("the plan in %s is not found: %v", saved, err)
		}
		if err := set.Clear(unit); err != nil {
			t.Fatal(err)
		}
		if _, err := set.Open(unit); err == nil || !strings.Contains(err.Error(), "has no plan") {
			t.Errorf("the older plan in %s would be applied: %v", saved, err)
		}
	}
}

func TestAUnitAboveTheStartStaysInsideTheSet(t *testing.T) {
	if got := (Set{Dir: "set"}).path("../../x", planFile); !strings.HasPrefix(got, "set") {
		t.Errorf("%s is outside the set", got)
	}
}

func TestAUnitThatRanAlongsideItsDependencyStaysOpen(t *testing.T) {
	for unordered, want := range map[bool]Progress{false: Applied, true: Begun} {
		set := Set{Dir: t.TempDir()}
		for _, r := range []struct {
			unit    string
			assumed map[string]string
		}{{"db", nil}, {"app", map[string]string{"../db/terragrunt.hcl": ""}}} {
			data := (&Record{Version: formatVersion, Assumed: r.assumed, Progress: Applied}).Encode()
			if err := set.Receive(r.unit, Files{recordFile: data}, unordered); err != nil {
				t.Fatal(err)
			}
		}
		if r, err := set.readRecord("app"); err != nil || r.Progress != want {
			t.Errorf("unordered %t: got %+v, %v; want %v", unordered, r, err, want)
		}
	}
}
