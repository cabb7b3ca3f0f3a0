package files

import (
	"os"
	"path/filepath"
	"testing"
)

func TestBelow(t *testing.T) {
	for _, c := range []struct {
		path, relative string
		ok             bool
	}{
		{"/live", ".", true},
		{"/live/app/db", "app/db", true},
		{"/live/..app", "..app", true},
		{"/live-old/app", "../live-old/app", false},
		{"/live/app/../..", "..", false},
		{"app", "", false},
	} {
		if relative, ok := Below("/live", c.path); relative != c.relative || ok != c.ok || Within("/live", c.path) != c.ok {
			t.Errorf("Below(/live, %s) = %q, %v; want %q, %v", c.path, relative, ok, c.relative, c.ok)
		}
	}
}

func TestFrom(t *testing.T) {
	for name, want := range map[string]string{"../db": "/live/db", "/etc/./x/": "/etc/x", "": "/live/app"} {
		if got := From("/live/app", name); got != want {
			t.Errorf("From(/live/app, %q) = %s, want %s", name, got, want)
		}
	}
}

func TestExistsFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, err := range []error{os.WriteFile(at("file"), nil, 0o600), os.Symlink(dir, at("link")), os.Symlink(at("none"), at("broken"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string][2]bool{"file": {true, false}, "link": {true, true}, "broken": {}, "none": {}} {
		if got := [2]bool{Exists(at(name)), IsDir(at(name))}; got != want {
			t.Errorf("%s: exists and is a folder = %v, want %v", name, got, want)
		}
	}
}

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
