package patch

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/hclfile"
	"furrow/internal/refgraph"
	"furrow/internal/render/address"
	"furrow/internal/render/literal"
	"furrow/internal/render/splice"
	"furrow/internal/tfmodule"
)

// pinModulePath replaces path.module with the directory that it named before the file was copied. So the copy reads
// the original's files, and no value changes because a module is patched.
func pinModulePath(name string, source []byte, dir string) ([]byte, error) {
	if !bytes.Contains(source, []byte("path")) {
		return source, nil
	}
	file, diags := tfmodule.Parse(name, source)
	if diags.HasErrors() {
		return nil, hclfile.Err(diags)
	}
	pin := func(tree hclsyntax.Node) (edits []splice.Edit) {
		for _, used := range freeReferences(tree) {
			if address.Format(used) == "path.module" {
				edits = append(edits, splice.Replace(used.SourceRange(), "("+literal.String(dir)+")"))
			}
		}
		return edits
	}
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		return splice.Apply(file.Bytes, pin(body)), nil
	}
	return splice.Apply(file.Bytes, splice.InJSON(file.Bytes, pin)), nil
}

// freeReferences takes a body or an expression, and leaves out what refers to a for expression's own variables.
func freeReferences(tree hclsyntax.Node) []hcl.Traversal {
	if body, ok := tree.(*hclsyntax.Body); ok {
		return refgraph.References(body)
	}
	return tree.(hclsyntax.Expression).Variables()
}
