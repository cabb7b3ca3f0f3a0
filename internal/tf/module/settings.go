package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// Backend is a module's backend or cloud block.
type Backend struct {
	Type  string // "cloud" for a cloud block
	Block *hcl.Block
}

// IsHosted reports whether a type of backend is a service that has workspaces of its own, and may run the engine itself.
func IsHosted(backend string) bool { return backend == "cloud" || backend == "remote" }

// Backend returns the block that decides where state is kept, or nil if there is none.
func (m *Module) Backend() *Backend {
	var last *Backend
	for _, settings := range slices.Concat(m.Blocks, m.TemplateBlocks(), m.Overrides) {
		if settings.Type != "terraform" {
			continue
		}
		for _, block := range Blocks(settings.Body, "backend", "type") {
			last = &Backend{Type: block.Labels[0], Block: block}
		}
		for _, block := range Blocks(settings.Body, "cloud") {
			last = &Backend{Type: "cloud", Block: block}
		}
	}
	return last
}

// BackendIn is Module.Backend for one file.
func BackendIn(file hcl.Body) *Backend {
	return (&Module{Blocks: Blocks(file, "terraform")}).Backend()
}

// EncryptsState reports whether Files have an encryption block.
func (m *Module) EncryptsState() bool {
	return len(m.settings("encryption")) > 0
}

// settings returns the unlabelled blocks of one type inside terraform blocks, those of override files last.
func (m *Module) settings(blockType string) (found []*hcl.Block) {
	for _, block := range m.allBlocks() {
		if block.Type == "terraform" {
			found = append(found, Blocks(block.Body, blockType)...)
		}
	}
	return found
}
