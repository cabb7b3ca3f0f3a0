package syntax

import (
	"strings"
	"testing"
)

func parse(name, src string) error {
	clean, diags := Clean(name, []byte(src))
	if !diags.HasErrors() {
		_, diags = Parse(name, clean)
	}
	return Err(diags)
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	const clean = "# a\na = <<E\né\nE\n"
	for _, ending := range []string{"\r\n", "\r"} {
		got, diags := Clean("a.hcl", []byte("\xef\xbb\xbf"+strings.ReplaceAll(clean, "\n", ending)))
		if diags.HasErrors() || string(got) != clean {
			t.Errorf("got %q, %v", got, diags)
		}
	}
}

func TestACommentMayHaveAnyBytes(t *testing.T) {
	if err := parse("a.hcl", "# caf\xe9\na = 1 /* \xe9 */\n"); err != nil {
		t.Error(err)
	}
}

func TestBadFilesAreRefusedWithPlaceAndCause(t *testing.T) {
	deep := strings.Repeat("[", 100_000)
	for _, c := range []struct{ name, src, want string }{
		{"a.hcl", "a\x00=\x00", "a.hcl:1:2: Invalid character"},
		{"a.hcl", "a = 1\nb = \"caf\xe9\"", "a.hcl:2:9: Invalid character encoding"},
		{"a.json", "{\n\"b\": \"caf\xe9\"}", "a.json:2:1: File is not valid UTF-8"},
		{"a.hcl", "\na = " + deep, "a.hcl:2:1: Nested too deeply"},
		{"a.hcl", "a = " + strings.Repeat("!", 100_000) + "true", "a.hcl:1:1: Nested too deeply"},
		{"a.json", `{"a":` + deep, "a.json:1:1: Nested too deeply"},
		{"a.hcl", "a = <<-EOT \n  b\n  EOT\n", "a.hcl:1:5: Space after a heredoc's marker"},
		{"a.hcl", "a = 1\nb = = 2\n", "a.hcl:2:5: Invalid expression"},
	} {
		if err := parse(c.name, c.src); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.20q: got %.200v, want %s", c.src, err, c.want)
		}
	}
}

func TestBracketsInTextAreNotNesting(t *testing.T) {
	text := `"\"` + strings.Repeat("[", 2*maxNesting) + `"`
	for name, src := range map[string]string{"a.hcl": "a = " + text, "a.json": `{"a":` + text + "}"} {
		if err := parse(name, src); err != nil {
			t.Error(err)
		}
	}
}

func TestAJSONSyntaxErrorIsReportedOnlyWhereItIs(t *testing.T) {
	if err := parse("a.json", "{\n\"a\": 1,\n}"); err == nil || !strings.HasPrefix(err.Error(), "a.json:2:") || strings.Contains(err.Error(), "a.json:1:") {
		t.Errorf("got %v", err)
	}
}
