package preview

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func bodyReads(body hcl.Body) (reads []hcl.Traversal) {
	native, ok := body.(*hclsyntax.Body)
	if !ok { // in JSON, nested blocks read as attributes
		attrs, _ := body.JustAttributes()
		for _, attr := range attrs {
			reads = append(reads, attr.Expr.Variables()...)
		}
		return reads
	}
	for _, attr := range native.Attributes {
		reads = append(reads, attr.Expr.Variables()...)
	}
	for _, block := range native.Blocks {
		reads = append(reads, bodyReads(block.Body)...)
	}
	return reads
}
