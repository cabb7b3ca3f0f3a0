package render

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// This file rewrites a test file, so that its run blocks can name groups as templates do.

// RewriteTest returns a test file for the engine. runs has the addresses of each run's render. If source is not empty, the
// runs of the root module get a module block with it: the engine keeps one state for all runs with one source, and
// still looks up the code of each by itself. Lines keep their numbers where the layout allows.
func RewriteTest(test module.Test, runs []Addresses, source string) []byte {
	var edits []syntax.Edit
	for _, block := range test.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "run" {
			edits = append(edits, overrideEdits(test.Source, block, runs)...)
		}
	}
	for i, run := range test.Runs {
		edits = append(edits, runs[i].addressListEdits(run.Body, "expect_failures")...)
		for _, block := range run.Body.Blocks {
			switch block.Type {
			case "assert":
				edits = append(edits, runs[i].referenceEdits(module.References(block.Body))...)
			case "plan_options":
				edits = append(edits, runs[i].addressListEdits(block.Body, "target", "replace", "exclude")...)
			default:
				edits = append(edits, overrideEdits(test.Source, block, runs[i:i+1])...)
			}
		}
		if run.Call.Block == nil && source != "" {
			edits = append(edits, moduleEdits(test.Source, run.Block, source)...)
		}
	}
	return syntax.Splice(test.Source, edits)
}

// moduleEdits adds a module block at the end of a run block, and takes away the empty line after that.
func moduleEdits(text []byte, run *hclsyntax.Block, source string) (edits []syntax.Edit) {
	added, closing := "module { source = "+value.Quote(source)+" }\n}", syntax.Replace(run.CloseBraceRange, "")
	if run.OpenBraceRange.Start.Line == run.CloseBraceRange.Start.Line {
		if added = "\n" + added; len(run.Body.Attributes) > 0 {
			edits = append(edits, syntax.Insert(run.OpenBraceRange.End.Byte, "\n"))
		}
	}
	for _, lineEnd := range []string{"\n", "\r\n"} {
		if bytes.HasPrefix(text[closing.End:], []byte(lineEnd+lineEnd)) {
			closing.End += len(lineEnd)
		}
	}
	closing.Text = added
	return append(edits, closing)
}

// overrideEdits repeats an override block whose target is a group, once for each item that some run has.
func overrideEdits(text []byte, block *hclsyntax.Block, runs []Addresses) (edits []syntax.Edit) {
	for _, inner := range block.Body.Blocks { // a mock_provider has them too
		edits = append(edits, overrideEdits(text, inner, runs)...)
	}
	target := argument(block, "target")
	if !strings.HasPrefix(block.Type, "override_") || target == nil {
		return edits
	}
	path, diags := hcl.AbsTraversalForExpr(target)
	if diags.HasErrors() {
		return edits
	}
	address, whole := module.FormatAddress(path), block.Range()
	var items, blocks []string
	for _, addresses := range runs {
		items = union(items, addresses.Rendered(address))
	}
	items = slices.DeleteFunc(items, func(item string) bool { return item == address })
	for _, item := range items {
		blocks = append(blocks, string(text[whole.Start.Byte:target.Range().Start.Byte])+item+string(text[target.Range().End.Byte:whole.End.Byte]))
	}
	if len(blocks) == 0 {
		return edits
	}
	return []syntax.Edit{syntax.Replace(whole, strings.Join(blocks, "\n"))}
}

// addressListEdits puts items in the place of groups in arguments that list addresses.
func (a Addresses) addressListEdits(body *hclsyntax.Body, names ...string) (edits []syntax.Edit) {
	for _, name := range names {
		if body.Attributes[name] == nil {
			continue
		}
		listed, _ := hcl.ExprList(body.Attributes[name].Expr) // the engine reports anything else
		for _, expr := range listed {
			if path, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
				edits = append(edits, syntax.Replace(expr.Range(), strings.Join(a.Rendered(module.FormatAddress(path)), ", ")))
			}
		}
	}
	return edits
}

// referenceEdits spells out the groups that some references name.
func (a Addresses) referenceEdits(references []hcl.Traversal) (edits []syntax.Edit) {
	for _, path := range references {
		g, isGroup := a.parse(module.FormatAddress(path))
		if !isGroup {
			continue
		}
		if found := g.matches(); g.namesOneItem() && len(found) == 1 {
			edits = append(edits, syntax.Replace(path.SourceRange(), found[0].address))
			continue
		}
		text := "(" + objectOfItems(g.items, 0) + ")"
		if len(g.items) == 0 { // the engine refuses a condition that refers to nothing
			text = "(local." + renderedName + " ? {} : {})"
		}
		edits = append(edits, syntax.Replace(path[:len(path)-len(g.steps)].SourceRange(), text))
	}
	return edits
}

// objectOfItems nests the items by their keys, from the key at level on.
func objectOfItems(items []groupItem, level int) string {
	if len(items) == 1 && len(items[0].keys) == level {
		return items[0].address
	}
	byKey := map[string][]groupItem{}
	for _, item := range items {
		byKey[item.keys[level]] = append(byKey[item.keys[level]], item)
	}
	keys := slices.Sorted(maps.Keys(byKey))
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = objectOfItems(byKey[key], level+1)
	}
	return value.ObjectOf(keys, values, value.OneLine)
}
