package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Traits say what a called module, or one below it, does that matters to its caller.
type Traits struct {
	ConfiguresProviders bool // so the engine refuses depends_on on the call
	PreventsDestroy     bool
}

// TraitsOf looks at the module of a call in the root module. What init has not downloaded yet has none.
func (r Root) TraitsOf(call Call) Traits {
	below := r.Below(call)
	return Traits{
		ConfiguresProviders: containsBlock(below, func(block *hcl.Block) bool { return block.Type == "provider" && hasSettings(block) }),
		PreventsDestroy:     containsBlock(below, preventsDestroy),
	}
}

// hasSettings tells a configuration from a block that only declares what the caller passes in.
func hasSettings(provider *hcl.Block) bool {
	_, diags := provider.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}}})
	return diags.HasErrors()
}

func preventsDestroy(block *hcl.Block) bool {
	return block.Type == "resource" && slices.ContainsFunc(Blocks(block.Body, "lifecycle"), func(lifecycle *hcl.Block) bool {
		attr := Attribute(lifecycle.Body, "prevent_destroy")
		if attr == nil {
			return false
		}
		value, _ := attr.Expr.Value(nil) // one that is computed may be true
		return !value.RawEquals(cty.False)
	})
}
