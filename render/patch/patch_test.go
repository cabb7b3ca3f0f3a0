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
		if got, err := pinPaths(name, []byte(c.source), map[string]string{"path.module": "../é ${x}"}); err != nil || string(got) != c.want {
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

func TestPatchedStandsForTheModulesOwn(t *testing.T) {
	const declarations = "variable \"name\" {}\nlocals { tags = {} }\n"
	resource := func(body string) []byte { return []byte("resource \"t\" \"a\" {\n" + body + "\n}\n") }
	for _, c := range []struct{ name, source, override, json, body, want string }{
		{name: "an expression", source: "n = 1 + var.n", body: "n = patched.value * 2", want: "n = (1 + var.n) * 2"},
		{name: "a heredoc", source: "n = <<E\nx\nE", body: `n = "${patched.value}y"`, want: `n = "${(<<E x E )}y"`},
		{name: "an absent argument", body: "tags = merge(patched.value, patched.local.tags, { n = patched.var.name.x })", want: "tags = merge(null, local.tags, { n = var.name.x })"},
		{name: "a nested block", source: "disk { size = var.size }", body: "disk { size = max(patched.value, 8) }", want: "size = max((var.size), 8)"},
		{name: "an override wins", source: "n = 1", override: "n = 2", body: "n = patched.value + 1", want: "n = (2) + 1 } resource \"t\" \"a\" { n = (2) + 1"},
		{
			name: "an override of another part of lifecycle", source: "lifecycle { ignore_changes = [size] }", override: "lifecycle { prevent_destroy = true }",
			body: "lifecycle { ignore_changes = [patched.value, labels] }", want: "prevent_destroy = true ignore_changes = [size, labels]",
		},
		{name: "no paths yet", body: "lifecycle { ignore_changes = [patched.value, labels] }", want: "ignore_changes = [labels]"},
		{name: "all", source: "lifecycle { ignore_changes = all }", body: "lifecycle { ignore_changes = [patched.value, labels] }", want: "ignore_changes = all"},
		{
			name: "paths are computed with", source: `lifecycle { ignore_changes = ["size", rule.0.port, tags["a"], labels] }`,
			body: `lifecycle { ignore_changes = [[for p in patched.value : p if p != "rule[0].port"], labels] }`, want: `ignore_changes = [size, tags["a"], labels]`,
		},
		{
			name: "a reference with a key", source: "lifecycle { replace_triggered_by = [t.b[each.key]] }",
			body: "lifecycle { replace_triggered_by = [patched.value, t.c] }", want: "replace_triggered_by = [t.b[each.key], t.c]",
		},
		{name: "a flag", source: "lifecycle { create_before_destroy = true }", body: "lifecycle { create_before_destroy = !patched.value }", want: "create_before_destroy = false"},
		{name: "a provider", body: `provider = coalesce(patched.value, "t.other")`, want: "provider = t.other"},
		{
			name: "JSON", json: `{"tags": {"a": "x\"${f(\"y\")}", "${var.k}": [1, null]}, "lifecycle": {"ignore_changes": ["size"]}}`,
			body: "tags = patched.value\nlifecycle { ignore_changes = [patched.value, labels] }",
			want: `"${({ (\"a\") = \"x\\\"${f(\"y\")}\", (\"${var.k}\") = [1, null] })}", "lifecycle": {"ignore_changes": ["size", "labels"]}`,
		},
		{name: "several blocks", source: "rule {}\nrule {}", body: "rule { n = patched.value }", want: "n: patched.value has no single meaning"},
		{name: "an unknown variable", body: "n = patched.var.nme", want: `the module has no variable "nme". It has: name.`},
		{name: "an unknown name", body: "n = patched.values", want: "write patched.value, patched.var.NAME or patched.local.NAME"},
		{name: "code in a string", body: `depends_on = [concat(patched.value, ["t.b], x = ["])]`, want: "is not a path"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sources := Sources{"main.tf": resource(c.source), "variables.tf": []byte(declarations)}
			if c.override != "" {
				sources["override.tf"] = resource(c.override)
			}
			if c.json != "" {
				delete(sources, "main.tf")
				sources["main.tf.json"] = []byte(`{"resource": {"t": {"a": ` + c.json + `}}}`)
			}
			edited, err := Edit(sources, []Patch{of(c.body)})
			got := string(edited["main.tf"]) + string(edited["override.tf"]) + string(edited["main.tf.json"])
			if err != nil {
				got = err.Error()
			}
			if got = strings.Join(strings.Fields(got), " "); !strings.Contains(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}
