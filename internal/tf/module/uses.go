package module

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// writtenBlocks lists the top-level blocks of all files and templates.
func (m *Module) writtenBlocks() []*hcl.Block { return append(m.allBlocks(), m.TemplateBlocks()...) }

func isSettings(block *hcl.Block) bool { return block.Type == "provider" || block.Type == "terraform" }

// VariablesOf lists the variables on which the objects with these addresses depend, other than through a provider's
// settings. It reports false if the module does not declare one of them.
func (m *Module) VariablesOf(addresses ...string) (names []string, declared bool) {
	blocks, known := slices.DeleteFunc(m.writtenBlocks(), isSettings), map[string]bool{}
	for _, block := range m.writtenBlocks() {
		known[BlockAddress(block)] = true
	}
	declared = !slices.ContainsFunc(addresses, func(address string) bool { return !known[address] })
	return variableNames(NewGraph(blocks).Needs(addresses...)), declared
}

// HiddenUses lists the variables whose effect a plan does not show in full: those that provisioners read, and those that
// go into an object together with one of the unknown variables.
func (m *Module) HiddenUses(unknown []string) []string {
	blocks := slices.DeleteFunc(m.writtenBlocks(), isSettings)
	var seeds []string
	for _, name := range unknown {
		seeds = append(seeds, "var."+name)
	}
	graph := NewGraph(blocks)
	seeds = graph.Dependents(seeds...)
	for _, block := range blocks {
		if block.Type == "resource" {
			for _, provisioner := range Blocks(block.Body, "provisioner", "type") {
				seeds = append(seeds, Subjects(References(provisioner.Body))...)
			}
		}
	}
	return variableNames(graph.Needs(seeds...))
}

func variableNames(addresses []string) (names []string) {
	for _, address := range addresses {
		if name, isVariable := strings.CutPrefix(address, "var."); isVariable {
			names = append(names, name)
		}
	}
	return names
}

// SettingsVariables lists the variables that the module's terraform blocks read: those of its backend and encryption.
func (m *Module) SettingsVariables() []string {
	var read []string
	for _, block := range m.writtenBlocks() {
		if block.Type == "terraform" {
			read = append(read, Subjects(References(block.Body))...)
		}
	}
	return variableNames(NewGraph(m.writtenBlocks()).Needs(read...))
}

// ProviderVariables lists the variables that only configure providers or the backend, here or in one of children, which
// are the modules below this one as in a Tree.
func (m *Module) ProviderVariables(children []*Child) []string {
	below := map[*Child]map[string]*Child{}
	for _, child := range children {
		if below[child.Parent] == nil {
			below[child.Parent] = map[string]*Child{}
		}
		below[child.Parent][child.Name] = child
	}
	return m.providerVariables(nil, below)
}

func (m *Module) providerVariables(self *Child, below map[*Child]map[string]*Child) []string {
	var locals []*hcl.Block
	reads := map[bool][]hcl.Traversal{} // by whether they configure a provider
	for _, block := range m.writtenBlocks() {
		child := below[self][strings.Join(block.Labels, ".")]
		attrs, diags := block.Body.JustAttributes()
		switch {
		case block.Type == "locals":
			locals = append(locals, block)
		case block.Type == "module" && child != nil && child.Module != nil && !diags.HasErrors() && child.configuresProviders(below):
			passed := child.Module.providerVariables(child, below)
			for name, attr := range attrs {
				reads[slices.Contains(passed, name)] = append(reads[slices.Contains(passed, name)], attr.Expr.Variables()...)
			}
		case block.Type != "variable":
			reads[isSettings(block)] = append(reads[isSettings(block)], References(block.Body)...)
		}
	}
	graph := NewGraph(locals)
	others := graph.Needs(Subjects(reads[false])...)
	return slices.DeleteFunc(variableNames(graph.Needs(Subjects(reads[true])...)), func(name string) bool { return slices.Contains(others, "var."+name) })
}

func (c *Child) configuresProviders(below map[*Child]map[string]*Child) bool {
	return c.Module != nil && len(labelled(c.Module.allBlocks(), "provider")) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(below[c])), func(next *Child) bool { return next.configuresProviders(below) })
}

// A NamedFile is a relative path in a module's code. There may be no such file.
type NamedFile struct {
	Path string
	// InCommand says that it is a word of a provisioner's command, which may as well write the file as run it.
	InCommand bool
}

// NamedFiles lists the paths that the module gives to file functions, programs and provisioners, as far as they are
// written out.
func (m *Module) NamedFiles() (found []NamedFile) {
	for _, file := range slices.Concat(m.Files, m.Templates) {
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			continue
		}
		_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.FunctionCallExpr:
				if len(node.Args) > 0 && (strings.HasPrefix(node.Name, "file") || node.Name == "templatefile") {
					found = append(found, namedIn(node.Args[0], false)...)
				}
			case *hclsyntax.Attribute:
				if slices.Contains([]string{"execute", "program", "command", "script"}, node.Name) {
					found = append(found, namedIn(node.Expr, node.Name == "command")...)
				}
			}
			return nil
		})
	}
	return found
}

// namedIn takes each string in an expression for a path, and each of its words too.
func namedIn(expr hclsyntax.Expression, inCommand bool) (found []NamedFile) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if part, ok := node.(*hclsyntax.LiteralValueExpr); ok && part.Val.Type() == cty.String && !part.Val.IsNull() {
			text := part.Val.AsString()
			for _, word := range append(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"';", r) }), text) {
				if path := strings.TrimPrefix(word, "/"); filepath.IsLocal(path) { // it may follow ${path.module}
					found = append(found, NamedFile{filepath.ToSlash(filepath.Clean(path)), inCommand})
				}
			}
		}
		return nil
	})
	return slices.Compact(found)
}
