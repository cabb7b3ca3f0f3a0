package source

import (
	"path"
	"slices"

	"furrow/internal/tf/module"
)

// A plan is what a working copy should hold. No name is in two of its trees.
type plan struct {
	module tree // from the source
	unit   tree // from the unit's folder, which wins over the source
	states tree // from either; never removed, and never listed in a manifest
}

func newPlan(mod, unit tree, subdir string) plan {
	inModule := mod.names()
	unit = unit.under(subdir).without(func(e entry) bool { return e.mode.IsDir() && inModule[e.name] })
	shadowed := unit.names()
	mod = mod.without(func(e entry) bool { return shadowed[e.name] })
	hasTemplates := slices.ContainsFunc(slices.Concat(mod, unit), func(e entry) bool {
		return path.Dir(e.name) == subdir && module.IsTemplate(path.Base(e.name))
	})
	// A render that someone committed would replace the fresh one, and is about to be written again anyway.
	rendered := func(e entry) bool { return hasTemplates && e.rendered && path.Dir(e.name) == subdir }
	moduleStates, mod := mod.without(rendered).split(entry.isState)
	unitStates, unit := unit.without(rendered).split(entry.isState)
	return plan{module: mod, unit: unit, states: slices.Concat(moduleStates, unitStates)}
}

// stale returns the listed names that the plan no longer has.
func (p plan) stale(listed []string) []string {
	wanted := slices.Concat(p.module, p.unit, p.states).names()
	return slices.DeleteFunc(listed, func(name string) bool { return wanted[name] })
}
