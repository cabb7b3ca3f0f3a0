package files

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRelative(t *testing.T) {
	for path, want := range map[string]string{"/live": ".", "/live/app/db": "app/db", "/other": "../other", "app": "app"} {
		if got := Relative("/live", path); got != want {
			t.Errorf("Relative(/live, %s) = %s, want %s", path, got, want)
		}
	}
}

func TestResolve(t *testing.T) {
	dir := Resolve(t.TempDir())
	link := filepath.Join(dir, "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	absent := filepath.Join(link, "absent")
	for path, want := range map[string]string{link: dir, absent: absent} {
		if got := Resolve(path); got != want {
			t.Errorf("Resolve(%s) = %s, want %s", path, got, want)
		}
	}
}
