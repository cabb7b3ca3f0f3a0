package config

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

// redact withholds the details of the errors that can quote a value, where that value may be a secret.
func (c *call) redact(diags hcl.Diagnostics, ctx *hcl.EvalContext) hcl.Diagnostics {
	const withheld = "The details are withheld because they could quote a secret."
	for _, diag := range diags {
		failed, isCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag)
		quotes := diag.Summary == "Invalid function argument" || diag.Summary == "Error in function call" ||
			diag.Summary == "Duplicate object key" || diag.Summary == "Inconsistent conditional result types"
		if !quotes || !c.touchesSecret(diag, ctx) {
			continue
		}
		diag.Detail = withheld
		if isCall && failed.CalledFunctionName() != "" {
			diag.Detail = fmt.Sprintf("The call to %s failed. %s", failed.CalledFunctionName(), withheld)
		}
	}
	return diags
}

func (c *call) touchesSecret(diag *hcl.Diagnostic, ctx *hcl.EvalContext) bool {
	// The variables of a for expression lose the marks of their collection, so inside one
	// any secret of the attribute counts.
	within := func(hcl.Range) bool { return true }
	if diag.Context != nil && diag.EvalContext == ctx && c.expression.json == nil {
		within = func(at hcl.Range) bool { return at != *diag.Context && diag.Context.ContainsOffset(at.Start.Byte) }
	}
	var references []hcl.Traversal
	for _, reference := range c.expression.references {
		if within(reference.SourceRange()) {
			references = append(references, reference)
		}
	}
	secret := slices.ContainsFunc(referenced(references, ctx), value.IsSecret) || (c.gaveSecret && c.expression.json != nil)
	c.expression.visitCalls(func(inner *hclsyntax.FunctionCallExpr) {
		source := inner.Name == "sensitive" || (c.gaveSecret && (inner.Name == "sops_decrypt_file" || inner.Name == readFunction))
		secret = secret || (source && within(inner.Range()))
	})
	return secret
}
