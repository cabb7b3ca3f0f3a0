package patch

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
)

func of(body string) Patch {
	return Patch{Type: "t", Name: "a", Key: "m.n", Body: []byte(body), Range: hcl.Range{Filename: "p.furrow.hcl", Start: hcl.InitialPos}}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ name, file, source, body, want string }{
		{
			"arguments are replaced or added, and nothing else moves", "main.tf",
			"x=1\nresource \"t\" \"a\" {\n  # why\n  size = 1 # kept\n}\nresource \"t\" \"b\" {size=1}\n", "size = 2\nname = var.name",
			"x=1\nresource \"t\" \"a\" {\n  # why\n  size = 2 # kept\n  name = var.name\n}\nresource \"t\" \"b\" {size=1}\n",
		},
		{
			"a single block is merged, also from one line", "main.tf",
			"resource \"t\" \"a\" {\n  lifecycle { ignore_changes = [size] }\n}\n", "lifecycle { prevent_destroy = true }",
			"resource \"t\" \"a\" {\n  lifecycle {\n    ignore_changes  = [size]\n    prevent_destroy = true\n  }\n}\n",
		},
		{
			"an empty resource", "main.tf", `resource "t" "a" {}`, "lifecycle { ignore_changes = [] }",
			"resource \"t\" \"a\" {\n  lifecycle { ignore_changes = [] }\n}",
		},
		{
			"repeated and dynamic blocks are replaced together", "main.tf",
			"resource \"t\" \"a\" {\n  rule { a = 1 }\n  dynamic \"rule\" {\n    content {}\n  }\n  other {}\n}\n", "rule { b = 2 }",
			"resource \"t\" \"a\" {\n  other {}\n  rule { b = 2 }\n}\n",
		},
		{
			"an argument takes the place of blocks", "main.tf", "resource \"t\" \"a\" {\n  rule {}\n}\n", "rule = []",
			"resource \"t\" \"a\" {\n  rule = []\n}\n",
		},
		{
			"a heredoc ends its line", "main.tf", "resource \"t\" \"a\" { text = 1 /* c */ }\n", "text = <<E\nhi\nE",
			"resource \"t\" \"a\" {\n  text = <<E\nhi\nE\n  /* c */\n}\n",
		},
		{
			"CRLF stays in a heredoc's value", "main.tf", "\xef\xbb\xbfresource \"t\" \"a\" {\r\n  a = <<E\r\nx\r\nE\r\n  b = 1\r\n}\r\n", "b = 2",
			"resource \"t\" \"a\" {\r\n  a = <<E\r\nx\r\nE\r\n  b = 2\r\n}\r\n",
		},
		{
			"an override gains nothing", "x_override.tf", "resource \"t\" \"a\" {\n  size = 9\n}\n", "size = 2\ndepends_on = [t.b]\nrule {}",
			"resource \"t\" \"a\" {\n  size = 2\n}\n",
		},
		{
			"JSON", "main.tf.json", `{"resource": {"t": {"a": {"size": 1, "lifecycle": [{"ignore_changes": ["size"]}]}}}}`,
			"size = \"a\\\"${var.n}\"\ndepends_on = [t.b]\nrule { n = 1 }\nlifecycle {\n ignore_changes = []\n prevent_destroy = true\n}",
			`{"resource": {"t": {"a": {"size": "${\"a\\\"${var.n}\"}", "lifecycle": [{"ignore_changes": [], "prevent_destroy": true}], ` +
				`"depends_on": ["t.b"], "rule": [{"n": "${1}"}]}}}}`,
		},
	} {
		got, err := Edit(Sources{c.file: []byte(c.source)}, []Patch{of(c.body)})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if diff := cmp.Diff(c.want, string(got[c.file])); diff != "" {
			t.Errorf("%s:\n%s", c.name, diff)
		}
	}
}

