package source

import (
	"path/filepath"
	"strings"
	"testing"
)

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
			_, err := ParseAddress(getter+"https://me:"+password+"@h/r?sshkey=SECRET", "/repo/unit")
			if wantError(t, err, "redacted@h/r"); strings.Contains(err.Error(), "SECRET") {
				t.Error(err)
			}
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"../m//a", "git::x::https://h/a//../b?ref=1", "git@h:a", "github.com/", "%zz", "a.amazonaws.com/", "s3::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if addr, err := ParseAddress(source, "/repo/unit"); err == nil && !filepath.IsLocal(addr.Subdir()) {
			t.Fatalf("%q runs in %s, outside its root", source, addr.Subdir())
		}
		_, _ = Overrides{Source: source}.Apply(source, true)
	})
}

func TestEveryFormOfAnS3AddressNamesTheSameObject(t *testing.T) {
	for source, want := range map[string]string{
		"s3::https://s3.eu-west-1.amazonaws.com/b/m.zip":     "s3-eu-west-1.amazonaws.com/b/m.zip",
		"s3::https://a.b.s3.eu-west-1.amazonaws.com/m.zip":   "s3-eu-west-1.amazonaws.com/a.b/m.zip",
		"s3::https://b.s3-eu-west-1.amazonaws.com/m.zip":     "s3-eu-west-1.amazonaws.com/b/m.zip",
		"s3::https://b.s3.amazonaws.com/m.zip":               "s3-us-east-1.amazonaws.com/b/m.zip",
		"s3::https://b.s3.cn-north-1.amazonaws.com.cn/m.zip": "s3-cn-north-1.amazonaws.com.cn/b/m.zip",
		"b.s3.eu-west-1.amazonaws.com/m.zip":                 "s3-eu-west-1.amazonaws.com/b/m.zip",
		"s3.eu-west-1.amazonaws.com/b/m.zip":                 "s3-eu-west-1.amazonaws.com/b/m.zip",
		"s3::https://s3.example.test/b/m.zip":                "s3.example.test/b/m.zip",
	} {
		address, err := detect(source, "/")
		if got := inPathStyle(&address.root); err != nil || got.Host+got.Path != want {
			t.Errorf("%s: got %s and %v, want %s", source, got, err, want)
		}
	}
}
