package funcs

import (
	"errors"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
)

// maxTemplateDepth is how deep OpenTofu lets templates render templates.
const maxTemplateDepth = 1024

// templates makes templatefile and templatestring. Neither is Pure, since a template may read files.
type templates struct {
	file   function.Function                   // reads a template
	table  func() map[string]function.Function // what a template may call
	nests  func() bool                         // a template may render another, which Terraform refuses
	rounds *syntax.Rounds                      // nil sets no limit on nested loops, as in the engines

	depth      int
	overflowed *bool // is shared below the outermost template, so that one which renders itself twice ends too
}

var errTooDeep = errors.New("templates render each other too deeply")

func (t templates) functions() map[string]function.Function {
	define := func(first string, call func(text, vars cty.Value) (cty.Value, error)) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Name: first, Type: cty.String}, {Name: "vars", Type: cty.DynamicPseudoType}},
			Type:   function.StaticReturnType(cty.DynamicPseudoType),
			Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args[0], args[1]) },
		})
	}
	return map[string]function.Function{
		"templatefile": define("path", func(path, vars cty.Value) (cty.Value, error) {
			text, err := t.file.Call([]cty.Value{path})
			if err != nil {
				return cty.NilVal, err
			}
			return t.render(path.AsString(), text.AsString(), vars)
		}),
		"templatestring": define("template", func(text, vars cty.Value) (cty.Value, error) {
			result, err := t.render("template", text.AsString(), vars)
			if err != nil {
				return cty.NilVal, err
			}
			return convert.Convert(result, cty.String)
		}),
	}
}

func (t templates) render(name, text string, vars cty.Value) (cty.Value, error) {
	switch {
	case t.depth == 0:
		t.overflowed = new(bool)
	case !t.nests():
		return cty.NilVal, errors.New("a template can render another only with the functions of OpenTofu, as in Terragrunt 1.2")
	case t.depth > maxTemplateDepth || *t.overflowed:
		*t.overflowed = true
		return cty.NilVal, errTooDeep
	}
	template, diags := syntax.ParseTemplate(name, []byte(text), hcl.InitialPos)
	if diags.HasErrors() {
		return cty.NilVal, function.NewArgError(0, diags)
	}
	variables, err := templateVariables(template, vars)
	if err != nil {
		return cty.NilVal, err
	}
	t.depth++
	result, diags := template.Value(t.context(variables))
	switch {
	case !diags.HasErrors():
		return result, nil
	case *t.overflowed: // each level would otherwise quote the message of the one below
		return cty.NilVal, errTooDeep
	}
	return cty.NilVal, diags
}

// templateVariables checks that vars has every variable of the template, also those in a branch that is not taken.
func templateVariables(template hcl.Expression, vars cty.Value) (map[string]cty.Value, error) {
	if ty := vars.Type(); !ty.IsObjectType() && !ty.IsMapType() {
		return nil, function.NewArgErrorf(1, "an object is required")
	}
	variables := vars.AsValueMap()
	for name := range variables {
		if !hclsyntax.ValidIdentifier(name) {
			return nil, function.NewArgErrorf(1, "%q cannot be the name of a template's variable", name)
		}
	}
	for _, used := range template.Variables() {
		if _, given := variables[used.RootName()]; !given {
			return nil, function.NewArgErrorf(1, "it has no key %q, which %s uses", used.RootName(), used[0].SourceRange())
		}
	}
	return variables, nil
}

func (t templates) context(variables map[string]cty.Value) *hcl.EvalContext {
	ctx := &hcl.EvalContext{Functions: t.table()}
	if t.rounds != nil {
		ctx = t.rounds.Context(ctx)
	}
	ctx = ctx.NewChild()
	ctx.Variables, ctx.Functions = variables, t.functions()
	for name, inner := range maps.Clone(ctx.Functions) {
		ctx.Functions[coreNamespace+name] = inner
	}
	return ctx
}
