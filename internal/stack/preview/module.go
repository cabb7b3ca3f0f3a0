package preview

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/refgraph"
	"furrow/internal/tfmodule"
	"furrow/internal/tfplan"
	"furrow/internal/unit"
)

// Module is what a root module declares, by address, before anything is rendered.
type Module struct {
	Blocks []string `json:"blocks"`           // resources and module calls, also those inside Calls
	Groups []string `json:"groups,omitempty"` // those that expand makes many of
	Calls  []string `json:"calls,omitempty"`  // the module calls that were installed
	// SourceOnly says that the unit could not be evaluated, so that what it generates is missing.
	SourceOnly bool `json:"source_only,omitempty"`

	generated []string // the Blocks that come from generate blocks
}

func load(s *unit.Session) (*tfmodule.Module, error) {
	module, diags := tfmodule.Load(s.Dir, s.Engine.OpenTofu)
	return module, hclfile.Err(diags)
}

// Declared lists what the module of a session declares. What preprocess programs write is left out: like the items
// of a group, it depends on the inputs.
func Declared(s *unit.Session) (*Module, error) {
	root, err := load(s)
	if err != nil {
		return nil, err
	}
	m := &Module{}
	preprocessed := m.addTemplates(root)
	for _, block := range root.Blocks {
		if file := block.DefRange.Filename; declares(block.Type) && !slices.Contains(preprocessed, file) {
			m.Blocks = append(m.Blocks, refgraph.Address(block))
			if isGenerated(s, file) {
				m.generated = append(m.generated, refgraph.Address(block))
			}
		}
	}
	return m, m.addInstalled(tfmodule.Root{Dir: s.Dir, Env: s.Env, OpenTofu: s.Engine.OpenTofu})
}

func declares(blockType string) bool { return blockType == "resource" || blockType == "module" }

func isGenerated(s *unit.Session, file string) bool {
	for _, block := range s.Config.Generate {
		if filepath.Base(block.Path) == file {
			return true
		}
	}
	return false
}

// addTemplates also returns the files that their preprocess blocks write.
func (m *Module) addTemplates(root *tfmodule.Module) (preprocessed []string) {
	for _, block := range templateBlocks(root) {
		switch output := block.Body.Attributes["output"]; {
		case block.Type == "preprocess" && output != nil:
			if name, diags := output.Expr.Value(nil); !diags.HasErrors() && name.Type() == cty.String && !name.IsNull() {
				preprocessed = append(preprocessed, name.AsString())
			}
		case !declares(block.Type):
		case expands(block):
			m.Groups = append(m.Groups, refgraph.Address(block.AsHCLBlock()))
		default:
			m.Blocks = append(m.Blocks, refgraph.Address(block.AsHCLBlock()))
		}
	}
	return preprocessed
}

func templateBlocks(root *tfmodule.Module) (blocks hclsyntax.Blocks) {
	for _, template := range root.Templates {
		blocks = append(blocks, template.Body.(*hclsyntax.Body).Blocks...)
	}
	return blocks
}

func expands(block *hclsyntax.Block) bool {
	return slices.ContainsFunc(block.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "expand" })
}

func (m *Module) addInstalled(root tfmodule.Root) (err error) {
	if root.Dir, err = filepath.EvalSymlinks(root.Dir); err != nil {
		return err
	}
	children, err := installedModules(root)
	for _, key := range slices.Sorted(maps.Keys(children)) {
		call := tfmodule.Address(key)
		m.Calls = append(m.Calls, call)
		for _, block := range children[key].Blocks {
			if declares(block.Type) {
				m.Blocks = append(m.Blocks, call+"."+refgraph.Address(block))
			}
		}
	}
	return err
}

// Additions lists what the module has gained since it was as before, as far as that can be told.
func (m *Module) Additions(before *Module) (added []string) {
	if before == nil {
		return nil
	}
	had := map[string]bool{}
	for _, address := range slices.Concat(before.Blocks, before.Groups) {
		had[address] = true
	}
	for _, address := range slices.Concat(m.Blocks, m.Groups) {
		steps := strings.Split(address, ".")
		call := strings.Join(steps[:max(len(steps)-2, 0)], ".")
		wasVisible := slices.Contains(before.Calls, call) || call == "" && (!before.SourceOnly || !slices.Contains(m.generated, address))
		if !had[address] && wasVisible {
			added = append(added, address)
		}
	}
	return added
}

// Origin returns the block or group of the root module from which an instance comes.
func (m *Module) Origin(address string) string {
	block, origin := tfplan.RootBlock(address), ""
	for _, group := range m.Groups {
		if strings.HasPrefix(block, group+"_") && len(group) > len(origin) {
			origin = group
		}
	}
	if origin == "" || slices.Contains(m.Blocks, block) {
		return block
	}
	return origin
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
