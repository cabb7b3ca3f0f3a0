package scratch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tfmodule"
)

// edit replaces the bytes from start to end.
type edit struct {
	start, end int
	text       string
}

// splice makes the edits. One that lies inside another is dropped.
func splice(source []byte, edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out []byte
	done := 0
	for _, e := range edits {
		if e.start >= done {
			out = append(append(out, source[done:e.start]...), e.text...)
			done = e.end
		}
	}
	return append(out, source[done:]...)
}

// rewriter edits a module's files for a scratch copy. Every line keeps its number, so errors point at the right one.
type rewriter struct {
	replaced func(variable string) bool // whether a local stands in for it
	// An expression for an absolute path goes between these two, which turn it back from the copy's into the original's.
	beforePath, afterPath string
}

// file also removes the replaced variables, so that their validation waits, and a reference that was missed fails.
func (r rewriter) file(module *tfmodule.Module, file *tfmodule.File) []byte {
	isReplaced := func(kind string, labels []string) bool {
		return kind == "variable" && len(labels) == 1 && r.replaced(labels[0])
	}
	if body, native := file.Body.(*hclsyntax.Body); native {
		edits := r.expressions(body)
		for _, block := range body.Blocks {
			if isReplaced(block.Type, block.Labels) {
				edits = append(edits, keepingLines(file.Source, edit{start: block.Range().Start.Byte, end: block.Range().End.Byte}))
			}
		}
		return splice(file.Source, edits)
	}
	edits := r.jsonStrings(file.Source)
	for _, block := range slices.Concat(module.Blocks, module.Overrides) {
		if block.DefRange.Filename == file.Name && isReplaced(block.Type, block.Labels) {
			edits = append(edits, keepingLines(file.Source, renameAndEmpty(file.Source, block)))
		}
	}
	return splice(file.Source, edits)
}

// renameAndEmpty is how a variable leaves a JSON file without upsetting its commas.
func renameAndEmpty(source []byte, block *hcl.Block) edit {
	label := block.LabelRanges[0]
	body := label.End.Byte + bytes.IndexByte(source[label.End.Byte:], ':') + 1
	decoder := json.NewDecoder(bytes.NewReader(source[body:]))
	_ = decoder.Decode(new(json.RawMessage)) // the file has been parsed
	return edit{label.Start.Byte, body + int(decoder.InputOffset()), `"` + localName(block.Labels[0]) + `": {"default": null}`}
}

func keepingLines(source []byte, e edit) edit {
	e.text += strings.Repeat("\n", bytes.Count(source[e.start:e.end], []byte("\n")))
	return e
}

func (r rewriter) expressions(root hclsyntax.Node) (edits []edit) {
	restorePath := func(rng hcl.Range) {
		edits = append(edits, edit{rng.Start.Byte, rng.Start.Byte, r.beforePath}, edit{rng.End.Byte, rng.End.Byte, r.afterPath})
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
				edits = append(edits, edit{rng.Start.Byte, rng.End.Byte, "local." + localName(attr.Name)})
			} else if root == "path" && attr.Name == "cwd" {
				restorePath(rng)
			}
		}
		return nil
	})
	return edits
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonStrings treats every string of a JSON file as a template, which is what the engine does wherever a variable may be read.
func (r rewriter) jsonStrings(source []byte) (edits []edit) {
	for _, at := range jsonString.FindAllIndex(source, -1) {
		var text string
		if json.Unmarshal(source[at[0]:at[1]], &text) != nil || !strings.Contains(text, "{") {
			continue
		}
		template, diags := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() {
			continue
		}
		if inner := r.expressions(template); len(inner) > 0 {
			encoded, _ := json.Marshal(string(splice([]byte(text), inner)))
			edits = append(edits, edit{at[0], at[1], string(encoded)})
		}
	}
	return edits
}
