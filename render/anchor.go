package render

import "strings"

// AnchorAddress is the address of the anchor: a resource whose provider configuration only a render declares. Once it is
// in the state, an engine that runs without a render fails, where it would otherwise destroy all that the templates made.
const AnchorAddress = "terraform_data.furrow_anchor"

const (
	anchorAlias = "run_furrow_to_render_the_templates" // the engine's error quotes it
	// anchoredName is the local through which resources depend on the anchor, so that it is made before them, even under
	// -target, and destroyed after them.
	anchoredName = "furrow_anchored"
)

// NeedsRender reports whether the detail of an engine's error says that it met the anchor without a render.
func NeedsRender(detail string) bool { return strings.Contains(detail, anchorAlias) }

// writeAnchorProvider is all that the engine needs to destroy the anchor and the roster, once no template is left.
func writeAnchorProvider(p *page) {
	p.block(`provider "terraform" {
alias = "` + anchorAlias + `"
}`)
}

func (r *renderer) writeAnchor(p *page) {
	anchored := AnchorAddress + ".id"
	if r.input.State == nil || !r.stored.anchored && len(r.stored.objects) > 0 {
		// A new resource among the dependencies of old ones would delay the data sources that wait for those.
		anchored = "null"
	}
	p.block(`resource "terraform_data" "furrow_anchor" {
provider = terraform.` + anchorAlias + `
}

locals {
` + anchoredName + ` = ` + anchored + `
}`)
}
