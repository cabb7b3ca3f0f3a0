package funcs

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// The unknown parts of a planned output have a mark and no type. What is made of one must say nothing of its shape.
func TestAnUntypedUnknownStaysUnknown(t *testing.T) {
	planned := map[string]cty.Value{"u": cty.DynamicVal.Mark(value.Awaited{Unit: "up"})}
	for _, table := range []map[string]function.Function{Terragrunt(), Engine(t.TempDir(), true)} {
		for _, source := range []string{
			`length(flatten([u, ["a"]]))`,
			`length(flatten([[["a"], [u]]]))`,
			`length(matchkeys(["a"], [u], ["k"]))`,
			`length(tomap({ a = u, b = [] }).a)`,
			`length(tolist([{ a = u }, { a = ["x"] }])[0].a)`,
			`tolist([u, 1])[0] == "id"`,
			`length(toset([u, {}]))`,
			`length(distinct([u, []])[0])`,
			`length(distinct([u, { a = 1 }]))`,
			`length(chunklist([u, []], 1)[0][0])`,
			`length(chunklist([u, { a = 1 }], 1)[0][0])`,
			`length(setproduct([u, []], ["a"])[0][0])`,
			`length(setproduct([u, { a = 1 }], ["a"])[0][0])`,
			`length(setunion([u], [[]]))`,
			`length(setunion([u, { a = 1 }], []))`,
			`length(setintersection([u], [["a"]]))`,
			`length(setsubtract([["a"]], [u]))`,
		} {
			t.Run(source, func(t *testing.T) {
				if got := evaluateSource(t, source, &hcl.EvalContext{Functions: table, Variables: planned}); got.IsKnown() {
					t.Errorf("it is %#v", got)
				}
			})
		}
	}
}

func TestUnifyingKeepsWhatIsKnown(t *testing.T) {
	ctx := &hcl.EvalContext{Functions: Terragrunt(), Variables: map[string]cty.Value{"u": cty.DynamicVal.Mark(value.Awaited{Unit: "up"})}}
	for _, source := range []string{`length(setproduct([u, u], ["a"])) == 2`, `length(chunklist([u, "a"], 1)) == 2`, `!can(distinct([1, []]))`} {
		if got := value.Plain(evaluateSource(t, source, ctx)); !got.RawEquals(cty.True) {
			t.Errorf("%s is %#v", source, got)
		}
	}
	if got := evaluateSource(t, `setunion([u], [[]])`, ctx); len(value.AwaitedBy(got)) != 1 {
		t.Errorf("%#v does not say what it waits for", got)
	}
}
