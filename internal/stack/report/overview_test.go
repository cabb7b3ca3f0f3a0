package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/lang/value"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
	"furrow/render"
)

const awkward = "a|b`<i>\"@x\n"

func sample() Overview {
	changes := &plan.Outline{Counts: plan.Counts{Add: 1, Replace: 2}, Changes: true}
	waits := []render.Deferred{{Awaited: []value.Awaited{{Unit: "net", Output: "id"}}, Reason: "why"}}
	return Overview{
		NewUnit(awkward, Succeeded, &preview.Result{Outline: changes, Resources: []preview.Resource{{Address: `a.b["*x*"]`, Action: "create"}}}, nil),
		NewUnit("same", Succeeded, &preview.Result{Outline: &plan.Outline{}}, []string{awkward}),
		NewUnit("app", Succeeded, &preview.Result{Outline: changes, Deferred: waits, Mocked: []string{"net"}, MockPreview: true}, []string{"same"}),
		NewUnit("bad", Failed, nil, nil),
	}
}

// eventful adds to the sample all that a reviewer must not miss.
func eventful() Overview {
	o := sample()
	o[0].Resources = append(o[0].Resources, preview.Resource{
		Address: "db.main", Action: plan.Replace, ForcedBy: []string{"zone"}, Upstream: []value.Awaited{{Unit: "net", Output: "zone"}},
	})
	o[0].Findings = []rules.Finding{{Rule: rules.Rule{Name: "keep", File: "furrow.hcl", Message: "Ask @dba.", Allowed: true}, Addresses: []string{"db.main"}}}
	o[1].Drift = []plan.Drift{{Address: "vm.a", Action: plan.Update, Attributes: []string{"tags"}}}
	o[3].Reason = "tofu: exit status 1\nInvalid count (main.tf:2)"
	return append(o, Unit{Name: "old", Status: StatusExcluded, Removal: &Removal{Left: []string{"vm.b"}}})
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	want, err := os.ReadFile(filepath.Join("testdata", name))
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestText(t *testing.T) { golden(t, "overview.txt", eventful().Text()) }

func TestMarkdownKeepsUsersTextAsText(t *testing.T) { golden(t, "overview.md", eventful().markdown()) }

func TestWhatNoColumnCountsIsNoted(t *testing.T) {
	u := Unit{Status: StatusChanges, Resources: []preview.Resource{{Action: plan.Import}, {Action: plan.Forget}, {Action: plan.Forget}}}
	if got, want := u.note(printable), "2 to forget; 1 to import"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinesSurviveBeingStored(t *testing.T) {
	for _, u := range eventful() {
		if diff := cmp.Diff(u, DecodeUnit(u.Name, u.Encode())); diff != "" {
			t.Error(diff)
		}
	}
	if u := DecodeUnit("a", []byte("{")); u.Status != StatusUnread {
		t.Errorf("a damaged line is %v", u)
	}
}

// many makes units that each do one thing to some instances.
func many(units, instances int, action plan.Action, block string) (o Overview) {
	for i := range units {
		u := Unit{Name: fmt.Sprint(block, "/unit-", i), Status: StatusChanges}
		for n := range instances {
			u.Resources = append(u.Resources, preview.Resource{Address: fmt.Sprintf(`%s["é-%d-%d"]`, block, i, n), Action: action})
		}
		if action == plan.Delete {
			u.Destroy = instances
		} else {
			u.Add = instances
		}
		o = append(o, u)
	}
	return o
}

func TestMarkdownFitsOneComment(t *testing.T) {
	database, failed := many(1, 1, plan.Delete, "database.main"), Unit{Name: "bad", Status: StatusFailed, Reason: strings.Repeat("why ", 50_000)}
	for _, c := range []struct {
		others   Overview
		complete bool
	}{
		{many(1, 55, plan.Create, "record.r"), true},
		{many(3000, 20, plan.Create, "record.r"), true},
		{slices.Concat(many(50, 500, plan.Create, "record.r"), many(10, 150, plan.Delete, "queue.q")), true},
		{many(10, 1000, plan.Delete, "record.r"), false},
	} {
		o := slices.Concat(c.others, database, Overview{failed})
		text := o.markdown()
		open, _, _ := strings.Cut(text, "<details>")
		if len(text) > 65_536 || strings.Count(text, "<details>") != strings.Count(text, "</details>") || !strings.Contains(open, "why why") {
			t.Errorf("the summary has %d bytes, a fold that is not closed, or no reason for the failure", len(text))
		}
		named, saysSo := strings.Count(open, "  - destroy "), strings.HasPrefix(text, "## Plan summary\n\n> [!CAUTION]")
		if (named == o.totals().Destroy) != c.complete || saysSo == c.complete || !strings.Contains(open, "`database") {
			t.Errorf("it names %d of %d destroys, and begins:\n%.600s", named, o.totals().Destroy, text)
		}
	}
}

func TestNoUnits(t *testing.T) {
	if got := (Overview{}).markdown(); got != "## Plan summary\n\nNo unit is selected, so nothing was planned.\n" {
		t.Error(got)
	}
}

func TestCellsAreNoFormulas(t *testing.T) {
	text, err := encodeCSV([]Entry{{Name: "=1+1", Cause: " @x", Ref: "a=b", Args: []string{"-sum(A1)"}}})
	if row := strings.Split(string(text), "\n")[1]; err != nil || !strings.HasPrefix(row, "'=1+1,") || !strings.HasSuffix(row, ",' @x,a=b,,'-sum(A1)") {
		t.Errorf("%v: %s", err, text)
	}
}

// Users' tools read the file, so the sample may gain fields, and nothing in it may change.
func TestWritesTheFirstVersion(t *testing.T) {
	plans := append(sample(),
		NewUnit("unread", Succeeded, nil, nil), NewUnit("after", EarlyExit, nil, nil), NewUnit("off", Excluded, nil, nil))
	path := filepath.Join(t.TempDir(), "summary.json")
	if err := plans.Write(path); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(path)
	golden(t, "overview_v1.json", string(got))
}

func TestDriftThatAnApplyLeavesAloneIsListed(t *testing.T) {
	d := Drift{Plans: eventful()[1:2], Orphans: &Orphans{States: []Orphan{{Place: awkward, Unread: "why"}}, Unlisted: []string{"pg"}}}
	want := "## Drift summary\n\nUnits: 1 changed outside the code, 0 with code that is not applied, 0 in step. Orphaned states: 1.\n\n" +
		"### Changed outside the code\n\n- `same`\n  - `vm.a` was changed in `tags`; an apply would not undo that\n\n" +
		"### Orphaned states\n\n- `` a|b`<i>\"@x\ufffd ``\n  - its resources cannot be listed: `why`\n\n" +
		"### Not searched\n\n- furrow cannot list the states in these backends: `pg`\n"
	if diff := cmp.Diff(want, d.markdown()); diff != "" {
		t.Error(diff)
	}
}
