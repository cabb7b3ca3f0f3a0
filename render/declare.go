package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
)

// declare reads the structure of the templates.
func (r *renderer) declare() {
	for _, name := range []string{renderedName, guardName, checksName, anchoredName} {
		if attr := r.module.Locals[name]; attr != nil {
			r.errorf(attr.NameRange, "Reserved name", "Only a render defines local.%s. Give this local another name.", name)
		}
	}
	for _, file := range r.module.Templates {
		t := newTemplate(file)
		r.templates = append(r.templates, t)
		if t.renderedName() == guardFileName || t.renderedName() == ItemsFileName {
			r.errorf(t.body.Range(), "Reserved name", "furrow writes %s itself. Give this template another name.", t.renderedName())
		}
		for _, name := range slices.Sorted(maps.Keys(t.body.Attributes)) {
			r.errorf(t.body.Attributes[name].NameRange, "Argument outside a block", "A template holds blocks only. Put %s in a locals block.", name)
		}
		for _, syntax := range t.body.Blocks {
			if syntax.Type == "preprocess" && r.input.Called != nil && !r.input.Copied {
				r.errorf(syntax.DefRange(), "preprocess in a called module", "furrow runs programs only for the root module. "+
					"Move the block there and pass the result in, or commit the program's output.")
			} else if syntax.Type == "preprocess" {
				r.guardAllVariables() // its program reads them all
			} else {
				t.blocks = append(t.blocks, r.declareBlock(t, syntax))
			}
		}
	}
}

func (r *renderer) declareBlock(t *template, syntax *hclsyntax.Block) *block {
	b := &block{template: t, syntax: syntax}
	labels := labelCount(syntax.Type)
	if labels >= 0 && len(syntax.Labels) != labels {
		r.errorf(syntax.DefRange(), "Wrong number of labels", "A %s block takes %d.", syntax.Type, labels)
		return b
	}
	if labels > 0 && slices.ContainsFunc(syntax.Labels, func(label string) bool { return !hclsyntax.ValidIdentifier(label) }) {
		r.errorf(syntax.DefRange(), "Invalid name", "It must begin with a letter or _, and hold only letters, digits, _ and -.")
		return b
	}
	if syntax.Type == "expand" {
		r.refuseExpand(syntax)
	}
	for _, inner := range syntax.Body.Blocks {
		if labels >= 0 && isExpand(inner) {
			r.declareExpand(b, inner)
		} else {
			r.refuseExpand(inner)
			r.refuseMisspeltExpand(inner)
		}
	}
	switch {
	case syntax.Type == "provider":
		r.declareProvider(b)
	case labels > 0 && !b.isPatch():
		b.name = syntax.Labels[labels-1]
		b.prefix = strings.TrimSuffix(module.BlockAddress(syntax.AsHCLBlock()), b.name)
		if len(b.expands) > 0 && syntax.Type != "output" {
			r.groups[b.address()] = b
		}
	}
	return b
}

// labelCount is the number of labels of the block types that take expand, and -1 for the others.
func labelCount(blockType string) int {
	switch blockType {
	case "resource", "data", "ephemeral", "patch":
		return 2
	case "module", "provider", "output":
		return 1
	case "import", "moved", "removed":
		return 0
	}
	return -1
}

func (r *renderer) declareProvider(b *block) {
	alias := b.syntax.Body.Attributes["alias"]
	if alias != nil {
		s := r.scope(b, nil)
		s.beforePlan = "a provider's alias"
		value, ok := s.resolveAs(alias.Expr, "alias", cty.String)
		if !ok {
			return
		}
		if !value.IsNull() {
			b.prefix, b.name = "provider."+b.syntax.Labels[0]+".", value.AsString()
		}
	}
	switch {
	case b.name != "" && !hclsyntax.ValidIdentifier(b.name):
		r.errorf(alias.Expr.Range(), "Invalid alias", "An alias must be an identifier, and %q is not.", b.name)
	case len(b.expands) > 0 && b.name == "":
		r.errorf(b.syntax.DefRange(), "Provider needs an alias", `Each item's alias is this block's with the key appended. Add alias = "by_%s".`, b.expands[0].name)
	case len(b.expands) > 0:
		r.providers[b.syntax.Labels[0]+"."+b.name] = b
	}
}

// isExpand tells furrow's block from one that a provider happens to call expand.
func isExpand(syntax *hclsyntax.Block) bool {
	return syntax.Type == "expand" && (len(syntax.Labels) > 0 || syntax.Body.Attributes["for_each"] != nil)
}

func (r *renderer) refuseExpand(syntax *hclsyntax.Block) {
	if isExpand(syntax) {
		r.errorf(syntax.DefRange(), "Misplaced expand block", "It belongs directly inside a resource, data, ephemeral, module, "+
			"provider, output, import, moved, removed or patch block. To nest lists, put several side by side. To repeat a nested block, use dynamic.")
		return
	}
	for _, inner := range syntax.Body.Blocks {
		r.refuseExpand(inner)
	}
}

func (r *renderer) declareExpand(b *block, syntax *hclsyntax.Block) {
	at := syntax.DefRange()
	if len(syntax.Labels) != 1 || !hclsyntax.ValidIdentifier(syntax.Labels[0]) {
		r.errorf(at, "Invalid expand block", `It takes one label, an identifier that names the item: expand "item" { for_each = ... }`)
		return
	}
	x := &expansion{name: syntax.Labels[0], at: at}
	content, diags := syntax.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "for_each", Required: true}, {Name: "key"}, {Name: "moved_from"},
	}})
	switch r.diags = append(r.diags, diags...); {
	case diags.HasErrors():
	case isReserved(x.name) || slices.Contains([]string{"for", "null", "true", "false"}, x.name):
		r.errorf(at, "Reserved name", "%q has a meaning of its own in Terraform. Give the item another name.", x.name)
	case slices.ContainsFunc(b.expands, func(other *expansion) bool { return other.name == x.name }):
		r.errorf(at, "Duplicate expand block", "This block already has an expand %q. Give one of them another name.", x.name)
	case content.Attributes["moved_from"] != nil && !b.isStateful():
		r.errorf(content.Attributes["moved_from"].NameRange, "Unsupported argument", "Only resources and modules can be moved.")
	case len(b.expands) == maxExpands:
		r.errorf(at, "Too many expand blocks", "One block can have at most %d.", maxExpands)
	default:
		x.forEach, x.key, x.movedFrom = argument(syntax, "for_each"), argument(syntax, "key"), argument(syntax, "moved_from")
		b.expands = append(b.expands, x)
	}
}
