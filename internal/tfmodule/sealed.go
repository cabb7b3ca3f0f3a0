package tfmodule

// Sealed is a Module for a public package to take.
type Sealed = *Module

// Seal hides a module.
func Seal(module *Module) Sealed { return module }
