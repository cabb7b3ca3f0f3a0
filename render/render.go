// Package render expands templates into Terraform files. It writes nothing and starts no process.
package render

import "github.com/hashicorp/hcl/v2"

// Render expands the templates of a module. Equal inputs give equal bytes.
func Render(Input) (Result, hcl.Diagnostics) {
	return Result{}, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Templates are not implemented"}}
}

// Programs evaluates the preprocess blocks of a module's templates.
func Programs(Input) ([]Program, hcl.Diagnostics) {
	return nil, nil
}
