package module

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// topLevel lists a file's blocks. Native syntax needs no schema, so block types of newer engines come through.
func topLevel(body hcl.Body) ([]*hcl.Block, hcl.Diagnostics) {
	if native, ok := body.(*hclsyntax.Body); ok {
		blocks := make([]*hcl.Block, len(native.Blocks))
		for i, block := range native.Blocks {
			blocks[i] = block.AsHCLBlock()
		}
		return blocks, nil
	}
	named, typed := []string{"name"}, []string{"type", "name"}
	content, _, diags := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "locals"}, {Type: "moved"}, {Type: "removed"}, {Type: "import"},
		{Type: "variable", LabelNames: named}, {Type: "output", LabelNames: named}, {Type: "module", LabelNames: named},
		{Type: "provider", LabelNames: named}, {Type: "check", LabelNames: named},
		{Type: "resource", LabelNames: typed}, {Type: "data", LabelNames: typed},
		{Type: "ephemeral", LabelNames: typed}, {Type: "action", LabelNames: typed},
	}})
	return content.Blocks, diags
}

// Attribute returns the argument of this name in a body of either syntax, or nil.
func Attribute(body hcl.Body, name string) *hcl.Attribute {
	if native, ok := body.(*hclsyntax.Body); ok {
		if attr := native.Attributes[name]; attr != nil {
			return attr.AsHCLAttribute()
		}
		return nil
	}
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name]
}

// Blocks returns the blocks of one type in a body of either syntax, without those that have the wrong number of labels.
func Blocks(body hcl.Body, blockType string, labelNames ...string) []*hcl.Block {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: labelNames}}})
	return content.Blocks
}

// labelled picks the blocks of a type that takes one label.
func labelled(blocks []*hcl.Block, blockType string) (picked []*hcl.Block) {
	for _, block := range blocks {
		if block.Type == blockType && len(block.Labels) == 1 {
			picked = append(picked, block)
		}
	}
	return picked
}

// literal returns the string that expr is, or "" if it is anything else.
func literal(expr hcl.Expression) string {
	// With a context, even an empty one, a JSON string is read as a template.
	value, diags := expr.Value(&hcl.EvalContext{})
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return ""
	}
	return value.AsString()
}
