package workdir

import (
	"path"
	"slices"

	"furrow/internal/tf/module"
)

// A copyPlan is what a working copy should hold. No name is in two of its trees.
type copyPlan struct {
	module tree // from the source
	unit   tree // from the unit's folder, which wins over the source
	states tree // from either; never removed, and never listed in a manifest
}

func newPlan(mod, unit tree, subdir string) copyPlan {
	inModule := mod.names()
	unit = unit.under(subdir).without(func(e entry) bool { return e.Mode.IsDir() && inModule[e.Name] })
	shadowed := unit.names()
	mod = mod.without(func(e entry) bool { return shadowed[e.Name] })
	hasTemplates := slices.ContainsFunc(slices.Concat(mod, unit), func(e entry) bool {
		return path.Dir(e.Name) == subdir && module.IsTemplate(path.Base(e.Name))
	})
	// A render that someone committed would replace the fresh one, and is about to be written again anyway.
	rendered := func(e entry) bool { return hasTemplates && e.rendered && path.Dir(e.Name) == subdir }
	moduleStates, mod := mod.without(rendered).split(entry.isState)
	unitStates, unit := unit.without(rendered).split(entry.isState)
	return copyPlan{module: mod, unit: unit, states: slices.Concat(moduleStates, unitStates)}
}

// stale returns the listed names that the plan no longer has.
func (p copyPlan) stale(listed []string) []string {
	wanted := slices.Concat(p.module, p.unit, p.states).names()
	return slices.DeleteFunc(listed, func(name string) bool { return wanted[name] })
}
