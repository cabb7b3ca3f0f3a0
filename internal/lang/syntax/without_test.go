package syntax_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
)

const tricky = `x = {
  x = "}${f("{", { x = 1 })}\"" # ]
  /* } */
}
b "l" { // {
  x = [
  ]
  y = { x = 1 }
  c {
    x = 1
  }
}
b { x = 1 }
y = 2
`

func dropX(block, name string) bool { return name == "x" && block != "c" }

func TestWithout(t *testing.T) {
	want := "\n\n\n\nb \"l\" { // {\n\n\n  y = { x = 1 }\n  c {\n    x = 1\n  }\n}\nb { x = 1 }\ny = 2\n"
	if got := string(syntax.Without([]byte(tricky), dropX)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

// FuzzWithout checks that a valid file stays valid, and that all which is not dropped keeps its text and its line.
func FuzzWithout(f *testing.F) {
	for _, seed := range []string{tricky, "y = <<E\nx = 1\nE\n", "y = \"$${\"\nx = 1\n", "y /**/ = {\nx = 1\n}\n", "y = \"%{if a}\\\\%{endif}\"\nx = 1"} {
		f.Add([]byte(seed))
	}
	kept := func(src []byte) (items []string, valid bool) {
		file, diags := syntax.Parse("f.hcl", src)
		if diags.HasErrors() {
			return nil, false
		}
		var visit func(block string, body *hclsyntax.Body)
		visit = func(block string, body *hclsyntax.Body) {
			add := func(at hcl.Range) {
				items = append(items, fmt.Sprint(at.Start.Line, block, string(at.SliceBytes(src))))
			}
			for name, attribute := range body.Attributes {
				if !dropX(block, name) {
					add(attribute.SrcRange)
				}
			}
			for _, nested := range body.Blocks {
				add(nested.DefRange())
				visit(nested.Type, nested.Body)
			}
		}
		visit("", file.Body.(*hclsyntax.Body))
		slices.Sort(items)
		return items, true
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		src, diags := syntax.Clean("f.hcl", src)
		cut := syntax.Without(src, dropX)
		if want, valid := kept(src); valid && !diags.HasErrors() {
			if got, valid := kept(cut); !valid || !slices.Equal(got, want) {
				t.Fatalf("%q became %q", src, cut)
			}
		}
	})
}
