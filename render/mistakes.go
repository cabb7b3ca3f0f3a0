package render

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// This file finds the mistakes that are easy to make in a first template. The engine refuses them too, but it knows
// nothing of expand, so its advice leads elsewhere.

// CheckPlainFiles refuses what only a template may hold in the other files of a root module and of the local modules below it.
func CheckPlainFiles(root *module.Module, children []*module.Child) hcl.Diagnostics {
	diags, seen := checkPlainFiles(root, "."), map[*module.Module]bool{nil: true}
	for _, child := range children {
		if child.Local && !seen[child.Module] {
			seen[child.Module], diags = true, append(diags, checkPlainFiles(child.Module, child.Dir)...)
		}
	}
	return diags
}

func checkPlainFiles(mod *module.Module, dir string) (diags hcl.Diagnostics) {
	refuse := func(at hcl.Range, what, remedy string) {
		stem, _, _ := strings.Cut(at.Filename, ".")
		at.Filename = filepath.Join(dir, at.Filename)
		diags = append(diags, syntax.Errorf(at, what+" outside a template",
			"The engine reads %s as it is. Move the block to a file such as %s%s%s.", at.Filename, stem, module.TemplateSuffix, remedy)...)
	}
	for _, file := range mod.Files {
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			continue
		}
		for _, block := range body.Blocks {
			if block.Type == "patch" || block.Type == "preprocess" {
				refuse(block.DefRange(), block.Type, "")
			}
			for _, inner := range block.Body.Blocks {
				if inner.Type == "expand" && len(inner.Labels) > 0 && argument(inner, "for_each") != nil {
					refuse(inner.DefRange(), "expand", "")
				}
				if path := instanceKeyInLifecycle(inner); path != nil {
					refuse(path.SourceRange(), "A lifecycle for each instance",
						`, and write expand "item" { for_each = ... } in place of for_each or count. Its lifecycle can then use item.key and item.value`)
				}
			}
		}
	}
	return diags
}

// instanceKeyInLifecycle returns a reference to each or count in an argument that all instances of a block share.
func instanceKeyInLifecycle(block *hclsyntax.Block) hcl.Traversal {
	for _, name := range []string{"prevent_destroy", "create_before_destroy", "ignore_changes"} {
		if expr := argument(block, name); block.Type == "lifecycle" && expr != nil {
			for _, path := range expr.Variables() {
				if subject, _ := module.Subject(path); subject == "each.key" || subject == "each.value" || subject == "count.index" {
					return path
				}
			}
		}
	}
	return nil
}

// refuseMisspeltExpand reports a block that looks like expand in all but its type.
func (r *renderer) refuseMisspeltExpand(block *hclsyntax.Block) {
	resembles := block.Type == "for_each" || block.Type == "each" || levenshtein.Distance(strings.ToLower(block.Type), "expand", nil) <= 2
	if resembles && !isExpand(block) && len(block.Labels) > 0 {
		r.errorf(block.TypeRange, "Unknown block type", `There is no %s block. Did you mean expand %q { for_each = ... }?`, block.Type, block.Labels[0])
	}
}

// checkItemReferences reports a reference that is meant for the item and does not lead to it, and then returns false.
func (s scope) checkItemReferences(a *analysis) bool {
	before := len(s.diags)
	for _, path := range a.paths {
		if len(path) < 2 {
			continue
		}
		name, attr := path.RootName(), step{static: path[1]}.attribute()
		switch bound, b := s.names.lookup(name), s.block; {
		case bound != nil && bound.iterator && attr != "" && attr != "key" && attr != "value" && attr != "index":
			s.renderer.errorf(path.SourceRange(), "No "+name+"."+attr,
				"%[1]s has only a key, a value and an index. Did you mean %[1]s.value.%[2]s?", name, attr)
		case bound == nil && attr != "" && isInstanceKey(path) && b != nil && len(b.expands) > 0 && !b.isPatch() && !b.repeatsNatively():
			s.renderer.errorf(path.SourceRange(), "No "+name+"."+attr+" under expand",
				"This block has no for_each or count of its own. Its item is %[1]s.key, %[1]s.value and %[1]s.index.", b.expands[0].name)
		}
	}
	return len(s.diags) == before
}

// checkPatchedModule reports a patch whose resource is not in the named module, and may be in a module below it.
// key is as in [Patch]. Any other patch that matches nothing is reported when it is made.
func (r *renderer) checkPatchedModule(b *block, key string) {
	address, own := strings.Join(b.syntax.Labels, "."), r.callKey("")
	declares := func(m *module.Module) bool {
		return m != nil && slices.ContainsFunc(slices.Concat(m.Blocks, m.TemplateBlocks()), func(block *hcl.Block) bool {
			return block.Type == "resource" && module.BlockAddress(block) == address
		})
	}
	if key == own && declares(r.module) {
		return
	}
	named, where := key == own, "this module"
	var holders, unseen []string
	for _, child := range r.input.Modules.Below(r.input.Called, r.module.WrittenCalls()...) {
		call := module.CallAddress(strings.TrimPrefix(child.Key, own+"."))
		switch {
		case child.Key == key: // a download may be about to change, and a template may render the name
			named, where = (child.Local || !r.input.BeforeInit) && child.Module != nil && !child.HasTemplates() && !declares(child.Module), call
		case key != "" && !strings.HasPrefix(child.Key, key+"."):
		case declares(child.Module):
			holders = append(holders, call)
		case child.Module == nil && key == own:
			unseen = append(unseen, call)
		}
	}
	switch {
	case !named:
	case len(holders) > 0:
		r.errorf(b.syntax.DefRange(), "Patch matches nothing", "There is no resource %s in %s. It is in %s: set module = %s in the patch.",
			address, where, strings.Join(holders, " and in "), holders[0])
	case len(unseen) > 0:
		r.errorf(b.syntax.DefRange(), "Patch matches nothing", "There is no resource %s in %s. If it is in a called module, "+
			"say which, as in module = %s.", address, where, unseen[0])
	}
}

// byteOrderMarkHint is a sentence to add to an error about an item whose first column came from a CSV file that Excel
// saved as UTF-8. The engine's csvdecode keeps the mark in that column's name, and so furrow's must.
func byteOrderMarkHint(item cty.Value) string {
	if ty := item.Type(); ty.IsObjectType() {
		for name := range ty.AttributeTypes() {
			if strings.HasPrefix(name, "\ufeff") {
				return ` The name of its first attribute begins with a byte order mark. Remove that with trimprefix(file(...), "\ufeff").`
			}
		}
	}
	return ""
}
