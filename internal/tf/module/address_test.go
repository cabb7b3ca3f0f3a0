package module_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
)

// examples maps text to its canonical form, which is empty if it is no path.
var examples = map[string]string{
	"scaling_config[0].desired_size": "scaling_config[0].desired_size",
	` tags [ "a\"b$${c}" ] # note`:   `tags["a\"b$${c}"]`,
	"a[1e2]":                         "a[100]",
	"":                               "",
	"a, b":                           "",
	"a]\nprevent_destroy = [false":   "",
	`a["${b}"]`:                      "",
	"a[b]":                           "",
	"a[*]":                           "",
	"a[1.5]":                         "",
	"a[1e99]":                        "",
	"for":                            "",
}

func TestParse(t *testing.T) {
	for text, want := range examples {
		path, err := module.ParseAddress(text)
		if got := module.FormatAddress(path); got != want || (err != nil) != (want == "") {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

// FuzzParse checks that what is accepted is written as one element of a list, and means the same path there.
func FuzzParse(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := module.ParseAddress(text)
		if err != nil {
			return
		}
		written := module.FormatAddress(path)
		expr, diags := hclsyntax.ParseExpression([]byte("["+written+"]"), "", hcl.InitialPos)
		list, _ := hcl.ExprList(expr)
		if diags.HasErrors() || len(list) != 1 {
			t.Fatalf("%q became %q: %v", text, written, diags)
		}
		if again, diags := hcl.AbsTraversalForExpr(list[0]); diags.HasErrors() || module.FormatAddress(again) != written {
			t.Fatalf("%q became %q, which is read as %q: %v", text, written, module.FormatAddress(again), diags)
		}
	})
}
