package discover

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"furrow/internal/graph"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
)

// A failure is a unit that cannot be evaluated.
type failure struct {
	*Component
	err error
}

// footprints answers whether changed files lie in a directory. Keys are paths as git spells them.
type footprints struct {
	beside  map[string]bool // holds a changed file
	under   map[string]bool // holds one at any depth, or is a changed submodule
	visible map[string]bool // the same, through no hidden directory
	parents map[string]bool // has a component below it

	calls memo.Map[string, []string] // by absolute directory
}

func (c *comparison) footprints(components []*Component) *footprints {
	f := &footprints{beside: map[string]bool{}, under: map[string]bool{}, visible: map[string]bool{}, parents: map[string]bool{}}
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
func (c *comparison) affected(ctx context.Context, components []*Component) (affected []*Component, unreadable []failure) {
	if len(c.files) == 0 {
		return nil, nil
	}
	f := c.footprints(components)
	hits, errs := make([]bool, len(components)), make([]error, len(components))
	Each(ctx, components, func(i int, component *Component) {
		// Subfolders are copied with a unit. But a shared root file, which is a unit too, does not own the repository.
		name := c.repo.name(component.Dir)
		hits[i] = f.beside[name] || isUnit(component) && f.visible[name] && !f.parents[name]
		if !hits[i] {
			hits[i], errs[i] = c.usesChangedFile(ctx, component, f)
		}
	})
	for i, component := range components {
		if hits[i] {
			affected = append(affected, component)
		} else if errs[i] != nil {
			unreadable = append(unreadable, failure{component, errs[i]})
		}
	}
	return affected, unreadable
}

func (c *comparison) usesChangedFile(ctx context.Context, component *Component, f *footprints) (bool, error) {
	changed := func(file string) bool {
		// A link changes when its target does.
		return f.under[c.repo.name(file)] || f.under[c.repo.name(files.Resolve(file))]
	}
	read, err := c.reading(ctx, component)
	// mark_as_read("") names the unit's own directory, which has been dealt with.
	if slices.ContainsFunc(read, func(file string) bool { return file != component.Dir && changed(file) }) || changed(component.File()) {
		return true, nil
	}
	unit := component.Unit
	if unit == nil {
		return false, err
	}
	module, sourceErr := localModule(ctx, unit)
	roots := []string{unit.Dir}
	if module != "" && module != unit.Dir {
		if changed(module) {
			return true, nil
		}
		roots = append(roots, module)
	}
	return slices.ContainsFunc(graph.Reach(roots, 0, f.localCalls), changed), cmp.Or(err, sourceErr)
}
