package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/lang/value"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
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

func TestText(t *testing.T) {
	want := `
❯❯ Plan Summary  1 to add, 0 to change, 2 to replace, 0 to destroy. Units: 1 with changes, 1 deferred, 1 unchanged, 1 failed.
   Unit         Add  Change  Replace  Destroy
   a|b` + "`" + `<i>"@x�  1    0       2        0
   app          1    0       2        0        deferred; previewed with mock_outputs of net
   bad          -    -       -        -        failed

   Deferred until apply:
     app: the whole unit waits for output id of net (why)
`
	if diff := cmp.Diff(want, sample().Text()); diff != "" {
		t.Error(diff)
	}
}

func TestMarkdownKeepsUsersTextAsText(t *testing.T) {
	want := "## Plan summary\n\n" +
		"1 to add, 0 to change, 2 to replace, 0 to destroy. Units: 1 with changes, 1 deferred, 1 unchanged, 1 failed.\n\n" +
		"| Unit | Add | Change | Replace | Destroy | Note |\n|---|--:|--:|--:|--:|---|\n" +
		"| `` a\\|b`<i>\"@x� `` | 1 | 0 | 2 | 0 |  |\n" +
		"| `app` | 1 | 0 | 2 | 0 | `deferred; previewed with mock_outputs of net` |\n" +
		"| `bad` | - | - | - | - | failed |\n\n" +
		"### Deferred until apply\n\n- `app`: `the whole unit waits for output id of net (why)`\n\n" +
		"```mermaid\nflowchart LR\n" +
		"  u0[\"a#124;b#96;#60;i#62;#34;#64;x#65533;<br/>1 add, 0 change, 2 replace, 0 destroy\"]\n" +
		"  u1[\"app<br/>deferred\"]\n  u0 --> u1\n```\n\n" +
		"### `` a|b`<i>\"@x� ``\n\n- create `a.b[\"*x*\"]`\n"
	if diff := cmp.Diff(want, sample().markdown()); diff != "" {
		t.Error(diff)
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
	want, err := os.ReadFile("testdata/overview_v1.json")
	if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
