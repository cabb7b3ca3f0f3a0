package unit

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// checkKnownForInit refuses an init that reads an unknown input. The engine is not given those, so it would take the
// variable's default, and tie the directory to a backend that is not the unit's.
func (s *Prepared) checkKnownForInit() error {
	if len(s.Unknown) == 0 || s.loadModule() == nil {
		return nil
	}
	blocks := slices.Concat(s.module.Blocks, s.module.Overrides)
	graph := module.NewGraph(blocks)
	for _, block := range blocks {
		what, reads := readByInit(block)
		for _, address := range graph.Needs(module.Subjects(reads)...) {
			name, isVariable := strings.CutPrefix(address, "var.")
			if input, unknown := s.Unknown[name]; isVariable && unknown {
				return &config.UnknownError{What: what, Range: block.DefRange, Awaited: value.AwaitedBy(input)}
			}
		}
	}
	return nil
}

// readByInit lists what init evaluates in a block, and names that for a message.
func readByInit(block *hcl.Block) (what string, reads []hcl.Traversal) {
	switch block.Type {
	case "terraform":
		return "a setting of its backend or encryption", module.References(block.Body)
	case "module":
		for _, name := range []string{"source", "version"} {
			if attr := module.Attribute(block.Body, name); attr != nil {
				reads = append(reads, attr.Expr.Variables()...)
			}
		}
	}
	return "the source of " + module.BlockAddress(block), reads
}
