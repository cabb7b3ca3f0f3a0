package collision

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/fspath"
	"furrow/internal/lockfile"
	"furrow/internal/tfmodule"
)

// possible reports whether an initialized module may have two writers of one path. It spares most units the plan that
// would tell for sure: those with no local provider, with one writer, or with paths that plainly differ.
func possible(root tfmodule.Root) bool {
	lock, _ := os.ReadFile(filepath.Join(root.Dir, lockfile.Name))
	manifest, err := root.Manifest()
	if err != nil || !bytes.Contains(lock, []byte(`/local"`)) {
		return false
	}
	c := census{root: root, manifest: manifest, modules: map[string]*tfmodule.Module{}, paths: map[string]bool{}}
	if module := c.load("."); module == nil || runsElsewhere(module.Backend()) {
		return false
	}
	c.count("", ".", false)
	return c.writers > 1 && len(c.paths) < c.writers
}

// runsElsewhere reports whether plans may be made on another machine, whose files are not the user's.
func runsElsewhere(backend *tfmodule.Backend) bool {
	return backend != nil && (backend.Type == "cloud" || backend.Type == "remote")
}

// census counts writers, a repeated block as two, and collects the paths that are plain from the source.
type census struct {
	root     tfmodule.Root
	manifest *tfmodule.Manifest
	modules  map[string]*tfmodule.Module // by directory; nil for one that does not parse

	writers int
	paths   map[string]bool
}

func (c *census) load(dir string) *tfmodule.Module {
	if _, loaded := c.modules[dir]; !loaded {
		c.modules[dir], _ = tfmodule.LoadRendered(c.root.Path(dir), c.root.OpenTofu)
	}
	return c.modules[dir]
}

func (c *census) count(key, dir string, repeated bool) {
	module := c.load(dir)
	if module == nil {
		return
	}
	repeated = repeated || slices.ContainsFunc(module.Overrides, repeats) // whichever block that overrides
	for _, block := range module.Blocks {
		if block.Type != "resource" || len(block.Labels) != 2 || !writesFile(block.Labels[0]) {
			continue
		}
		c.writers++
		if repeated || repeats(block) {
			c.writers++
		} else if path, ok := plainPath(block, dir); ok && len(module.Overrides) == 0 {
			c.paths[fspath.From(c.root.Dir, path)] = true
		}
	}
	for _, call := range module.Calls() {
		if child := c.manifest.Find(strings.TrimPrefix(key+"."+call.Name, ".")); child != nil {
			c.count(child.Key, child.Dir, repeated || repeats(call.Block))
		}
	}
}

func repeats(block *hcl.Block) bool {
	return tfmodule.Attribute(block.Body, "count") != nil || tfmodule.Attribute(block.Body, "for_each") != nil
}

func plainPath(block *hcl.Block, moduleDir string) (string, bool) {
	attr := tfmodule.Attribute(block.Body, "filename")
	if attr == nil {
		return "", false
	}
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(moduleDir), "root": cty.StringVal(".")})
	value, diags := attr.Expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": paths}})
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}
