package preview

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/hclfile"
	"furrow/internal/tfmodule"
	"furrow/internal/unit"
)

// tree is a root module as the engine sees it, with the modules that init installed below it.
type tree struct {
	root     *tfmodule.Module
	children map[string]*tfmodule.Module   // by directory
	below    map[string][]*tfmodule.Module // by the root's call that leads to them, such as module.a
}

func loadTree(s *unit.Session) (*tree, error) {
	root, diags := tfmodule.LoadRendered(s.Dir, s.Engine.OpenTofu)
	if diags.HasErrors() {
		return nil, hclfile.Err(diags)
	}
	t := &tree{root: root, children: map[string]*tfmodule.Module{}, below: map[string][]*tfmodule.Module{}}
	path := filepath.Join(within(s.Dir, cmp.Or(s.Env["TF_DATA_DIR"], ".terraform")), "modules", "modules.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return nil, err
	}
	var manifest struct{ Modules []struct{ Key, Dir string } }
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, entry := range manifest.Modules {
		if entry.Key == "" {
			continue
		}
		dir := within(s.Dir, entry.Dir)
		if t.children[dir] == nil {
			// The manifest may list a module that is no longer called. The engine reports the faults of the others.
			child, diags := tfmodule.LoadRendered(dir, s.Engine.OpenTofu)
			if diags.HasErrors() {
				continue
			}
			t.children[dir] = child
		}
		call, _, _ := strings.Cut(entry.Key, ".")
		t.below["module."+call] = append(t.below["module."+call], t.children[dir])
	}
	return t, nil
}

func (t *tree) modules() []*tfmodule.Module { return slices.Collect(maps.Values(t.children)) }

// within resolves a path as a program that runs in dir does.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
