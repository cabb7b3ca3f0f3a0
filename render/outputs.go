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

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// showOutputs makes the functions that take a file's path see what preprocess programs printed, which is written only
// once the render has succeeded.
func showOutputs(table map[string]function.Function, module *module.Module) {
	if len(module.Outputs) == 0 {
		return
	}
	wrapReads(table, func(name string, onDisk function.Function, args []cty.Value) (cty.Value, error) {
		output, found := outputAt(module, value.Plain(args[0]))
		if !found {
			return onDisk.Call(args)
		}
		value, err := readOutput(name, output)
		return value.WithSameMarks(args[0]), err
	})
}

func readsFile(functionName string) bool {
	return functionName == "templatefile" || strings.HasPrefix(functionName, "file") && functionName != "fileset"
}

// wrapReads puts call in the place of each function that takes a file's path.
func wrapReads(table map[string]function.Function, call func(name string, inner function.Function, args []cty.Value) (cty.Value, error)) {
	for name, inner := range table {
		if bare := strings.TrimPrefix(name, "core::"); readsFile(bare) {
			table[name] = function.New(&function.Spec{
				Params:   []function.Parameter{funcs.AnyValue("path", cty.DynamicPseudoType)},
				VarParam: new(funcs.AnyValue("value", cty.DynamicPseudoType)),
				Type:     function.StaticReturnType(cty.DynamicPseudoType),
				Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(bare, inner, args) },
			})
		}
	}
}

func outputAt(mod *module.Module, path cty.Value) (module.Output, bool) {
	if !isText(path) {
		return module.Output{}, false
	}
	dir, _ := filepath.Abs(mod.Dir)
	name, _ := files.Below(dir, files.From(dir, path.AsString()))
	output, found := mod.Outputs[name]
	return output, found
}

// readOutput is what a function gives for an output.
func readOutput(functionName string, output module.Output) (cty.Value, error) {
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
	isSecret := func(output module.Output) bool { return output.Secret }
	return functionName == "sensitive" || readsFile(functionName) && len(r.input.SecretFiles) > 0 ||
		functionName == "file" && slices.ContainsFunc(slices.Collect(maps.Values(r.module.Outputs)), isSecret)
}
