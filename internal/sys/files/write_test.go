package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAWriteReplacesLinkAndMode(t *testing.T) {
	for name, write := range map[string]func(string, []byte, fs.FileMode) error{"synced": Write, "unsynced": UpdateUnsynced} {
		dir := t.TempDir()
		shared, path := filepath.Join(dir, "shared"), filepath.Join(dir, "own")
		if err := errors.Join(write(shared, []byte("old"), 0o644), os.Link(shared, path), write(path, []byte("secret"), 0o600)); err != nil {
			t.Fatal(err)
		}
		entries, _ := os.ReadDir(dir)
		if info, _ := os.Stat(path); !holds(shared, []byte("old")) || !holds(path, []byte("secret")) || info.Mode() != 0o600 || len(entries) != 2 {
			t.Errorf("%s: the folder holds %v, and the new file has the mode %v", name, entries, info.Mode())
		}
		missing := filepath.Join(dir, "no", "file")
		if err := write(missing, nil, 0o600); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "writing "+missing+": no such") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRecords(t *testing.T) {
	type note struct {
		Text string `json:"text"`
	}
	format, path := Format[note]{Version: 1, Mode: 0o600}, filepath.Join(t.TempDir(), "record")
	if _, err := format.Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing record gives %v", err)
	}
	if err := format.Write(path, note{"a"}); err != nil {
		t.Fatal(err)
	}
	if got, err := format.Read(path); err != nil || got.Text != "a" {
		t.Errorf("read back %v, %v", got, err)
	}
	for text, want := range map[string]string{
		`{"version":1,"text":"b"}`: "b", `{"version":2,"text":"b"}`: "", `{"text":"b"}`: "", `{"version":1,"text":1}`: "", "": "", "null": "",
	} {
		if err := Write(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := format.Read(path); got.Text != want || (err == nil) != (want != "") || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestDecode(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a": "a", "\ufeff": "", "\ufeffé\r\n": "é\r\n", "\xff\xfe\xe9\x00\r\x00": "é\r", "\xfe\xff\x00\xe9": "é", "caf\xe9": "caf\xe9",
	} {
		if got := Decode([]byte(text)); string(got) != want || got == nil {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
