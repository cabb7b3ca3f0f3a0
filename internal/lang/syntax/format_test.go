package syntax

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/sys/files"
)

func TestSourceKeepsTheEncoding(t *testing.T) {
	for name, c := range map[string][2]string{
		"plain":            {"a=1\nlong=\"é\"\n", "a    = 1\nlong = \"é\"\n"},
		"CRLF":             {"a=1\r\nb=2\r\n", "a = 1\r\nb = 2\r\n"},
		"CR":               {"a=1\rb=2\r", "a = 1\rb = 2\r"},
		"BOM":              {"\ufeffa=1\n", "\ufeffa = 1\n"},
		"mixed endings":    {"a=<<E\r\nx\ny\r\nE\n", "a = <<E\r\nx\ny\r\nE\n"},
		"no final newline": {"a=1\r\nb=2", "a = 1\r\nb = 2"},
		"formatted":        {"\ufeffa = 1\r\n", "\ufeffa = 1\r\n"},
		"UTF-16":           {"\xff\xfea\x00=\x001\x00\r\x00\n\x00", "a = 1\r\n"},
		"empty":            {"", ""},
	} {
		got, err := Format("x.hcl", []byte(c[0]))
		if err != nil || string(got) != c[1] {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c[1])
		}
	}
}

func TestSourceRefusesWhatItCannotRead(t *testing.T) {
	for src, want := range map[string]string{
		"a = 1\nb = {\n":      "x.hcl:",
		"a = 1\nb = \"\xe9\"": "x.hcl:2",
	} {
		if _, err := Format("x.hcl", []byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", src, err, want)
		}
	}
}

func FuzzSourceChangesOnlySpacing(f *testing.F) {
	f.Add([]byte("\ufeffa=1\r\nb \"c\" {\nd=<<-E\r\n  ${x}\nE\n} # note\r\n"))
	f.Fuzz(func(t *testing.T, src []byte) {
		got, err := Format("x.hcl", src)
		if err != nil {
			return
		}
		unspaced := strings.NewReplacer(" ", "", "\t", "").Replace
		if unspaced(string(files.Decode(got))) != unspaced(string(files.Decode(src))) {
			t.Fatalf("%q became %q", src, got)
		}
		if again, err := Format("x.hcl", got); err != nil || !bytes.Equal(again, got) {
			t.Fatalf("%q became %q, and then %q, %v", src, got, again, err)
		}
	})
}

func TestFindAndSave(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a/x.furrow.hcl", "a/main.tf", "a/.terragrunt-cache/x.hcl", "b/old/x.hcl", "c/d/x.hcl", "d/x.hcl"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("a=1\n"), 0o640); err != nil {
			t.Fatal(err)
		}
	}
	link, target := filepath.Join(dir, "link.hcl"), filepath.Join(dir, "d/x.hcl")
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	got, err := FindHCLFiles(dir, []string{"old", "c/d"})
	if want := []string{filepath.Join(dir, "a/x.furrow.hcl"), target, link}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}

	change, err := FormatFile(link)
	if err != nil {
		t.Fatal(err)
	}
	if err := change.Save(); err != nil {
		t.Fatal(err)
	}
	if change, err := FormatFile(target); change != nil || err != nil {
		t.Errorf("the link's target is not formatted: %v, %v", change, err)
	}
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file's mode was not kept: %v, %v", info, err)
	}
}
