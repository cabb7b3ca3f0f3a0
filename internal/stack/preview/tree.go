package preview

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/hclfile"
	"furrow/internal/tfmodule"
	"furrow/internal/unit"
)

// tree is a root module as the engine sees it, with the modules that init installed below it.
type tree struct {
	tfmodule.Root // with the real directory, from which ".." leads where it seems to

	root     *tfmodule.Module
	children map[string]*tfmodule.Module   // by directory
	below    map[string][]*tfmodule.Module // by the root's call that leads to them, such as module.a
}

func loadTree(s *unit.Session) (*tree, error) {
	dir, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return nil, err
	}
	root, diags := tfmodule.LoadRendered(dir, s.Engine.OpenTofu)
	if diags.HasErrors() {
		return nil, hclfile.Err(diags)
	}
	t := &tree{
		Root: tfmodule.Root{Dir: dir, Env: s.Env, OpenTofu: s.Engine.OpenTofu},
		root: root, children: map[string]*tfmodule.Module{}, below: map[string][]*tfmodule.Module{},
	}
	manifest, err := t.Manifest()
	if err != nil {
		return nil, err
	}
	for _, installed := range manifest.Modules {
		if installed.Key == "" {
			continue
		}
		dir := t.Path(installed.Dir)
		if t.children[dir] == nil {
			// The manifest may list a module that is no longer called. The engine reports the faults of the others.
			child, diags := tfmodule.LoadRendered(dir, t.OpenTofu)
			if diags.HasErrors() {
				continue
			}
			t.children[dir] = child
		}
		call, _, _ := strings.Cut(installed.Key, ".")
		t.below["module."+call] = append(t.below["module."+call], t.children[dir])
	}
	return t, nil
}

func (t *tree) modules() []*tfmodule.Module { return slices.Collect(maps.Values(t.children)) }
