package preview

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/render"
)

// Deferred work is left out of a plan by targeting all other blocks. That alone would also leave out the objects whose
// blocks were deleted, or whose items have left their lists, and so hide that the apply destroys them.

// Undeclared finds the resources and module calls that have objects in the state, and no block that has instances. It returns
// those that a plan with these targets has to target too, and defers the others. If none is set, no plan is to be made,
// and it defers all.
func (d *Deferral) Undeclared(targets []string, none bool) (more []string, waiting []render.Deferred) {
	unrendered := d.source.Unrendered
	deferred := slices.Concat(unrendered, d.List())
	// Nothing tells which blocks a program would write.
	if len(deferred) == 0 || slices.ContainsFunc(unrendered, func(block render.Deferred) bool { return strings.HasPrefix(block.Address, "preprocess.") }) {
		return nil, nil
	}
	// A move to a group that is not rendered may be missing from the code.
	inDoubt := none || len(unrendered) > 0 && hasRefactoring(d.source.Tree)
	providers, items := d.providersAfter(deferred), render.StoredAddresses(d.state)
	undeclared := undeclaredBlocks(d.source.Tree, d.state)
	for _, address := range slices.Sorted(maps.Keys(undeclared)) {
		block := plan.Resource(address)
		switch group := d.deferredGroupOf(block); {
		case plan.IsOwn(address), slices.ContainsFunc(targets, func(target string) bool { return plan.Covers(target, address) }):
		case isWithin(deferred, block) && !d.isBesideTargets(address, targets):
		case group != "" && slices.Contains(items.Rendered(group), block):
		case inDoubt || group != "" || d.source.Hide(address) != address || d.readsDeferred(block, deferred),
			slices.ContainsFunc(providers, func(p *object) bool { return slices.ContainsFunc(undeclared[address], p.manages) }):
			waiting = append(waiting, render.Deferred{Address: block, Awaited: deferred[0].Awaited, Reason: "it has no block any more, and may be destroyed"})
		default:
			more = append(more, address)
		}
	}
	return more, slices.CompactFunc(waiting, func(a, b render.Deferred) bool { return a.Address == b.Address })
}

func isWithin(deferred []render.Deferred, block string) bool {
	return slices.ContainsFunc(deferred, func(other render.Deferred) bool { return plan.Covers(plan.Resource(other.Address), block) })
}

// deferredGroupOf returns the deferred group of which a block may be an item, or "".
func (d *Deferral) deferredGroupOf(block string) (group string) {
	for _, other := range d.source.Unrendered {
		if address := plan.Resource(other.Address); strings.HasPrefix(block, address+"_") && len(address) > len(group) {
			group = address
		}
	}
	return group
}

// isBesideTargets reports whether an address lies in a called module that is planned in part, and is none of that module's
// deferred work. The templates name only the whole call as deferred, so any of their blocks may be what waits.
func (d *Deferral) isBesideTargets(address string, targets []string) bool {
	block := plan.Resource(address)
	return !isWithin(d.List(), block) && slices.ContainsFunc(d.source.Tree.Children, func(child *module.Child) bool {
		local, inside := strings.CutPrefix(block, child.Address()+".")
		if !inside || !child.IsRendered() || strings.Count(local, ".") != 1 {
			return false
		}
		instance := strings.TrimSuffix(address, local)
		return slices.ContainsFunc(targets, func(target string) bool { return strings.HasPrefix(target, instance) }) &&
			(d.refs.objects[block] != nil || !slices.ContainsFunc(child.Module.TemplateBlocks(), func(written *hcl.Block) bool {
				return strings.HasPrefix(local+"_", module.BlockAddress(written)+"_")
			}))
	})
}

// readsDeferred reports whether targeting a block without instances would bring deferred work into the plan.
func (d *Deferral) readsDeferred(block string, deferred []render.Deferred) bool {
	return slices.ContainsFunc(d.reach(block), func(address string) bool {
		if plan.Covers(address, block) || plan.Covers(block, address) {
			return false
		}
		return render.IsStub(address) || d.isHeld(address) ||
			slices.ContainsFunc(deferred, func(other render.Deferred) bool { return other.Address == strings.TrimSuffix(address, wholeCall) })
	})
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
// A block whose for_each is written empty, as for an item that has left its list, accounts for none.
func undeclaredBlocks(tree *module.Tree, current *state.File) map[string][]state.Resource {
	declared := map[string]bool{}
	declare := func(prefix string, m *module.Module) {
		for _, block := range m.Blocks {
			declared[prefix+module.BlockAddress(block)] = !slices.ContainsFunc(attributes(block.Body, "for_each"), func(attr *hcl.Attribute) bool {
				keys, diags := attr.Expr.Value(nil)
				return !diags.HasErrors() && keys.RawEquals(cty.EmptyObjectVal)
			})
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
