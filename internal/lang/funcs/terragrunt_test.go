package funcs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// terragruntCalls has a call of each function that takes a collection, and of each kind of the others.
const terragruntCalls = `
	abs(-1)
	alltrue([true, false])
	anytrue([false, true])
	base64encode("a")
	chunklist(["a", "b", "c"], 2)
	cidrsubnets("10.0.0.0/8", 4, 4)
	coalesce("", "a", "b")
	coalescelist([], ["a"], ["b"])
	compact(["", "a"])
	concat(["a"], [{ b = 1 }])
	constraint_check("1.0.0", ">= 1")
	contains(["a", "b"], "b")
	csvdecode("a\n1")
	deep_merge({ a = [1], m = { x = 1 } }, { a = [2], m = { y = 2 } })
	defaults({ a = true ? null : "", b = "b" }, { a = "x" })
	distinct(["a", "a", "b"])
	element(["a", "b"], 3)
	flatten([["a"], [["b"]], "c"])
	format("%s-%v", "a", { b = [1] })
	formatlist("%s-%s", ["a", "b"], "c")
	index(["a", "b"], "b")
	join(",", ["a", "b"])
	jsondecode("{\"a\":[1]}")
	jsonencode({ a = [1, "b"] })
	keys({ a = 1, b = 2 })
	length(["a", "b"])
	length(toset(["a", "b"]))
	length("ab")
	lookup({ a = [1], b = 2 }, "a")
	lookup({ a = 1 }, "z", { d = 1 })
	lookup(tomap({ a = "x" }), "z", 1)
	lookup(tomap({ a = "x" }), "a", "d")
	matchkeys(["a", "b"], ["x", "y"], ["y"])
	max(1, 2)
	merge({ a = 1, m = { x = 1 } }, null, { a = 2 })
	merge(tomap({ a = "x" }), tomap({ b = "y" }))
	one(["a"])
	one(toset(["a", "a"]))
	range(1, 3)
	regexall("a", "aa")
	replace("aa", "/a/", "b")
	reverse(["a", 1])
	setintersection(["a", "b"], ["b"])
	setproduct(["a", "b"], ["c"])
	setproduct(toset(["a", "b"]), ["c"])
	setsubtract(["a", "b"], ["b"])
	setunion(["a"], ["a", "b"])
	slice(["a", "b", "c"], 1, 2)
	sort(["b", "a"])
	split(",", "a,b")
	startswith("ab", "a")
	sum([1, 2])
	templatefile("t", { m = { a = "x" }, on = true })
	timecmp("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z")
	tobool("true")
	tolist(["a", 1])
	tomap({ a = "x", b = 1 })
	tonumber("1")
	toset(["a", "a"])
	tostring(1)
	transpose({ a = ["x", "y"], b = ["x"] })
	values({ a = 1, b = [2] })
	yamldecode("a: [1]")
	yamlencode({ a = [1, "b"] })
	zipmap(["a", "b"], [1, [2]])`

// Making any one part of any argument secret or unknown must not make a call fail, or change what is known of its result.
func TestTerragruntFunctionsTakeSecretsAndUnknowns(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "t"), []byte("%{ for k, v in m }${k}${v}%{ endfor }%{ if on }!%{ endif }"), 0o644); err != nil {
		t.Fatal(err)
	}
	table := maps.Clone(Terragrunt())
	table["deep_merge"] = DeepMerge()
	for name, at := range AtSite() {
		table[name] = at(Site{Dir: dir, Read: func(string) {}, Dialect: func() Dialect { return Dialect{} }})
	}
	for line := range strings.Lines(strings.TrimSpace(terragruntCalls)) {
		t.Run(strings.TrimSpace(line), func(t *testing.T) {
			name, args := splitCall(t, line, table)
			want := callThroughHCL(t, name, args, table)
			if original, ok := base(dir)[name]; ok {
				if got := callThroughHCL(t, name, args, map[string]function.Function{name: original}); !got.RawEquals(want) {
					t.Fatalf("Terraform's own function gives %#v, not %#v", got, want)
				}
			}
			for _, changed := range withOnePart(args, func(v cty.Value) cty.Value { return v.Mark(value.Sensitive) }) {
				if got := callThroughHCL(t, name, changed, table); !value.Plain(got).RawEquals(want) {
					t.Errorf("%#v gives %#v", changed, got)
				}
			}
			for _, hide := range []func(cty.Value) cty.Value{
				func(v cty.Value) cty.Value { return cty.UnknownVal(v.Type()).Mark(value.Awaited{Unit: "up"}) },
				func(v cty.Value) cty.Value { return cty.UnknownVal(v.Type()) },
			} {
				for _, changed := range withOnePart(args, hide) {
					if got := callThroughHCL(t, name, changed, table); !agrees(value.Plain(got), want) {
						t.Errorf("%#v gives %#v, which cannot become %#v", changed, got, want)
					}
				}
			}
			allSecret := slices.Clone(args.AsValueSlice())
			for i, arg := range allSecret {
				allSecret[i] = arg.Mark(value.Sensitive)
			}
			if got := callThroughHCL(t, name, cty.TupleVal(allSecret), table); !value.IsSecret(got) {
				t.Errorf("secret arguments give the open %#v", got)
			}
		})
	}
}

func splitCall(t *testing.T, source string, table map[string]function.Function) (string, cty.Value) {
	name, rest, _ := strings.Cut(strings.TrimSpace(source), "(")
	return name, evaluateSource(t, "["+strings.TrimSuffix(rest, ")")+"]", &hcl.EvalContext{Functions: table})
}

func callThroughHCL(t *testing.T, name string, args cty.Value, table map[string]function.Function) cty.Value {
	t.Helper()
	return evaluateSource(t, name+"(args...)", &hcl.EvalContext{Functions: table, Variables: map[string]cty.Value{"args": args}})
}

func evaluateSource(t *testing.T, source string, ctx *hcl.EvalContext) cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "call", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	v, diags := expr.Value(ctx)
	if diags.HasErrors() {
		t.Fatalf("%#v: %.300s", ctx.Variables["args"], diags.Error())
	}
	return v
}

// withOnePart returns a copy of the tuple for each value within it, with that value changed.
func withOnePart(args cty.Value, change func(cty.Value) cty.Value) []cty.Value {
	var copies []cty.Value
	for path := range cty.DeepValues(args) {
		if len(path) == 0 {
			continue
		}
		changed, _ := cty.Transform(args, func(at cty.Path, v cty.Value) (cty.Value, error) {
			if at.Equals(path) {
				return change(v), nil
			}
			return v, nil
		})
		copies = append(copies, changed)
	}
	return copies
}

// agrees reports whether everything that is known of partial holds for final.
func agrees(partial, final cty.Value) bool {
	switch {
	case partial.IsWhollyKnown():
		return value.Loose(partial).RawEquals(value.Loose(final))
	case !partial.IsKnown() || partial.Type().IsSetType():
		return true
	case partial.LengthInt() != final.LengthInt():
		return false
	}
	return slices.EqualFunc(partial.AsValueSlice(), final.AsValueSlice(), agrees)
}
