package tfvars

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tfmodule"
)

// Mismatch lists names, sorted, on which a module and its sources of values disagree.
type Mismatch struct {
	Missing []string // required variables that nothing sets
	Unused  []string // what is set, but not declared
}

// Compare matches the names that sources set against the module's variables. It does not judge their values.
func Compare(module *tfmodule.Module, sources Sources) (Mismatch, hcl.Diagnostics) {
	var m Mismatch
	set, diags := collect(module.Dir, sources)
	for name := range sources.Inputs {
		set[name] = assignment{}
	}
	for name, variable := range module.Variables {
		if _, isSet := set[name]; !isSet && variable.Required() {
			m.Missing = append(m.Missing, name)
		}
	}
	for name := range set {
		if module.Variables[name] == nil {
			m.Unused = append(m.Unused, name)
		}
	}
	slices.Sort(m.Missing)
	slices.Sort(m.Unused)
	return m, diags
}
