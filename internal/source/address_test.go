package source

import (
	"path/filepath"
	"strings"
	"testing"
)

// The hashes that are written out are those that Terragrunt 0.67.16 and 1.0.6 chose.
func TestFolderNames(t *testing.T) {
	for source, want := range map[string]string{
		"":                                              "dec8tD8WSpbOS2JJsYa0958btBk",
		"../../modules/app":                             "T9Kmigk40ScT1z2XFWHPW87kovg",
		"../../modules/app/?ref=v1":                     "T9Kmigk40ScT1z2XFWHPW87kovg",
		"file:///repo/modules/app":                      "T9Kmigk40ScT1z2XFWHPW87kovg",
		"../../modules//app":                            "imBM014qq37CwrkYyYb5XDgiJm0/app",
		"/repo/live/../modules///app":                   "imBM014qq37CwrkYyYb5XDgiJm0/app",
		"/tmp/srcprobe/r/é x//app":                      "CHqKxOgSlHqcvgq6iNuni8eNHkM/app",
		"git::file:///tmp/é x/r//x?ref=v1":              "wrZkNd7EejTxOdj34DBoyHtWwx4/x",
		"git@example.test:a/b.git//x?ref=v1":            "4fVBYaGxYnkPa6vBjXMoxBioY_U/x",
		"https://github.com/a/b//x?ref=v1":              "Aiq1olJe9O1hg5Eh0mcj3WPiTK8/x",
		"github.com/a/b?ref=v2":                         "Aiq1olJe9O1hg5Eh0mcj3WPiTK8",
		"bitbucket.org/a/b//x?ref=v2":                   hashName("git::https://bitbucket.org/a/b.git") + "/x",
		"https://www.googleapis.com/storage/v1/b/m.zip": hashName("gcs::https://www.googleapis.com/storage/v1/b/m.zip"),
		"tfr:///a/b/c//x?version=1.0.0":                 hashName("tfr:///a/b/c") + "/x",
	} {
		layout, err := Locate(Spec{UnitDir: "/repo/live/app", Source: source})
		check(t, err)
		if want = "/repo/live/app/.terragrunt-cache/vpynI_TvHfP5XhA7oxlvubhdwks/" + want; layout.WorkDir != want {
			t.Errorf("%q runs in %s, want %s", source, layout.WorkDir, want)
		}
	}
}

func TestOverrides(t *testing.T) {
	mapped := Overrides{Map: map[string]string{"git::ssh://git@h/m.git": "/local/", "../m": "git::https://h/fork.git?ref=dev"}}
	for _, c := range []struct {
		overrides    Overrides
		many         bool
		source, want string
	}{
		{Overrides{Source: "/x"}, false, "git::https://h/m.git//app?ref=v1", "/x"},
		{Overrides{Source: "/x"}, false, "", "/x"},
		{Overrides{Source: "/x"}, true, "", ""},
		{Overrides{Source: "/x/"}, true, "git::https://h/m.git//a/b?ref=v1", "/x//a/b"},
		{Overrides{Source: "/x"}, true, "git@h:org/vpc.git?ref=a/b", "/x//vpc"},
		{Overrides{Source: "/x//mods"}, true, "../modules/app/", "/x//mods/app"},
		{Overrides{Source: "/x", Map: mapped.Map}, true, "../m//app", "/x//app"},
		{mapped, false, "git::ssh://git@h/m.git//app?ref=v1", "/local//app"},
		{mapped, true, "git::ssh://git@h/m.git?ref=v1", "/local//m"},
		{mapped, false, "../m//app", "git::https://h/fork.git//app?ref=dev"},
		{mapped, false, "../more//app", "../more//app"},
	} {
		if got, err := c.overrides.Apply(c.source, c.many); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	_, err := Overrides{Source: "/x"}.Apply("..", true)
	wantError(t, err, "name the module after a //")
}

func TestRedact(t *testing.T) {
	for _, text := range []string{
		"git::https://SECRET@h/r.git", "fatal: 'https://me:SECRET@h/r'", "ssh://me:SECRET@h/r", "https://me:a@SECRET@h/r",
		"git::ssh://git@h/r?ref=v1&sshkey=SECRET", "s3::https://h/b/k?aws_access_key_secret=SECRET&aws_access_token=SECRET",
		`Get "https://h/m.zip?X-Amz-Signature=SECRET": EOF`,
	} {
		if got := Redact(text); strings.Contains(got, "SECRET") || !strings.Contains(got, "h/") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestAPasswordThatBreaksTheAddressIsHidden(t *testing.T) {
	for _, password := range []string{"SECRET/SECRET", "SECRET SECRET", "SECRET#SECRET", "SECRET?a@SECRET", "SECRET%zz"} {
		for _, getter := range []string{"", "git::"} {
			_, err := Locate(Spec{UnitDir: "/repo/unit", Source: getter + "https://me:" + password + "@h/r?sshkey=SECRET"})
			if wantError(t, err, "redacted@h/r"); strings.Contains(err.Error(), "SECRET") {
				t.Error(err)
			}
		}
	}
}

func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"../m//a", "git::x::https://h/a//../b?ref=1", "git@h:a", "github.com/", "%zz", "a.amazonaws.com/", "s3::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		layout, err := Locate(Spec{UnitDir: "/repo/unit", Source: source})
		if err == nil && !strings.HasPrefix(layout.WorkDir+string(filepath.Separator), layout.Root+string(filepath.Separator)) {
			t.Fatalf("%q runs in %s, outside %s", source, layout.WorkDir, layout.Root)
		}
		_, _ = Overrides{Source: source}.Apply(source, true)
	})
}
