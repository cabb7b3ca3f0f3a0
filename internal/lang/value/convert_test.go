package value

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
)

func drawType(t *rapid.T, depth int) cty.Type {
	switch kind := rapid.IntRange(0, min(depth*7+2, 6)).Draw(t, "kind"); kind {
	case 0, 1, 2:
		return []cty.Type{cty.String, cty.Number, cty.DynamicPseudoType}[kind]
	case 3, 4, 5:
		return []func(cty.Type) cty.Type{cty.List, cty.Set, cty.Map}[kind-3](drawType(t, depth-1))
	}
	return cty.ObjectWithOptionalAttrs(map[string]cty.Type{"a": drawType(t, depth-1), "b": drawType(t, depth-1)}, []string{"b"})
}

// drawValue makes what a literal can say, mostly in the shape of ty.
func drawValue(t *rapid.T, ty cty.Type) cty.Value {
	if ty == cty.DynamicPseudoType || rapid.IntRange(0, 19).Draw(t, "misfit") == 19 {
		return drawValue(t, drawType(t, 1))
	}
	count := rapid.IntRange(0, 3).Draw(t, "count")
	switch {
	case rapid.IntRange(0, 9).Draw(t, "null") == 9:
		return cty.NullVal(cty.DynamicPseudoType)
	case ty.IsPrimitiveType():
		return []cty.Value{cty.StringVal("1"), cty.NumberIntVal(2), cty.UnknownVal(ty), cty.StringVal("3").Mark("secret")}[count]
	case ty.IsListType() || ty.IsSetType():
		elements := make([]cty.Value, count)
		for i := range elements {
			elements[i] = drawValue(t, ty.ElementType())
		}
		return cty.TupleVal(elements)
	}
	attrs := map[string]cty.Value{}
	for _, name := range []string{"a", "b", "c"}[:count] {
		switch {
		case ty.IsMapType():
			attrs[name] = drawValue(t, ty.ElementType())
		case ty.HasAttribute(name):
			attrs[name] = drawValue(t, ty.AttributeType(name))
		default:
			attrs[name] = cty.True
		}
	}
	return cty.ObjectVal(attrs)
}

func TestConvertAgreesWithCty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			ty := drawType(t, 3)
			value := drawValue(t, ty)
			got, ok := uniform(value, ty)
			if !ok {
				continue
			}
			if want, err := convert.Convert(value, ty); err != nil || !got.RawEquals(want) {
				t.Fatalf("%#v\nto %#v\n got %#v\nwant %#v, %v", value, ty, got, want, err)
			}
		}
	})
}

func BenchmarkConvert(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		items := make([]cty.Value, count)
		for i := range items {
			items[i] = cty.ObjectVal(map[string]cty.Value{"name": cty.NumberIntVal(int64(i))})
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, err := Convert(cty.TupleVal(items), cty.List(cty.Object(map[string]cty.Type{"name": cty.String}))); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
