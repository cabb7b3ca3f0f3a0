package preview

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

var awkward = rapid.SampledFrom([]string{"", "for", "a b", "${x}", "$${x}", "%{y}", "$", "q\"\\\n", "é", "\b\f", "$$${~x}"})

func drawType(t *rapid.T, depth int) cty.Type {
	switch kind := rapid.IntRange(0, 2+5*min(depth, 1)).Draw(t, "kind"); kind {
	case 0, 1, 2:
		return []cty.Type{cty.String, cty.Number, cty.Bool}[kind]
	case 3, 4, 5:
		return []func(cty.Type) cty.Type{cty.List, cty.Set, cty.Map}[kind-3](drawType(t, depth-1))
	case 6:
		return cty.Tuple([]cty.Type{drawType(t, depth-1), drawType(t, depth-1)})
	}
	return cty.Object(map[string]cty.Type{awkward.Draw(t, "name"): drawType(t, depth-1), "k": drawType(t, depth-1)})
}

func drawValue(t *rapid.T, ty cty.Type) cty.Value {
	switch state := rapid.IntRange(0, 6).Draw(t, "state"); {
	case state == 0:
		return cty.UnknownVal(ty)
	case state == 1:
		return cty.NullVal(ty)
	case ty == cty.String:
		return cty.StringVal(awkward.Draw(t, "text"))
	case ty == cty.Number:
		return cty.MustParseNumberVal(rapid.SampledFrom([]string{"0", "-1.5", "0.1", "9007199254740993"}).Draw(t, "number"))
	case ty == cty.Bool:
		return cty.BoolVal(state%2 == 0)
	case ty.IsTupleType():
		return cty.TupleVal([]cty.Value{drawValue(t, ty.TupleElementType(0)), drawValue(t, ty.TupleElementType(1))})
	case ty.IsObjectType():
		attrs := map[string]cty.Value{}
		for name := range ty.AttributeTypes() {
			if name != "k" {
				attrs[name] = drawValue(t, ty.AttributeType(name))
			}
		}
		attrs["k"] = drawValue(t, ty.AttributeType("k"))
		return cty.ObjectVal(attrs)
	case state == 2 && ty.IsMapType():
		return cty.MapValEmpty(ty.ElementType())
	case state == 2 && ty.IsSetType():
		return cty.SetValEmpty(ty.ElementType())
	case state == 2:
		return cty.ListValEmpty(ty.ElementType())
	}
	items := []cty.Value{drawValue(t, ty.ElementType()), drawValue(t, ty.ElementType())}
	switch {
	case ty.IsMapType():
		return cty.MapVal(map[string]cty.Value{awkward.Draw(t, "key"): items[0], "k": items[1]})
	case ty.IsSetType():
		return cty.SetVal(items[:1]) // two unknowns have no order to compare
	}
	return cty.ListVal(items)
}

// An expression evaluates to the value that it spells, type and unknown parts included, and holds no secret.
func TestSpellingIsExact(t *testing.T) {
	functions := funcs.Engine(".", true)
	functions["toset"] = stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)) // the engine's own keeps unknown elements
	functions["uuid"] = function.New(&function.Spec{
		Type: function.StaticReturnType(cty.String),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) { return cty.UnknownVal(cty.String), nil },
	})
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, drawType(t, 3))
		declared := &module.Module{Variables: map[string]*module.Variable{"x": {}}}
		input, secret := want, rapid.Bool().Draw(t, "secret")
		if secret {
			input = want.Mark(value.Sensitive)
		}
		file, env := spellLocals(Source{Tree: &module.Tree{Rendered: declared}, Variables: map[string]cty.Value{"x": input}})
		_, text, _ := strings.Cut(strings.TrimSuffix(string(file), "\n}\n"), localName("x")+" = ")
		list, diags := hclsyntax.ParseExpression([]byte(env), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("%s: %v", env, diags)
		}
		secrets, _ := list.Value(nil)
		expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() || secret && strings.Contains(text, "9007199254740993") {
			t.Fatalf("%s: %v", text, diags)
		}
		got, diags := expr.Value(&hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{
			"var": cty.ObjectVal(map[string]cty.Value{secretsVariable: secrets}),
		}})
		if diags.HasErrors() || !got.RawEquals(want) {
			t.Fatalf("%s is %#v, want %#v: %v", text, got, want, diags)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCopyRewritesReferencesAndKeepsLines(t *testing.T) {
	dir := t.TempDir()
	files := map[string][2]string{
		"main.tf": {
			"\ufeffvariable \"x\" {\r\n  validation { condition = var.x != 1 }\r\n}\r\nvariable \"y\" { default = 1 }\r\n# var.x\r\n" +
				"locals { a = [\"var.x ${var.x.b[0]}\", var.y, var.xx, local.var.x, { (var.x) = var.x[*].c }] }\r\n",
			"\n\n\r\nvariable \"y\" { default = 1 }\r\n# var.x\r\n" +
				"locals { a = [\"var.x ${local.furrow_input_x.b[0]}\", var.y, var.xx, local.var.x, { (local.furrow_input_x) = local.furrow_input_x[*].c }] }\r\n",
		},
		"x_override.tf": {`variable "x" { sensitive = false }`, ""},
		"more.tf.json": {
			"{\"variable\": {\"z\": [{\n}], \"w\": {}}, \"output\": {\"o\": {\"value\": {\"${var.z}\": \"$${var.z} \\\"%{ if var.x }1%{ endif }\"}}}}",
			"{\"variable\": {\"furrow_input_z\": {\"default\": null}\n, \"w\": {}}, " +
				"\"output\": {\"o\": {\"value\": {\"${local.furrow_input_z}\": \"$${var.z} \\\"%{ if local.furrow_input_x }1%{ endif }\"}}}}",
		},
		"data.txt": {"var.x", "var.x"},
	}
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text[0]), 0o644))
	}
	tree, err := module.Root{Dir: dir}.Tree()
	check(t, err)
	half := cty.TupleVal([]cty.Value{cty.StringVal("hunter2").Mark(value.Sensitive), cty.DynamicVal})
	copied, err := MakeCopy(Source{Dir: dir, Tree: tree, Variables: map[string]cty.Value{"x": half, "z": cty.DynamicVal}}, t.TempDir())
	check(t, err)
	for name, text := range files {
		whole, _ := os.ReadFile(filepath.Join(copied.Dir, name))
		if got, locals, _ := strings.Cut(string(whole), "\nvariable \""+secretsVariable); got != text[1] || strings.Contains(locals, "hunter2") {
			t.Errorf("%s:\n got %q\nwant %q", name, got, text[1])
		}
	}
	check(t, copied.Close())
	for name, text := range files {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != text[0] {
			t.Errorf("the original %s became %q", name, got)
		}
	}
}
