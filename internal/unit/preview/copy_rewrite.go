package preview

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// rewriter edits a module's files for a scratch copy. Every line keeps its number, so errors point at the right one.
type rewriter struct {
	replaced func(variable string) bool // whether a local stands in for it
	// unified are the arguments of the module's calls that become a map(any) or a list(any).
	unified []hcl.Range
	reads   []PendingRead // those in the module at hand
	// compares says that an unknown list or map stands for a tuple or an object. The engine holds values of different
	// types to be unequal even if one is unknown, so each comparison gets try(), which forgets an unknown's type.
	compares bool
	// An expression for an absolute path goes between these two, which turn it back from the copy's into the original's.
	beforePath, afterPath string
}

// file also removes the replaced variables, so that a reference that was missed fails.
func (r rewriter) file(module *module.Module, file *module.File) []byte {
	isReplaced := func(kind string, labels []string) bool {
		return kind == "variable" && len(labels) == 1 && r.replaced(labels[0])
	}
	if body, native := file.Body.(*hclsyntax.Body); native {
		var edits []syntax.Edit
		for _, read := range r.reads {
			if read.backend.Filename == file.Name {
				edits = wrap(edits, read.backend, "tolist([", "])[tonumber("+unknown+")]")
			}
		}
		for _, argument := range r.unified {
			if argument.Filename == file.Name {
				edits = wrap(edits, argument, beforeUnified, afterUnified)
			}
		}
		edits = r.edit(body, edits)
		for _, block := range body.Blocks {
			if isReplaced(block.Type, block.Labels) {
				edits = append(edits, keepingLines(file.Source, syntax.Replace(block.Range(), "")))
			}
		}
		return syntax.Splice(file.Source, edits)
	}
	edits := syntax.EditsInJSON(file.Source, func(root hclsyntax.Node) []syntax.Edit { return r.edit(root, nil) })
	for _, read := range r.reads {
		if read.backend.Filename == file.Name { // an unknown of any type will do, since the engine reads nothing
			edits = append(slices.DeleteFunc(edits, func(e syntax.Edit) bool { return read.backend.ContainsOffset(e.Start) }),
				syntax.Replace(read.backend, `"${tostring(`+unknown+`)}"`))
		}
	}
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

// When the engine makes a map or a list of { a = unknown, b = [] }, and the unknown has no type, it takes a for an empty
// tuple too. Between these two texts such a collection is unknown as a whole, and any other stays as it is. They go by
// the fact that only an unknown without a type might equal a value whose type nothing else has. Beside a string,
// number or bool the unknown has no shape to be guessed.
const (
	beforeUnified = `[for furrow_all in [`
	afterUnified  = `] : [furrow_all][nonsensitive(sensitive(try(anytrue([for v in furrow_all : v != null && can(tostring(v))]) ? 0 : ` +
		`length([for v in furrow_all : 0 if v == { furrow = 0 }]), 0)))]][0]`
)

// A for expression goes through a set with an unknown element as if its order and length were known. Between these two
// texts a collection whose length is unknown is unknown as a whole.
const (
	beforeIterated = `[for furrow_each in [`
	afterIterated  = `] : [furrow_each][min(length(furrow_each), 0)]][0]`
)

// unifiedArguments finds the arguments of a module's calls for rewriter.unified.
func unifiedArguments(tree *module.Tree, caller *module.Module) (found []hcl.Range) {
	for _, child := range tree.Children {
		if child.Installed == nil || child.Parent == nil && caller != tree.Rendered || child.Parent != nil && child.Parent.Installed != caller {
			continue
		}
		for name, variable := range child.Installed.Variables {
			attr := module.Attribute(child.Block.Body, name)
			if ty := variable.Type; attr != nil && (ty.IsMapType() || ty.IsListType()) && ty.ElementType() == cty.DynamicPseudoType &&
				!slices.Contains(found, attr.Expr.Range()) {
				found = append(found, attr.Expr.Range())
			}
		}
	}
	return found
}

// wrap puts text around a range. Calls for ranges that lie in each other must go from the outside in.
func wrap(edits []syntax.Edit, rng hcl.Range, before, after string) []syntax.Edit {
	return slices.Concat([]syntax.Edit{syntax.Insert(rng.End.Byte, after)}, edits, []syntax.Edit{syntax.Insert(rng.Start.Byte, before)})
}

// isScalar reports whether an expression is plainly a string, a number, a bool or null.
func isScalar(expr hclsyntax.Expression) bool {
	switch expr.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.TemplateExpr:
		return true
	}
	return false
}

func builtinName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}

func keepingLines(source []byte, e syntax.Edit) syntax.Edit {
	e.Text += strings.Repeat("\n", bytes.Count(source[e.Start:e.End], []byte("\n")))
	return e
}

// edit adds the edits of the expressions below root.
func (r rewriter) edit(root hclsyntax.Node, edits []syntax.Edit) []syntax.Edit {
	restorePath := func(rng hcl.Range) { edits = wrap(edits, rng, r.beforePath, r.afterPath) }
	compare := func(operands ...hclsyntax.Expression) {
		if r.compares && !slices.ContainsFunc(operands, isScalar) {
			for _, operand := range operands {
				edits = wrap(edits, operand.Range(), "try(", ")")
			}
		}
	}
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ForExpr:
			if collection := syntax.OrderedBy(node); collection != nil {
				edits = wrap(edits, collection.Range(), beforeIterated, afterIterated)
			}
		case *hclsyntax.BinaryOpExpr:
			if node.Op == hclsyntax.OpEqual || node.Op == hclsyntax.OpNotEqual {
				compare(node.LHS, node.RHS)
			}
		case *hclsyntax.FunctionCallExpr:
			switch builtinName(node) {
			case "abspath":
				restorePath(node.Range())
			case "tolist", "tomap":
				if len(node.Args) == 1 && !node.ExpandFinal {
					edits = wrap(edits, node.Args[0].Range(), beforeUnified, afterUnified)
				}
			case "contains", "index":
				compare(node.Args...)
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