func TestTwoPatchesShareABlock(t *testing.T) {
	got, err := Edit(Sources{"a.tf": []byte(`resource "t" "a" {}`)}, []Patch{of("rule { x = 1 }"), of("rule { y = 2 }")})
	if text := strings.Join(strings.Fields(string(got["a.tf"])), " "); err != nil || text != `resource "t" "a" { rule { x = 1 y = 2 } }` {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestEditRefuses(t *testing.T) {
	lifecycle := of("lifecycle { ignore_changes = [] }")
	for _, c := range []struct {
		file, source string
		patches      []Patch
		want         string
	}{
		{"a.tf", "resource \"t\" \"b\" {}\ndata \"t\" \"a\" {}", []Patch{lifecycle}, "no resource t.a in module.m.module.n. Its resources of that type are: b."},
		{"a.tf", `resource "t" "a" {}`, []Patch{lifecycle, lifecycle}, "sets t.a.lifecycle.ignore_changes"},
		{"a.tf", `resource "t" "a" {}`, []Patch{of("rule { x = 1 }\nrule { y = 1 }"), of("rule { y = 2 }")}, "sets t.a.rule in"},
		{"a.tf", `resource "t" "a" {}`, []Patch{of("rule { x = 1 }"), of("rule { y = 1 }\nrule { z = 1 }")}, "sets t.a.rule in"},
		{"a.tf", `resource "t" "a" {}`, []Patch{of("rule { x = 1 }"), of(`dynamic "rule" { for_each = [] }`)}, "sets t.a.rule in"},
		{"a.tf", `resource "t" "a" {}`, []Patch{of("rule { x = 1 }"), of("rule = []")}, "sets t.a.rule in"},
		{"a.tf", `resource "t" "a" {`, []Patch{lifecycle}, "patching module.m.module.n: a.tf:1"},
		{"a.tf.json", `{"resource": {"t": {"a": {"dynamic": {"rule": {}}}}}}`, []Patch{of("rule {}")}, "dynamic block in JSON"},
	} {
		if _, err := Edit(Sources{c.file: []byte(c.source)}, c.patches); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestPinModulePath(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"a.tf": {
			"a = \"${path.module}/x\" # path.module\nb { c = [path.root, \"path.module\", [for path in x : path.module], file(path.module)] }\n",
			"a = \"${(\"../é $${x}\")}/x\" # path.module\nb { c = [path.root, \"path.module\", [for path in x : path.module], file((\"../é $${x}\"))] }\n",
		},
		"a.tf.json": {
			`{"a": "\"${path.module}/x", "b": "path.module $${path.module}"}`,
			`{"a": "\"${(\"../é $${x}\")}/x", "b": "path.module $${path.module}"}`,
		},
	} {
		if got, err := pinModulePath(name, []byte(c.source), "../é ${x}"); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

// Whatever the layout of a resource and a patch, the result parses.
func FuzzEdit(f *testing.F) {
	f.Add("", "a = 1")
	f.Add(" a = 1 ", "b = <<E\nx\nE")
	f.Add("\n b { a = 1 } # c\n b {}\n", "b { c = 1 }")
	f.Add(" # c\n b { /* c */ }\n a = <<E\nE\n", "a = (1)\nb {\n c {}\n}")
	f.Add(" /* c\n */ a = [\n] ", "a {}")
	f.Add("\n a {}\n", "a = 0\na {\n b {}\n}")
	f.Fuzz(func(t *testing.T, body, change string) {
		source := []byte("resource \"t\" \"a\" {" + body + "}\n")
		if _, diags := module.Parse("a.tf", source); diags.HasErrors() {
			return
		}
		if edited, err := Edit(Sources{"a.tf": source}, []Patch{of(change)}); err == nil {
			if _, diags := module.Parse("a.tf", edited["a.tf"]); diags.HasErrors() {
				t.Fatalf("%v\n%s", diags, edited["a.tf"])
			}
		}
	})
}
