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
		if err := above.write(saved, planFile, nil); err != nil {
			t.Fatal(err)
		}
		if err := set.Check(unit, Demand{}); err != nil {
			t.Errorf("the plan in %s is not found: %v", saved, err)
		}
		if err := set.Clear(unit); err != nil {
			t.Fatal(err)
		}
		if err := set.Check(unit, Demand{}); err == nil || !strings.Contains(err.Error(), "has no plan") {
			t.Errorf("the older plan in %s would be applied: %v", saved, err)
		}
	}
}
