package module

import "github.com/hashicorp/hcl/v2"

// Output is what a preprocess program printed. The disk may not have it yet, or have an older one.
type Output struct {
	Content []byte
	Secret  bool
}

// WithOutputs is With for the outputs of all programs, by file name. The result also keeps them in Outputs.
func (m *Module) WithOutputs(outputs map[string]Output) (*Module, hcl.Diagnostics) {
	sources := make(map[string][]byte, len(outputs))
	for name, output := range outputs {
		sources[name] = output.Content
	}
	next, diags := m.With(sources)
	if next != nil {
		next.Outputs = outputs
	}
	return next, diags
}
