package engine

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sampleErrors = "\x1b[31m╷\x1b[0m\n\x1b[31m│\x1b[0m \x1b[1mError: \x1b[0mInvalid count argument\n│ \n│   on ../my mod/main.tf line 3, in resource \"a\" \"b\":\n" +
	"│ not known until\n│ apply.\n╵\nWarning: Other\n  on x.tf line 9:\n" +
	`{"diagnostic":{"severity":"error","summary":"Bad","detail":"a\nb","range":{"filename":"y.tf","start":{"line":2}}}}` + "\n"

func TestDiagnostics(t *testing.T) {
	want := []Diagnostic{{"Invalid count argument", "not known until apply.", "../my mod/main.tf", 3, ""}, {"Bad", "a b", "y.tf", 2, ""}}
	if diff := cmp.Diff(want, parseDiagnostics(sampleErrors)); diff != "" {
		t.Error(diff)
	}
}

func TestFailedReads(t *testing.T) {
	for address, want := range map[string]bool{
		"data.a.b": true, `module.m["x.y"].data.a.b[0]`: true, "module.data.a.b": false, `a.b["data.x"]`: false,
	} {
		if got := parseDiagnostics("Error: No\n\n  with " + address + ",\n  on main.tf line 1:\n")[0].Has(ErrFailedRead); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}

func FuzzDiagnostics(f *testing.F) {
	f.Add(sampleErrors)
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range parseDiagnostics(text) {
			if d.File == "" && d.Line != 0 && text[0] != '{' && !strings.Contains(text, "\n{") {
				t.Errorf("%q has a line without a file", text)
			}
		}
	})
}
