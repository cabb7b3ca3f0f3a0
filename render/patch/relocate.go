package patch

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// pinPaths replaces a reference such as path.module with the directory that it named before the file was copied. So the copy reads
// the original's files, and no value changes because a module is patched.
func pinPaths(name string, source []byte, pinned map[string]string) ([]byte, error) {
	if !bytes.Contains(source, []byte("path")) {
		return source, nil
	}
	file, diags := module.Parse(name, source)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	pin := func(tree hclsyntax.Node) (edits []syntax.Edit) {
		for _, used := range freeReferences(tree) {
			if dir, found := pinned[module.FormatAddress(used)]; found {
				edits = append(edits, syntax.Replace(used.SourceRange(), "("+value.Quote(dir)+")"))
			}
		}
		return edits
	}
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		return syntax.Splice(file.Bytes, pin(body)), nil
	}
	return syntax.Splice(file.Bytes, syntax.EditsInJSON(file.Bytes, pin)), nil
}

// freeReferences takes a body or an expression, and leaves out what refers to a for expression's own variables.
func freeReferences(tree hclsyntax.Node) []hcl.Traversal {
	if body, ok := tree.(*hclsyntax.Body); ok {
		return module.References(body)
	}
	return tree.(hclsyntax.Expression).Variables()
}
