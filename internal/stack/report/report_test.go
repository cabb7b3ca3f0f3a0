package report

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestRedact(t *testing.T) {
	got := Redact([]string{"-var", "a=1=2", "--var=b=3", "-backend-config=key=4", "-backend-config", "file", "-var-file=c=5", "var", "d=6"})
	want := []string{"-var", "a=<redacted>", "--var=b=<redacted>", "-backend-config=key=<redacted>", "-backend-config", "file", "-var-file=c=5", "var", "d=6"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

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
