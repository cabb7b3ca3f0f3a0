package render_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/render"
)

// tester is what tests, fuzz targets and properties have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

const guardFile = "furrow_guard.furrow.tf"

var awaited = value.Awaited{Unit: "network", Output: "id"}

// value evaluates HCL, in which sensitive(x) is an upstream secret and later() is a planned string.
func valueOf(t tester, source string) cty.Value {
	t.Helper()
	table := funcs.Engine(".", true)
	table["later"] = function.New(&function.Spec{
		Type: function.StaticReturnType(cty.String),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) { return cty.UnknownVal(cty.String).Mark(awaited), nil },
	})
	v, diags := parseExpression(t, source).Value(&hcl.EvalContext{Functions: table})
	if diags.HasErrors() {
		t.Fatalf("%s: %v", source, diags)
	}
	return v
}

func parseExpression(t tester, source string) hclsyntax.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source+"\n"), "expr", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", source, diags)
	}
	return expr
}

// input makes a module of a template and a plain file. It declares the variables that the plain file does not.
func input(t tester, template, plain string, variables cty.Value) render.Input {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(variables.AsValueMap())) {
		if declaration := `variable "` + name + `"`; !strings.Contains(plain, declaration) {
			plain += "\n" + declaration + " {}"
		}
	}
	mod, diags := (&module.Module{Dir: "testdata", OpenTofu: true}).With(map[string][]byte{"t.furrow.hcl": []byte(template), "main.tf": []byte(plain + "\n")})
	if diags.HasErrors() {
		t.Fatalf("%s\n%v", template, diags)
	}
	return render.Input{Module: mod, Variables: variables.AsValueMap()}
}

func mustRender(t tester, in render.Input) render.Result {
	t.Helper()
	result, diags := render.Render(in)
	if diags.HasErrors() {
		t.Fatalf("%v", syntax.Err(diags))
	}
	return result
}

func content(result render.Result, name string) string {
	i := slices.IndexFunc(result.Files, func(file render.File) bool { return file.Name == name })
	return string(result.Files[i].Content)
}

func allContent(result render.Result) string {
	return content(result, "t.furrow.tf") + content(result, guardFile) + content(result, render.ItemsFileName)
}

func parseBody(t tester, text string) *hclsyntax.Body {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte(text), "rendered.tf", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s\n%v", text, diags)
	}
	return file.Body.(*hclsyntax.Body)
}

// engineContext evaluates the locals of some configuration as an engine would, which knows of no upstream marks.
func engineContext(t tester, config string, roots map[string]cty.Value) (*hcl.EvalContext, hcl.Diagnostics) {
	t.Helper()
	ctx := &hcl.EvalContext{Variables: maps.Clone(roots), Functions: funcs.Engine("testdata", true)}
	ctx.Variables["terraform_data"] = cty.DynamicVal // furrow's own records
	pending, locals := map[string]hclsyntax.Expression{}, map[string]cty.Value{}
	for _, block := range parseBody(t, config).Blocks {
		for name, attr := range block.Body.Attributes {
			if block.Type == "locals" {
				pending[name] = attr.Expr
			}
		}
	}
	waits := func(path hcl.Traversal) bool {
		return path.RootName() == "local" && pending[path[1].(hcl.TraverseAttr).Name] != nil
	}
	var all hcl.Diagnostics
	for len(pending) > 0 {
		for name, expr := range pending {
			if !slices.ContainsFunc(expr.Variables(), waits) {
				v, diags := expr.Value(ctx)
				locals[name], all = v, append(all, diags...)
				ctx.Variables["local"] = cty.ObjectVal(locals)
				delete(pending, name)
			}
		}
	}
	return ctx, all
}

// squeeze makes text comparable whatever its layout.
func squeeze(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
