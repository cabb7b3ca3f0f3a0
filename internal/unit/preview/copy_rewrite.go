package preview

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// rewriter edits a module's files for a scratch copy. Every line keeps its number, so errors point at the right one.
type rewriter struct {
	replaced func(variable string) bool // whether a local stands in for it
	// An expression for an absolute path goes between these two, which turn it back from the copy's into the original's.
	beforePath, afterPath string
}

// file also removes the replaced variables, so that their validation waits, and a reference that was missed fails.
func (r rewriter) file(module *module.Module, file *module.File) []byte {
	isReplaced := func(kind string, labels []string) bool {
		return kind == "variable" && len(labels) == 1 && r.replaced(labels[0])
	}
	if body, native := file.Body.(*hclsyntax.Body); native {
		edits := r.expressions(body)
		for _, block := range body.Blocks {
			if isReplaced(block.Type, block.Labels) {
				edits = append(edits, keepingLines(file.Source, syntax.Replace(block.Range(), "")))
			}
		}
		return syntax.Splice(file.Source, edits)
	}
	edits := syntax.EditsInJSON(file.Source, r.expressions)
	for _, block := range slices.Concat(module.Blocks, module.Overrides) {
		if block.DefRange.Filename == file.Name && isReplaced(block.Type, block.Labels) {
			edits = append(edits, keepingLines(file.Source, renameAndEmpty(file.Source, block)))
		}
	}
	return syntax.Splice(file.Source, edits)
}

// renameAndEmpty is how a variable leaves a JSON file without upsetting its commas.
func renameAndEmpty(source []byte, block *hcl.Block) syntax.Edit {
	label := block.LabelRanges[0]
	body := label.End.Byte + bytes.IndexByte(source[label.End.Byte:], ':') + 1
	decoder := json.NewDecoder(bytes.NewReader(source[body:]))
	_ = decoder.Decode(new(json.RawMessage)) // the file has been parsed
	return syntax.Edit{Start: label.Start.Byte, End: body + int(decoder.InputOffset()), Text: `"` + localName(block.Labels[0]) + `": {"default": null}`}
}

func keepingLines(source []byte, e syntax.Edit) syntax.Edit {
	e.Text += strings.Repeat("\n", bytes.Count(source[e.Start:e.End], []byte("\n")))
	return e
}

func (r rewriter) expressions(root hclsyntax.Node) (edits []syntax.Edit) {
	restorePath := func(rng hcl.Range) {
		edits = append(edits, syntax.Insert(rng.Start.Byte, r.beforePath), syntax.Insert(rng.End.Byte, r.afterPath))
	}
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if strings.TrimPrefix(node.Name, "core::") == "abspath" {
				restorePath(node.Range())
			}
		case *hclsyntax.ScopeTraversalExpr:
			if len(node.Traversal) < 2 {
				break
			}
			attr, _ := node.Traversal[1].(hcl.TraverseAttr)
			rng := node.Traversal[:2].SourceRange()
			if root := node.Traversal.RootName(); root == "var" && r.replaced(attr.Name) {
				edits = append(edits, syntax.Replace(rng, "local."+localName(attr.Name)))
			} else if root == "path" && attr.Name == "cwd" {
				restorePath(rng)
			}
		}
		return nil
	})
	return edits
}
