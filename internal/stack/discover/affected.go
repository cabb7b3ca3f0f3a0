package discover

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
	"furrow/internal/tf/module"
)

// changedDirs answers whether changed files lie in a directory. Keys are paths as git spells them.
type changedDirs struct {
	beside  map[string]bool // holds a changed file
	under   map[string]bool // holds one at any depth, or is a changed submodule
	visible map[string]bool // the same, through no hidden directory
	parents map[string]bool // has a component below it

	calls memo.Map[string, []string] // by absolute directory
}

func (c *comparison) changedDirs(components []*Component) *changedDirs {
	f := &changedDirs{beside: map[string]bool{}, under: map[string]bool{}, visible: map[string]bool{}, parents: map[string]bool{}}
	for file := range c.files {
		f.beside[path.Dir(file)], f.under[file] = true, true
		for dir, hidden := file, false; dir != "."; {
			hidden = hidden || dir != file && strings.HasPrefix(path.Base(dir), ".")
			dir = path.Dir(dir)
			f.under[dir], f.visible[dir] = true, f.visible[dir] || !hidden
		}
	}
	for _, component := range components {
		for dir := c.repo.name(component.Dir); dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			f.parents[dir] = true
		}
	}
	return f
}

// affected returns the components of one tree that the changed files bear on, and the units of which that is not known.
func (c *comparison) affected(ctx context.Context, components []*Component) (affected []*Component, failures []failure) {
	if len(c.files) == 0 {
		return nil, nil
	}
	f := c.changedDirs(components)
	hits, errs := make([]string, len(components)), make([]error, len(components))
	Each(ctx, components, func(i int, component *Component) {
		// A change in a unit's subfolder affects it, unless other units lie below it, as below a shared root file.
		name := c.repo.name(component.Dir)
		if f.beside[name] || isUnit(component) && f.visible[name] && !f.parents[name] {
			hits[i] = name
		} else {
			hits[i], errs[i] = c.usesChangedFile(ctx, component, f)
		}
	})
	for i, component := range components {
		if hits[i] != "" {
			if affected = append(affected, component); c.Explain && c.causes[component.home] == "" {
				c.causes[component.home] = c.changedFile(hits[i])
			}
		} else if errs[i] != nil && !errors.Is(errs[i], config.ErrNeedsOutputs) { // a source made of outputs is no local module
			failures = append(failures, failure{component, errs[i]})
		}
	}
	return affected, failures
}

// usesChangedFile returns a file or folder of the component that has changed, as git spells it, or "".
func (c *comparison) usesChangedFile(ctx context.Context, component *Component, f *changedDirs) (string, error) {
	changed := func(paths ...string) string {
		for _, file := range paths {
			if name := c.repo.name(file); f.under[name] {
				return name
			} else if name = c.repo.name(files.Resolve(file)); f.under[name] { // A link changes when its target does.
				return name
			}
		}
		return ""
	}
	if component.Kind == unreadable {
		return changed(component.Dir), nil
	}
	read, err := c.reading(ctx, component)
	// mark_as_read("") names the unit's own directory, which has been dealt with.
	if name := changed(append(slices.DeleteFunc(slices.Clone(read), func(file string) bool { return file == component.Dir }), component.File())...); name != "" {
		return name, nil
	}
	unit := component.Unit
	if unit == nil {
		return "", err
	}
	module, sourceErr := localModule(ctx, unit)
	roots := []string{unit.Dir}
	if module != "" && module != unit.Dir {
		if name := changed(module); name != "" {
			return name, nil
		}
		roots = append(roots, module)
	}
	return changed(graph.Reach(roots, 0, f.localCalls)...), cmp.Or(err, sourceErr)
}

// localModule returns the directory of a unit's module, or "" if its source is remote or unset.
func localModule(ctx context.Context, unit *config.Unit) (string, error) {
	address, err := unit.Source(ctx)
	if err != nil || address == "" {
		return "", err
	}
	return source.LocalDir(address, unit.Dir), nil
}

// localCalls returns the directories of the local modules that the files and templates in dir call.
func (f *changedDirs) localCalls(dir string) []string {
	dirs, _ := f.calls.Do(dir, func() (dirs []string, _ error) {
		mod, _ := module.Load(dir, true) // the engine reports a faulty module when its unit runs
		if mod == nil {
			return nil, nil
		}
		for _, file := range slices.Concat(mod.Files, mod.Templates) {
			for _, block := range module.Blocks(file.Body, "module", "name") {
				if call := localPrefix(module.Attribute(block.Body, "source")); call != "" {
					dirs = append(dirs, filepath.Join(dir, call))
				}
			}
		}
		return dirs, nil
	})
	return dirs
}

// localPrefix returns the local directory that a source names. For one that a template computes, such as
// "../sizes/${var.size}", that is the directory which holds every module it can come to.
func localPrefix(attribute *hcl.Attribute) string {
	if attribute == nil {
		return ""
	}
	unknowns := map[string]cty.Value{}
	for _, variable := range attribute.Expr.Variables() {
		unknowns[variable.RootName()] = cty.DynamicVal
	}
	value, _ := attribute.Expr.Value(&hcl.EvalContext{Variables: unknowns})
	if value.Type() != cty.String || value.IsNull() {
		return ""
	}
	call := value.Range().StringPrefix()
	if !value.IsKnown() {
		call, _ = path.Split(call)
	}
	if !module.IsLocal(call) {
		return ""
	}
	return call
}
