package preview

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/hclfile"
	"furrow/internal/refgraph"
	"furrow/internal/tfmodule"
	"furrow/internal/tfplan"
	"furrow/internal/unit"
	"furrow/render"
)

// Module is what a root module declares, by address, before anything is rendered.
type Module struct {
	Blocks []string `json:"blocks"`           // resources, module calls and outputs
	Groups []string `json:"groups,omitempty"` // those that expand makes many of
}

// Declared lists what the module of a session declares.
func Declared(s *unit.Session) (*Module, *tfmodule.Module, error) {
	loaded, diags := tfmodule.Load(s.Dir, s.Engine.OpenTofu)
	if diags.HasErrors() {
		return nil, nil, hclfile.Err(diags)
	}
	m := &Module{}
	declares := func(kind string) bool { return kind == "resource" || kind == "module" || kind == "output" }
	for _, block := range loaded.Blocks {
		if declares(block.Type) {
			m.Blocks = append(m.Blocks, refgraph.Address(block))
		}
	}
	for _, template := range loaded.Templates {
		for _, block := range template.Body.(*hclsyntax.Body).Blocks {
			switch {
			case !declares(block.Type):
			case slices.ContainsFunc(block.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "expand" }):
				m.Groups = append(m.Groups, refgraph.Address(block.AsHCLBlock()))
			default:
				m.Blocks = append(m.Blocks, refgraph.Address(block.AsHCLBlock()))
			}
		}
	}
	return m, loaded, nil
}

// Declares reports whether an instance could come from the module.
func (m *Module) Declares(address string) bool {
	block := tfplan.RootBlock(address)
	return slices.Contains(m.Blocks, block) ||
		slices.ContainsFunc(m.Groups, func(group string) bool { return strings.HasPrefix(block, group+"_") })
}

// storable lists the variables whose values anybody who has the plan can read in it.
func storable(module *tfmodule.Module, encrypted bool) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(module.Variables)) {
		if v := module.Variables[name]; !v.Ephemeral && (!encrypted || !v.Sensitive) {
			names = append(names, name)
		}
	}
	return names
}

// incompleteOutputs returns the outputs of a unit with deferred work. Whatever its plan did not work out is unknown,
// even if the state has a value, since the deferred work may change it.
func (m *Module) incompleteOutputs(planned tfplan.Outputs, deferred []render.Deferred) (tfplan.Outputs, Reach) {
	isDeferred := func(address string) bool {
		return slices.ContainsFunc(deferred, func(d render.Deferred) bool { return d.Address == address || d.Address == "" })
	}
	if slices.ContainsFunc(m.Groups, func(group string) bool { return strings.HasPrefix(group, "output.") }) {
		return nil, Opaque
	}
	outputs := tfplan.Outputs{}
	for _, address := range m.Blocks {
		if name, ok := strings.CutPrefix(address, "output."); ok {
			output, found := planned[name]
			if !found || isDeferred(address) {
				output = tfplan.UnknownOutput(output.Sensitive)
			}
			outputs[name] = output
		}
	}
	return outputs, Whole
}
