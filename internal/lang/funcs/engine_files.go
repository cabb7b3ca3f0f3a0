package funcs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	doublestar1 "github.com/bmatcuk/doublestar"
	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tffuncs "github.com/hashicorp/terraform/lang/funcs"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/sys/files"
)

// This file holds the functions on files in which the two engines differ from each other.

var globSyntax = regexp.MustCompile(`[][{}*?\\]`)

// fileSet matches with the same major version of the glob library as the engine. In OpenTofu's, [!_] is any character
// but an underscore. In Terraform's it is an exclamation mark or an underscore.
func fileSet(dir string, openTofu bool) function.Function {
	glob := doublestar1.Glob
	if openTofu {
		glob = func(pattern string) ([]string, error) { return doublestar.FilepathGlob(pattern) }
	}
	quoted := dir // the engine runs in dir, so that is no part of its pattern
	if filepath.Separator == '/' {
		quoted = globSyntax.ReplaceAllString(dir, `\$0`)
	}
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}, {Name: "pattern", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Set(cty.String)),
		Impl: func(args []cty.Value, ty cty.Type) (cty.Value, error) {
			path, pattern := args[0].AsString(), args[1].AsString()
			matches, err := glob(filepath.Join(files.From(quoted, path), pattern))
			if err != nil {
				return cty.NilVal, function.NewArgError(1, err)
			}
			var names []string
			for _, match := range matches {
				info, err := os.Stat(match)
				if err != nil {
					return cty.NilVal, err
				}
				if name, err := filepath.Rel(files.From(dir, path), match); err == nil && info.Mode().IsRegular() {
					names = append(names, filepath.ToSlash(name))
				}
			}
			return convert.Convert(Strings(names), ty)
		},
	})
}

// maxTemplateDepth is how deep OpenTofu lets templates render templates.
const maxTemplateDepth = 1024

// templates makes templatefile and templatestring. Neither is Pure, since a template may read files.
type templates struct {
	dir   string
	table map[string]function.Function // what a template may call; it is read when one is rendered
	nest  bool                         // a template may render another, which Terraform refuses
	depth int
}

var errTooDeep = errors.New("templates render each other too deeply")

func (t templates) functions() map[string]function.Function {
	read := tffuncs.MakeFileFunc(t.dir, false)
	define := func(first string, call func(text, vars cty.Value) (cty.Value, error)) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Name: first, Type: cty.String}, {Name: "vars", Type: cty.DynamicPseudoType}},
			Type:   function.StaticReturnType(cty.DynamicPseudoType),
			Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args[0], args[1]) },
		})
	}
	return map[string]function.Function{
		"templatefile": define("path", func(path, vars cty.Value) (cty.Value, error) {
			text, err := read.Call([]cty.Value{path})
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
	if t.depth > maxTemplateDepth || t.depth > 0 && !t.nest {
		return cty.NilVal, errTooDeep
	}
	if ty := vars.Type(); !ty.IsObjectType() && !ty.IsMapType() {
		return cty.NilVal, function.NewArgErrorf(1, "an object is required")
	}
	ctx := &hcl.EvalContext{Variables: vars.AsValueMap(), Functions: maps.Clone(t.table)}
	for name := range ctx.Variables {
		if !hclsyntax.ValidIdentifier(name) {
			return cty.NilVal, function.NewArgError(1, fmt.Errorf("%q cannot be the name of a template's variable", name))
		}
	}
	t.depth++
	for name, inner := range t.functions() {
		ctx.Functions[name], ctx.Functions[coreNamespace+name] = inner, inner
	}
	template, diags := hclsyntax.ParseTemplate([]byte(text), name, hcl.InitialPos)
	if diags.HasErrors() {
		return cty.NilVal, function.NewArgError(0, diags)
	}
	result, diags := template.Value(ctx)
	if !diags.HasErrors() {
		return result, nil
	}
	// Each level would otherwise quote the message of the one below.
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diags[0]); ok && errors.Is(call.FunctionCallError(), errTooDeep) {
		return cty.NilVal, errTooDeep
	}
	return cty.NilVal, diags
}
