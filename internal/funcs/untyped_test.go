package funcs

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/marks"
)

// The unknown parts of a planned output have a mark and no type. What is made of one must say nothing of its shape.
func TestAnUntypedUnknownStaysUnknown(t *testing.T) {
	planned := map[string]cty.Value{"u": cty.DynamicVal.Mark(marks.Awaited{Unit: "up"})}
	for _, table := range []map[string]function.Function{Terragrunt(), Engine(t.TempDir(), true)} {
		for _, source := range []string{
			`length(flatten([u, ["a"]]))`,
			`length(flatten([[["a"], [u]]]))`,
			`length(matchkeys(["a"], [u], ["k"]))`,
			`length(tomap({ a = u, b = [] }).a)`,
			`length(tolist([{ a = u }, { a = ["x"] }])[0].a)`,
			`tolist([u, 1])[0] == "id"`,
			`length(toset([u, {}]))`,
		} {
			got := evaluateSource(t, source, &hcl.EvalContext{Functions: table, Variables: planned})
			if got.IsKnown() {
				t.Errorf("%s is %#v", source, got)
			}
		}
	}
}
