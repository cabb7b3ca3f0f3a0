package patch

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/lang/syntax"
)

// fragment is a patch's body, or a block within it.
type fragment struct {
	body   *hclsyntax.Body
	source []byte
}

func (f fragment) text(rng hcl.Range) string { return string(rng.SliceBytes(f.source)) }

func (f fragment) inside(block *hclsyntax.Block) fragment { return fragment{block.Body, f.source} }

func attributesInOrder(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}

// blocksByType groups nested blocks by the type that the provider sees.
func blocksByType(body *hclsyntax.Body) map[string][]*hclsyntax.Block {
	groups := map[string][]*hclsyntax.Block{}
	for _, block := range body.Blocks {
		name := block.Type
		if name == "dynamic" && len(block.Labels) == 1 {
			name = block.Labels[0]
		}
		groups[name] = append(groups[name], block)
	}
	return groups
}

func isSinglePlain(blocks []*hclsyntax.Block) bool {
	return len(blocks) == 1 && len(blocks[0].Labels) == 0
}

// editNative rewrites a resource block. Only that block is formatted, so a diff shows no more.
func editNative(source []byte, block *hclsyntax.Block, change fragment, override bool) []syntax.Edit {
	edits := merge(source, block, change, override)
	if len(edits) == 0 {
		return nil
	}
	whole := block.Range()
	text := syntax.Splice(source[:whole.End.Byte], edits)[whole.Start.Byte:]
	return []syntax.Edit{syntax.Replace(whole, string(hclwrite.Format(text)))}
}

// merge sets the arguments of change in target. A nested block that both have exactly once is merged in the same way;
// any other takes the place of all blocks of its type. With presentOnly, nothing is added that target lacks.
func merge(source []byte, target *hclsyntax.Block, change fragment, presentOnly bool) []syntax.Edit {
	var edits []syntax.Edit
	var added []string
	nested := blocksByType(target.Body)
	for _, attr := range attributesInOrder(change.body) {
		text := change.text(attr.SrcRange)
		if old := target.Body.Attributes[attr.Name]; old != nil {
			edits = append(edits, syntax.Replace(old.SrcRange, endHeredoc(text, source[old.SrcRange.End.Byte:])))
		} else if !presentOnly || len(nested[attr.Name]) > 0 {
			edits = append(edits, remove(source, nested[attr.Name])...) // some providers take either form
			delete(nested, attr.Name)
			added = append(added, text)
		}
	}
	wanted := blocksByType(change.body)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		switch blocks := wanted[name]; {
		case isSinglePlain(blocks) && isSinglePlain(nested[name]):
			edits = append(edits, merge(source, nested[name][0], change.inside(blocks[0]), false)...)
		case !presentOnly || len(nested[name]) > 0:
			edits = append(edits, remove(source, nested[name])...)
			for _, block := range blocks {
				added = append(added, change.text(block.Range()))
			}
		}
	}
	if len(edits)+len(added) == 0 {
		return nil
	}
	return append(edits, extend(source, target, added)...)
}

// endHeredoc keeps what follows on the line, such as a comment, off a heredoc's closing marker.
func endHeredoc(text string, rest []byte) string {
	if strings.Contains(text, "<<") && !bytes.HasPrefix(rest, []byte("\n")) {
		return text + "\n"
	}
	return text
}

// remove deletes blocks, each with its line end.
func remove(source []byte, blocks []*hclsyntax.Block) (edits []syntax.Edit) {
	for _, block := range blocks {
		deletion := syntax.Replace(block.Range(), "")
		if source[deletion.End] == '\n' {
			deletion.End++
		}
		edits = append(edits, deletion)
	}
	return edits
}

// extend adds items at the end of a block. A block on one line is opened up, since that form holds only one argument.
func extend(source []byte, block *hclsyntax.Block, items []string) []syntax.Edit {
	afterOpen, closing := block.OpenBraceRange.End.Byte, block.CloseBraceRange.Start.Byte
	var edits []syntax.Edit
	text := ""
	if before := bytes.TrimRight(source[afterOpen:closing], " \t"); !bytes.HasSuffix(before, []byte("\n")) {
		text = "\n"
		if len(block.Body.Attributes) > 0 {
			edits = append(edits, syntax.Insert(afterOpen, "\n"))
		}
	}
	for _, item := range items {
		text += item + "\n"
	}
	return append(edits, syntax.Insert(closing, text))
}
