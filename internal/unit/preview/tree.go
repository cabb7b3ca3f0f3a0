package preview

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
)

// tree is a root module as the engine sees it, with the modules that init installed below it.
type tree struct {
	module.Root // with the real directory, from which ".." leads where it seems to

	root     *module.Module
	children map[string]*module.Module   // by directory
	below    map[string][]*module.Module // by the root's call that leads to them, such as module.a
}

func loadTree(s *unit.Prepared) (*tree, error) {
	dir, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return nil, err
	}
	root, diags := module.LoadRendered(dir, s.Engine.OpenTofu)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	t := &tree{
		Root: module.Root{Dir: dir, Env: s.Env, OpenTofu: s.Engine.OpenTofu},
		root: root, children: map[string]*module.Module{}, below: map[string][]*module.Module{},
	}
	installed, err := installedModules(t.Root)
	for key, child := range installed {
		call, _, _ := strings.Cut(key, ".")
		t.children[child.Dir], t.below["module."+call] = child, append(t.below["module."+call], child)
	}
	return t, err
}

// installedModules loads what init installed below a root module, by the manifest's keys.
func installedModules(root module.Root) (map[string]*module.Module, error) {
	manifest, err := root.Manifest()
	if err != nil {
		return nil, err
	}
	byKey, byDir := map[string]*module.Module{}, map[string]*module.Module{}
	for _, installed := range manifest.Modules {
		if installed.Key == "" {
			continue
		}
		dir := root.Path(installed.Dir)
		if byDir[dir] == nil {
			// The manifest may list a module that is no longer called. The engine reports the faults of the others.
			child, diags := module.LoadRendered(dir, root.OpenTofu)
			if diags.HasErrors() {
				continue
			}
			byDir[dir] = child
		}
		byKey[installed.Key] = byDir[dir]
	}
	return byKey, nil
}

func (t *tree) modules() []*module.Module { return slices.Collect(maps.Values(t.children)) }

// load reads what the user wrote for a session: with templates, and without what they rendered.
func load(s *unit.Prepared) (*module.Module, error) {
	module, diags := module.Load(s.Dir, s.Engine.OpenTofu)
	return module, syntax.Err(diags)
}

func templateBlocks(root *module.Module) (blocks hclsyntax.Blocks) {
	for _, template := range root.Templates {
		blocks = append(blocks, template.Body.(*hclsyntax.Body).Blocks...)
	}
	return blocks
}

func expands(block *hclsyntax.Block) bool {
	return slices.ContainsFunc(block.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "expand" })
}
