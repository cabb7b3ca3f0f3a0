package console

import (
	"io"
	"strings"
	"testing"
)

func TestLogsHideWhatWasConcealed(t *testing.T) {
	const token = "ghp_0123456789abcdefghij"
	for _, c := range []struct{ text, origin, message, want string }{
		{"prod", "prod", "prod, product", "<redacted>, product"},
		{"-p=x7Q", "x7Q", `no tag "x7Q" or x7Qs`, `no tag "<redacted>" or x7Qs`},
		{"1", "1", "a.hcl:1:1: no tag 1: exit status 1", "a.hcl:1:1: no tag <redacted>: exit status 1"},
		{"long-secret", "a", "a xlong-secretx", "a x<redacted>x"},
		{`a b/"c"<`, `a b/"c"<`, `?q=a+b%2F%22c%22%3C "a b/\"c\"<" "a b/\"c\"\u003c"`, `?q=<redacted> "<redacted>" "<redacted>"`},
		{"it's${x}", "it's${x}", `'it'\''s${x}' "it's$${x}" aXQncyR7eH0=`, `'<redacted>' "<redacted>" <redacted>=`},
		{"https://u:p%40ss@host/repo", "p@ss", "cannot use p@ss", "cannot use <redacted>"},
		{"https://u:hunter/2x@host/repo", "hunter/2x", `invalid port ":hunter" after host`, `invalid port ":<redacted>" after host`},
		{"https://example.test/modules?key=" + token, token, "example.test/modules: " + token[:16] + "...", "example.test/modules: <redacted>..."},
		{"first line of it\nsecond line é", "other", "near 'second line é'", "near '<redacted>'"},
	} {
		var stderr strings.Builder
		console := New(Options{}, nil, io.Discard, &stderr)
		console.Conceal(c.text, []string{c.origin})
		console.Log.Error(c.message)
		if err := console.Close(); err != nil || !strings.HasSuffix(stderr.String(), " "+c.want+"\n") {
			t.Errorf("got %q and %v, want %q", &stderr, err, c.want)
		}
	}
}

func TestTheEnginesArgumentsAreMaskedInJSONLogs(t *testing.T) {
	var stdout strings.Builder
	format, _ := Preset("json")
	console := New(Options{Format: format}, nil, &stdout, io.Discard)
	console.Conceal("topsecret", nil)
	unit := console.Unit("/unit")
	out, _ := unit.Engine("tofu", []string{"plan", "-target=topsecret"}, Output{})
	_, _ = io.WriteString(out, "line\n")
	_ = out.Close()
	unit.Close()
	if err := console.Close(); err != nil || !strings.Contains(stdout.String(), `["plan","-target=<redacted>"]`) {
		t.Errorf("got %q, %v", &stdout, err)
	}
}
