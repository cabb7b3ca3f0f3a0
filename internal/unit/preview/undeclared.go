package preview

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/render"
)

// Deferred work is left out of a plan by targeting all other blocks. That alone would also leave out the objects whose
// blocks were deleted, and so hide that the apply destroys them.

// Undeclared finds the resources and module calls that have objects in the state and no block. It returns those that a
// plan with these targets has to target too, and defers the others. If none is set, no plan is to be made, and it defers all.
func (d *Deferral) Undeclared(targets []string, none bool) (more []string, waiting []render.Deferred) {
	unrendered := d.source.Unrendered
	deferred := slices.Concat(unrendered, d.List())
	if len(deferred) == 0 {
		return nil, nil
	}
	// A move to a group that is not rendered may be missing from the code.
	inDoubt := none || len(unrendered) > 0 && hasRefactoring(d.source.Tree)
	providers := d.providersAfter(deferred)
	undeclared := undeclaredBlocks(d.source.Tree, d.state)
	for _, address := range slices.Sorted(maps.Keys(undeclared)) {
		block := plan.Resource(address)
		switch {
		case plan.IsOwn(address), slices.ContainsFunc(targets, func(target string) bool { return plan.Covers(target, address) }):
		case slices.ContainsFunc(deferred, func(other render.Deferred) bool { return plan.Covers(plan.Resource(other.Address), block) }):
		case slices.ContainsFunc(unrendered, func(group render.Deferred) bool { return strings.HasPrefix(block, plan.Resource(group.Address)+"_") }):
		case inDoubt || slices.ContainsFunc(providers, func(p *object) bool { return slices.ContainsFunc(undeclared[address], p.manages) }):
			waiting = append(waiting, render.Deferred{Address: block, Awaited: deferred[0].Awaited, Reason: "it has no block any more, and may be destroyed"})
		default:
			more = append(more, address)
		}
	}
	return more, slices.CompactFunc(waiting, func(a, b render.Deferred) bool { return a.Address == b.Address })
}

// providersAfter lists the provider configurations whose settings are unknown, or come from deferred work.
func (d *Deferral) providersAfter(deferred []render.Deferred) (found []*object) {
	isDeferred := func(address string) bool {
		return plan.IsOwn(address) || slices.ContainsFunc(deferred, func(block render.Deferred) bool { return plan.Covers(block.Address, address) })
	}
	for address, o := range d.refs.objects {
		if strings.HasPrefix(o.local, "provider.") && (d.awaited(o.reads) != nil || slices.ContainsFunc(d.refs.needs(address), isDeferred)) {
			found = append(found, o)
		}
	}
	return found
}

// undeclaredBlocks groups the resources that no block accounts for by the first part of their address that is missing.
func undeclaredBlocks(tree *module.Tree, current *state.File) map[string][]state.Resource {
	declared := map[string]bool{}
	declare := func(prefix string, m *module.Module) {
		for _, block := range m.Blocks {
			declared[prefix+module.BlockAddress(block)] = true
		}
	}
	declare("", tree.Rendered)
	for _, child := range tree.Children {
		if child.Installed != nil {
			declare(child.Address()+".", child.Installed)
		}
	}
	found := map[string][]state.Resource{}
	for _, resource := range current.Resources {
		path, err := module.ParseAddress(strings.TrimPrefix(resource.Module+"."+resource.Type+"."+resource.Name, "."))
		if err != nil || resource.Mode != "managed" || len(resource.Instances) == 0 {
			continue
		}
		for end := 2; end <= len(path); end += 2 {
			if address := module.FormatAddress(path[:end]); !declared[plan.Resource(address)] {
				found[address] = append(found[address], resource)
				break
			}
			if end < len(path) && stepName(path[end]) == "" { // the key of a call
				end++
			}
		}
	}
	return found
}

// hasRefactoring reports whether a module with templates has a moved or removed block, or is called by one that has.
func hasRefactoring(tree *module.Tree) bool {
	has := func(m *module.Module) bool {
		return m != nil && slices.ContainsFunc(slices.Concat(m.Blocks, m.TemplateBlocks()), func(block *hcl.Block) bool {
			return block.Type == "moved" || block.Type == "removed"
		})
	}
	return has(tree.Written) || slices.ContainsFunc(tree.Children, func(child *module.Child) bool {
		for caller := child; caller != nil && child.HasTemplates(); caller = caller.Parent {
			if has(caller.Module) {
				return true
			}
		}
		return false
	})
}
