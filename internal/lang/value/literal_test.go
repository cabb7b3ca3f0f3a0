package value_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
)

var literalText = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("$%{}~\"\\\na"))), rapid.SampledFrom([]string{"for", "null", "if"}))

func drawType(t *rapid.T, depth int) cty.Type {
	switch kind := rapid.IntRange(0, 2+5*min(depth, 1)).Draw(t, "kind"); kind {
	case 3:
		return cty.List(drawType(t, depth-1))
	case 4:
		return cty.Set(drawType(t, depth-1))
	case 5:
		return cty.Map(drawType(t, depth-1))
	case 6:
		return cty.Tuple([]cty.Type{drawType(t, depth-1), drawType(t, depth-1)})
	case 7:
		return cty.Object(map[string]cty.Type{literalText.Draw(t, "name"): drawType(t, depth-1), "b": drawType(t, depth-1)})
	default:
		return []cty.Type{cty.String, cty.Number, cty.Bool}[kind]
	}
}

func drawValue(t *rapid.T, ty cty.Type) cty.Value {
	size := rapid.IntRange(-1, 3).Draw(t, "size")
	var elements []cty.Value
	named := map[string]cty.Value{}
	switch {
	case size < 0:
		return cty.NullVal(ty)
	case ty == cty.String:
		return cty.StringVal(literalText.Draw(t, "text"))
	case ty == cty.Number:
		return cty.MustParseNumberVal(rapid.StringMatching(`-?[1-9][0-9]{0,30}(\.[0-9]{1,9})?(e-?[0-9]{1,3})?`).Draw(t, "number"))
	case ty == cty.Bool:
		return cty.BoolVal(size > 1)
	case ty.IsTupleType():
		return cty.TupleVal([]cty.Value{drawValue(t, ty.TupleElementType(0)), drawValue(t, ty.TupleElementType(1))})
	case ty.IsObjectType():
		for it := cty.ObjectVal(nulls(ty)).ElementIterator(); it.Next(); {
			name, null := it.Element()
			named[name.AsString()] = drawValue(t, null.Type())
		}
		return cty.ObjectVal(named)
	}
	for range size {
		element := drawValue(t, ty.ElementType())
		elements, named[literalText.Draw(t, "key")] = append(elements, element), element
	}
	return collection(ty, elements, named)
}

func nulls(ty cty.Type) map[string]cty.Value {
	attrs := map[string]cty.Value{}
	for name, attr := range ty.AttributeTypes() {
		attrs[name] = cty.NullVal(attr)
	}
	return attrs
}

func collection(ty cty.Type, elements []cty.Value, named map[string]cty.Value) cty.Value {
	switch empty := len(elements) == 0; {
	case ty.IsListType() && empty:
		return cty.ListValEmpty(ty.ElementType())
	case ty.IsListType():
		return cty.ListVal(elements)
	case ty.IsSetType() && empty:
		return cty.SetValEmpty(ty.ElementType())
	case ty.IsSetType():
		return cty.SetVal(elements)
	case empty:
		return cty.MapValEmpty(ty.ElementType())
	}
	return cty.MapVal(named)
}

func computed(v cty.Value) string {
	if v.IsNull() || v.Type().IsPrimitiveType() {
		return value.Literal(v, value.OneLine)
	}
	return value.Computed(v, computed)
}

func TestLiteralHasTheSameValueAndType(t *testing.T) {
	ctx := &hcl.EvalContext{Functions: funcs.Engine(".", true)}
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, drawType(t, 3))
		source := value.Literal(want, rapid.SampledFrom([]value.Layout{value.Lines, value.OneLine}).Draw(t, "layout"))
		if rapid.Bool().Draw(t, "computed") {
			source = computed(want)
		}
		expr, diags := hclsyntax.ParseExpression([]byte(source), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("%s: %v", source, diags)
		}
		if got, diags := expr.Value(ctx); diags.HasErrors() || !got.RawEquals(want) {
			t.Fatalf("%s: got %#v, want %#v: %v", source, got, want, diags)
		}
	})
}

func TestSomeValuesHaveNoLiteral(t *testing.T) {
	for _, v := range []cty.Value{cty.PositiveInfinity, cty.StringVal("\xff"), cty.DynamicVal, cty.True.Mark("secret")} {
		if value.Writable(cty.TupleVal([]cty.Value{v})) {
			t.Errorf("%#v counts as writable", v)
		}
	}
}

// Names are addresses in users' states: this table may grow, and never change.
func TestName(t *testing.T) {
	for key, want := range map[string]string{
		"10.40.0.7": "10_40_0_7", "us-east-1": "us-east-1", "a b/c": "a_b_c", "Zürich": "Zürich", "東京": "東京", "a😀": "a_", `"${x}"`: "___x__",
		"a\u200cb\u200dc": "a_b_c", "ア\u30fbイ": "ア_イ", "\u32ff\u9fd5\u9fd6": "_\u9fd5_", "\U000E01EF\U000E01F0": "\U000E01EF_",
	} {
		if got := value.NameText(key); got != want {
			t.Errorf("Name(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestDataKeepsTerragruntsSpelling(t *testing.T) {
	v := cty.ObjectVal(map[string]cty.Value{
		"é": cty.StringVal("$${a}"), "for": cty.SetVal([]cty.Value{cty.True}), "null": cty.NullVal(cty.String),
		"z": cty.TupleVal([]cty.Value{cty.EmptyObjectVal, cty.MapVal(map[string]cty.Value{"a b": cty.Zero})}),
	})
	if got, err := value.Source(v); err != nil || string(got) != "{\n\"for\" = [true]\nnull = null\nz = [{}, {\n\"a b\" = 0\n}]\né = \"$$${a}\"\n}" {
		t.Errorf("got %s, %v", got, err)
	}
	if got := value.Packed(v); got != `{"for"=[true],null=null,z=[{},{"a b"=0}],é="$$${a}"}` {
		t.Errorf("got %s", got)
	}
}

func TestDataReadsBackAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := cty.StringVal(rapid.StringOf(rapid.RuneFrom([]rune("$$%%{{}~a\\\""))).Draw(t, "text"))
		expr, diags := hclsyntax.ParseExpression([]byte(value.Packed(want)), "", hcl.InitialPos)
		if got, more := expr.Value(nil); diags.HasErrors() || more.HasErrors() || !got.RawEquals(want) {
			t.Fatalf("%#v was written as %s", want, value.Packed(want))
		}
	})
}
