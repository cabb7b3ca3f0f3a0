package module

// Sealed is a Module that shows nothing, so that a public package can take one without promising what it holds.
// It must get no exported field or method.
type Sealed struct{ module *Module }

// Seal hides a module.
func Seal(module *Module) Sealed { return Sealed{module} }

// Unseal returns what Seal was given, and nil for the zero value.
func Unseal(sealed Sealed) *Module { return sealed.module }
