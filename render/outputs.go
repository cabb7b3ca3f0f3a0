package render

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/fspath"
	"furrow/internal/marks"
	"furrow/internal/tfmodule"
)

// showOutputs makes the functions that take a file's path see what preprocess programs printed, which is written only
// once the render has succeeded.
func showOutputs(table map[string]function.Function, module *tfmodule.Module) {
	if len(module.Outputs) == 0 {
		return
	}
	for name, onDisk := range table {
		bare := strings.TrimPrefix(name, "core::")
		if bare != "templatefile" && (!strings.HasPrefix(bare, "file") || bare == "fileset") {
			continue
		}
		table[name] = function.New(&function.Spec{
			Params: []function.Parameter{anyArgument()}, VarParam: new(anyArgument()),
			Type: function.StaticReturnType(cty.DynamicPseudoType),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				output, found := outputAt(module, marks.Plain(args[0]))
				if !found {
					return onDisk.Call(args)
				}
				value, err := readOutput(bare, output)
				return value.WithSameMarks(args[0]), err
			},
		})
	}
}

func outputAt(module *tfmodule.Module, path cty.Value) (tfmodule.Output, bool) {
	if !isText(path) {
		return tfmodule.Output{}, false
	}
	dir, _ := filepath.Abs(module.Dir)
	name, _ := fspath.Below(dir, fspath.From(dir, path.AsString()))
	output, found := module.Outputs[name]
	return output, found
}

// readOutput is what a function gives for an output.
func readOutput(functionName string, output tfmodule.Output) (cty.Value, error) {
	switch {
	case functionName == "fileexists":
		return cty.True, nil
	case functionName != "file" || !utf8.Valid(output.Content):
		return cty.DynamicVal, errors.New("a preprocess block writes this file, so a value that must be known while rendering can only read it as text, with file")
	case output.Secret:
		return undeclaredSecret(cty.StringVal(string(output.Content))), nil
	}
	return cty.StringVal(string(output.Content)), nil
}

// makesSecrets reports whether a function may give a secret although none of its arguments is one.
func (r *renderer) makesSecrets(functionName string) bool {
	isSecret := func(output tfmodule.Output) bool { return output.Secret }
	return functionName == "sensitive" || functionName == "file" && slices.ContainsFunc(slices.Collect(maps.Values(r.module.Outputs)), isSecret)
}
