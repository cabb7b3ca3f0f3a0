package tfmodule

// Sealed is a Module for a public package to take.
type Sealed = *Module

// Seal hides a module.
func Seal(module *Module) Sealed { return module }

// Unseal returns what Seal was given, and nil for the zero value.
func Unseal(sealed Sealed) *Module { return sealed }
