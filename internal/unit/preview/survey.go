package preview

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
	"furrow/render"
)

// Declared lists what the module of a session declares.
func Declared(s *unit.Prepared) (*Module, error) {
	root, err := load(s)
	if err != nil {
		return nil, err
	}
	return takeSurvey(s, root).declared()
}

// declaredBeforeEvaluation is Declared for a session of Runner.Source, in which nothing was generated or installed.
func declaredBeforeEvaluation(s *unit.Prepared) (*Module, error) {
	root, err := load(s)
	if err != nil {
		return nil, err
	}
	v := takeSurvey(s, root)
	for _, block := range s.Config.Generate {
		v.foresee(block)
	}
	v.followLocalCalls("", root, []string{files.Resolve(root.Dir)})
	return v.declared()
}

// survey collects a Module.
type survey struct {
	session  *unit.Prepared
	module   *Module
	writers  map[string][]string       // the generate and preprocess blocks, by the base name of their file
	children map[string]*module.Module // by the names of the calls that lead to them, joined by dots
}

// takeSurvey begins with the files and templates of a root module.
func takeSurvey(s *unit.Prepared, root *module.Module) *survey {
	v := &survey{
		session: s, module: &Module{writers: map[string][]string{}},
		writers: map[string][]string{}, children: map[string]*module.Module{},
	}
	for _, block := range s.Config.Generate {
		v.addWriter("generate."+block.Name, block.Path)
	}
	for _, block := range templateBlocks(root) {
		switch {
		case block.Type == "preprocess":
			v.addProgram(block)
		case declares(block.Type) && expands(block):
			address := module.BlockAddress(block.AsHCLBlock())
			v.module.Groups = append(v.module.Groups, address)
			v.module.writers[address] = v.writers[block.TypeRange.Filename]
		default:
			v.addBlocks("", block.AsHCLBlock())
		}
	}
	v.addBlocks("", root.Blocks...)
	return v
}

// declared ends the survey with the child modules: those that it has followed, and those that init installed.
func (v *survey) declared() (*Module, error) {
	s := v.session
	children, err := installedModules(module.Root{Dir: files.Resolve(s.Dir), Env: s.Env, OpenTofu: s.Engine.OpenTofu})
	if err != nil {
		return nil, err
	}
	maps.Copy(children, v.children)
	for _, key := range slices.Sorted(maps.Keys(children)) {
		call := module.CallAddress(key)
		v.module.Calls = append(v.module.Calls, call)
		v.addBlocks(call+".", children[key].Blocks...)
	}
	return v.module, nil
}

func declares(blockType string) bool { return blockType == "resource" || blockType == "module" }

func (v *survey) addBlocks(prefix string, blocks ...*hcl.Block) {
	for _, block := range blocks {
		if declares(block.Type) {
			address := prefix + module.BlockAddress(block)
			v.module.Blocks = append(v.module.Blocks, address)
			v.module.writers[address] = v.writers[block.DefRange.Filename]
		}
	}
}

func (v *survey) addWriter(name, path string) {
	file := filepath.Base(path)
	v.writers[file] = append(v.writers[file], name)
}

// addProgram notes a preprocess block. If one program waits for an input, none has run.
func (v *survey) addProgram(block *hclsyntax.Block) {
	name, rendered := "preprocess."+strings.Join(block.Labels, "."), v.session.Rendered
	if output := block.Body.Attributes["output"]; output != nil {
		if file, diags := output.Expr.Value(nil); !diags.HasErrors() && file.Type() == cty.String && !file.IsNull() {
			v.addWriter(name, file.AsString())
		}
	}
	waits := func(d render.Deferred) bool { return strings.HasPrefix(d.Address, "preprocess.") }
	if rendered == nil || slices.ContainsFunc(rendered.Deferred, waits) {
		v.module.Unseen = append(v.module.Unseen, name)
	}
}

// foresee adds what a generate block will write into a Terraform file of the root module. Any other block that may
// declare something is unseen. A path or text that is not known yet is empty.
func (v *survey) foresee(block config.Generate) {
	name := filepath.Base(block.Path)
	isConfig := module.IsConfig(name, v.session.Engine.OpenTofu)
	if block.Disable || block.Path != "" && !isConfig && !module.IsTemplate(name) {
		return
	}
	if isConfig && block.Contents != "" && filepath.Clean(block.Path) == name {
		if file, diags := module.Parse(name, []byte(block.Contents)); !diags.HasErrors() {
			v.addBlocks("", module.Blocks(file.Body, "resource", "type", "name")...)
			v.addBlocks("", module.Blocks(file.Body, "module", "name")...)
			return
		}
	}
	v.module.Unseen = append(v.module.Unseen, "generate."+block.Name)
}

// followLocalCalls reads the child modules that need no init. above holds the directories on the way to caller, which ends a cycle.
func (v *survey) followLocalCalls(prefix string, caller *module.Module, above []string) {
	for _, call := range caller.Calls() {
		if call.Computed || !module.IsLocal(call.Source) {
			continue
		}
		dir := files.Resolve(filepath.Join(above[len(above)-1], call.Source))
		if slices.Contains(above, dir) {
			continue
		}
		// The engine reports a faulty module when the unit runs.
		if child, diags := module.LoadRendered(dir, v.session.Engine.OpenTofu); !diags.HasErrors() {
			v.children[prefix+call.Name] = child
			v.followLocalCalls(prefix+call.Name+".", child, append(slices.Clip(above), dir))
		}
	}
}
