package value_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/lang/value"
)

func text() *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "for", "null", "${", "$${x}", "$$${", "%{", "%%{", "\\", "\r\n"}),
		rapid.StringOf(rapid.RuneFrom([]rune("$%{}\\\"\n~ é"))))
}

func valueOf(depth int) *rapid.Generator[cty.Value] {
	kinds := []*rapid.Generator[cty.Value]{
		rapid.Map(text(), cty.StringVal), rapid.Map(rapid.Int64(), cty.NumberIntVal),
		rapid.SampledFrom([]cty.Value{cty.True, cty.NullVal(cty.DynamicPseudoType)}),
	}
	if depth > 0 {
		object := rapid.Map(rapid.MapOfN(text(), valueOf(depth-1), 0, 3), cty.ObjectVal)
		kinds = append(kinds, object, object, rapid.Map(rapid.SliceOfN(valueOf(depth-1), 0, 3), cty.TupleVal))
	}
	return rapid.OneOf(kinds...)
}

// obscure makes some parts of v secret and some unknown.
func obscure(t *rapid.T, v cty.Value) cty.Value {
	v, _ = cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		switch rapid.IntRange(0, 6).Draw(t, "change") {
		case 1:
			return part.Mark(value.Sensitive), nil
		case 2:
			return cty.DynamicVal.Mark(value.Awaited{Unit: "up"}), nil
		}
		return part, nil
	})
	return v
}

func TestMergesNeverContradictTheirOutcome(t *testing.T) {
	for name, merge := range map[string]func(under, over cty.Value) cty.Value{"Deep": value.MergeDeep, "DeepMaps": value.MergeDeepMaps} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			under, over := valueOf(3).Draw(t, "under"), valueOf(3).Draw(t, "over")
			final := merge(under, over)
			partial := value.PlaceAwaited(merge(obscure(t, under), obscure(t, over)), func() []value.Awaited {
				t.Fatal("an unknown part lost what it waits for")
				return nil
			})
			for path, part := range cty.DeepValues(value.Plain(partial)) {
				if want, err := path.Apply(final); err != nil || (part.IsWhollyKnown() && !part.RawEquals(want)) {
					t.Fatalf("%#v cannot become %#v", partial, final)
				}
			}
		}))
	}
}

func TestLiteralReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := valueOf(3).Draw(t, "value")
		source, err := value.Source(want)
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
	got, err := value.Source(cty.ObjectVal(map[string]cty.Value{"\ufeffa": cty.True}))
	if err != nil || !strings.Contains(string(got), `"\ufeffa" =`) {
		t.Errorf("got %s, %v", got, err)
	}
}
