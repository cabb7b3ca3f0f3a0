package values_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"furrow/internal/marks"
	_ "furrow/internal/seeded"
	"furrow/internal/values"
)

func text() *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "for", "null", "${", "$${x}", "$$${", "%{", "%%{", "\\", "\r\n"}),
		rapid.StringOf(rapid.RuneFrom([]rune("$%{}\\\"\n~ é"))))
}

func value(depth int) *rapid.Generator[cty.Value] {
	kinds := []*rapid.Generator[cty.Value]{
		rapid.Map(text(), cty.StringVal), rapid.Map(rapid.Int64(), cty.NumberIntVal),
		rapid.SampledFrom([]cty.Value{cty.True, cty.NullVal(cty.DynamicPseudoType)}),
	}
	if depth > 0 {
		object := rapid.Map(rapid.MapOfN(text(), value(depth-1), 0, 3), cty.ObjectVal)
		kinds = append(kinds, object, object, rapid.Map(rapid.SliceOfN(value(depth-1), 0, 3), cty.TupleVal))
	}
	return rapid.OneOf(kinds...)
}

// obscure makes some parts of v secret and some unknown.
func obscure(t *rapid.T, v cty.Value) cty.Value {
	v, _ = cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		switch rapid.IntRange(0, 6).Draw(t, "change") {
		case 1:
			return part.Mark(marks.Sensitive), nil
		case 2:
			return cty.DynamicVal.Mark(marks.Awaited{Unit: "up"}), nil
		}
		return part, nil
	})
	return v
}

func TestMergesNeverContradictTheirOutcome(t *testing.T) {
	for name, merge := range map[string]func(under, over cty.Value) cty.Value{"Deep": values.Deep, "DeepMaps": values.DeepMaps} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			under, over := value(3).Draw(t, "under"), value(3).Draw(t, "over")
			final := merge(under, over)
			partial := values.Settle(merge(obscure(t, under), obscure(t, over)), func() []marks.Awaited {
				t.Fatal("an unknown part lost what it waits for")
				return nil
			})
			for path, part := range cty.DeepValues(marks.Plain(partial)) {
				if want, err := path.Apply(final); err != nil || (part.IsWhollyKnown() && !part.RawEquals(want)) {
					t.Fatalf("%#v cannot become %#v", partial, final)
				}
			}
		}))
	}
}

func TestLiteralReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := value(3).Draw(t, "value")
		source, err := values.Literal(want)
		if err != nil {
			t.Fatal(err)
		}
		expr, diags := hclsyntax.ParseExpression(source, "literal", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("%s: %v", source, diags)
		}
		if got, diags := expr.Value(nil); diags.HasErrors() || !got.RawEquals(want) {
			t.Fatalf("%s reads back as %#v, not %#v: %v", source, got, want, diags)
		}
	})
}

func TestAKeyThatBeginsWithAByteOrderMarkIsQuoted(t *testing.T) {
	got, err := values.Literal(cty.ObjectVal(map[string]cty.Value{"\ufeffa": cty.True}))
	if err != nil || !strings.Contains(string(got), `"\ufeffa" =`) {
		t.Errorf("got %s, %v", got, err)
	}
}
