package report

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	entry := Entry{Name: "a,b", Started: at, Ended: at, Result: Failed, Cause: "one\n\"two\"", Args: []string{"-x", "-y"}}
	for _, c := range []struct {
		name, format string
		entries      []Entry
		want         string
	}{
		{"r.json", "", nil, "[]\n"},
		{"r.txt", "json", nil, "[]\n"},
		{"r.json", "csv", []Entry{entry}, "Name,Started,Ended,Result,Reason,Cause,Ref,Cmd,Args\n" +
			"\"a,b\",2026-01-02T03:04:05Z,2026-01-02T03:04:05Z,failed,,\"one\n\"\"two\"\"\",,,-x|-y\n"},
	} {
		path := filepath.Join(t.TempDir(), "new", c.name)
		err := Files{Report: path, Format: c.format}.Write(c.entries)
		if got, _ := os.ReadFile(path); err != nil || string(got) != c.want {
			t.Errorf("%s as %q: got %q, %v", c.name, c.format, got, err)
		}
	}
}

// The formats are Terragrunt's, and have no room for a version of their own. Users' tools read them, so the samples never change.
func TestWritesTheSamples(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	entries := []Entry{
		{Name: "vpc", Result: Succeeded, Ref: "main", Cmd: "plan", Args: []string{"-lock=false", "-no-color"}},
		{Name: "db", Result: Succeeded, Reason: RetrySucceeded, Cause: "flaky"},
		{Name: "dns", Result: Succeeded, Reason: ErrorIgnored, Cause: "harmless"},
		{Name: "app", Result: Failed, Reason: RunError, Cause: "it broke"},
		{Name: "web", Result: EarlyExit, Reason: AncestorError, Cause: "app"},
		{Name: "old", Result: Excluded, Reason: ExcludeBlock},
	}
	for i := range entries {
		entries[i].Started, entries[i].Ended = at, at.Add(time.Minute)
	}
	for _, name := range []string{"v1.csv", "v1.json"} {
		path := filepath.Join(t.TempDir(), name)
		if err := (Files{Report: path}).Write(entries); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(path)
		if want, err := os.ReadFile(filepath.Join("testdata", name)); err != nil || string(got) != string(want) {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}
