package unit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// mayCollide reports whether an initialized module may have two writers of one path. It spares most units the plan that
// would tell for sure: those with no local provider, with one writer, or with paths that plainly differ.
func mayCollide(root module.Root) bool {
	lock, _ := os.ReadFile(filepath.Join(root.Dir, module.LockFile))
	manifest, err := root.Manifest()
	if err != nil || !bytes.Contains(lock, []byte(`/local"`)) {
		return false
	}
	c := writerCount{root: root, manifest: manifest, modules: map[string]*module.Module{}, paths: map[string]bool{}}
	if module := c.load("."); module == nil || runsElsewhere(module.Backend()) {
		return false
	}
	c.count("", ".", false)
	return c.writers > 1 && len(c.paths) < c.writers
}

// runsElsewhere reports whether plans may be made on another machine, whose files are not the user's.
func runsElsewhere(backend *module.Backend) bool {
	return backend != nil && (backend.Type == "cloud" || backend.Type == "remote")
}

// writerCount counts writers, a repeated block as two, and collects the paths that are plain from the source.
type writerCount struct {
	root     module.Root
	manifest *module.Manifest
	modules  map[string]*module.Module // by directory; nil for one that does not parse

	writers int
	paths   map[string]bool
}

func (c *writerCount) load(dir string) *module.Module {
	if _, loaded := c.modules[dir]; !loaded {
		c.modules[dir], _ = module.LoadRendered(c.root.Path(dir), c.root.OpenTofu)
	}
	return c.modules[dir]
}

func (c *writerCount) count(key, dir string, repeated bool) {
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
			c.paths[files.From(c.root.Dir, path)] = true
		}
	}
	for _, call := range module.Calls() {
		if child := c.manifest.Find(strings.TrimPrefix(key+"."+call.Name, ".")); child != nil {
			c.count(child.Key, child.Dir, repeated || repeats(call.Block))
		}
	}
}

func repeats(block *hcl.Block) bool {
	return module.Attribute(block.Body, "count") != nil || module.Attribute(block.Body, "for_each") != nil
}

func plainPath(block *hcl.Block, moduleDir string) (string, bool) {
	attr := module.Attribute(block.Body, "filename")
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
