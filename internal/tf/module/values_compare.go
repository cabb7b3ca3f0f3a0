package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// Mismatch lists names, sorted, on which a module and its sources of values disagree.
type Mismatch struct {
	Missing []string // required variables that nothing sets
	Unused  []string // what is set, but not declared
}

// CompareVariables matches the names that sources set against the module's variables. It does not judge their values.
func CompareVariables(module *Module, sources VariableSources) (Mismatch, hcl.Diagnostics) {
	var m Mismatch
	set, diags := collect(module, sources)
	for name := range sources.Inputs {
		set[name] = assignment{}
	}
	for name, variable := range module.Variables {
		if _, isSet := set[name]; !isSet && variable.Required() {
			m.Missing = append(m.Missing, name)
		}
	}
	for name := range set {
		if module.Variables[name] == nil && !IsHole(name) {
			m.Unused = append(m.Unused, name)
		}
	}
	slices.Sort(m.Missing)
	slices.Sort(m.Unused)
	return m, diags
}
