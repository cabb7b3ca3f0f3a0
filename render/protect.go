package render

import (
	"maps"
	"slices"
	"strings"

	"furrow/internal/lang/value"
)

// An item that leaves its list takes prevent_destroy with it. So each protected address is also a key of one resource
// that is always there and always has prevent_destroy. A key can only leave it by being moved to one that has not.
const (
	protectedAddress = "terraform_data.furrow_protected"
	releasedAddress  = "terraform_data.furrow_released"
)

// protectable lists the groups whose items can be keys, whatever their items are: all resources with expand once one
// has prevent_destroy, and all module calls with expand too once a patch of a module has.
func (r *renderer) protectable() []*block {
	all := r.blocks()
	patched := slices.ContainsFunc(all, func(b *block) bool {
		return b.isPatch() && argument(b.syntax, "module") != nil && b.setsLifecycle("prevent_destroy")
	})
	groups := slices.DeleteFunc(all, func(b *block) bool {
		return !b.isStatefulGroup() || b.syntax.Type == "module" && !patched
	})
	if !slices.ContainsFunc(groups, func(b *block) bool { return b.syntax.Type == "module" || b.setsLifecycle("prevent_destroy") }) {
		return nil
	}
	return groups
}

// warnOfInnerProtection names the expanded calls whose prevent_destroy would leave with an item, unless patches have
// taken that in hand.
func (r *renderer) warnOfInnerProtection() {
	protectable := r.protectable()
	for _, b := range r.blocks() {
		if b.holdsProtected && len(b.expands) > 0 && !slices.Contains(protectable, b) {
			r.warn(b.syntax.DefRange(), "Items are not protected",
				"The module has prevent_destroy, but an item that leaves the list takes that with it and is destroyed. "+
					"Set prevent_destroy in a patch of "+b.address()+", which outlasts the item.")
		}
	}
}

// protect writes the two resources and the moves between them. While something is deferred the keys are incomplete
// and neither resource is among the targets, so nothing may be moved.
func (a assembly) protect(p *page, groups []*block, deferring bool) {
	var instances []*instance
	for _, b := range groups {
		instances = append(instances, b.instances...)
	}
	var keys []string
	protected := map[string]bool{} // for each instance
	for _, inst := range instances {
		protected[inst.address] = inst.protected || a.protectedByPatch[inst.address]
		if protected[inst.address] {
			keys = append(keys, value.Quote(inst.address))
		}
	}
	slices.Sort(keys)
	// The engine's error quotes the header's line, so the remedy stands there.
	p.block(`resource "terraform_data" "furrow_protected" { # To drop a protected item, first keep it and apply it with prevent_destroy = false.
for_each = toset(` + value.ListOf(keys) + `)

lifecycle {
prevent_destroy = true
}

depends_on = [local.` + guardName + `]
}

resource "terraform_data" "furrow_released" {
for_each = toset([])
}`)
	if !deferring {
		a.moveKeys(p, instances, protected)
	}
}

// moveKeys releases the keys of unprotected instances. The key of a former address goes to the instance that took
// over from it, or is released if that is not protected.
func (a assembly) moveKeys(p *page, instances []*instance, protected map[string]bool) {
	move := func(from, toResource, to string) {
		p.moved(protectedAddress+"["+value.Quote(from)+"]", toResource+"["+value.Quote(to)+"]", Origin{})
	}
	successors := maps.Clone(a.explicit.destination)
	for _, inst := range instances {
		if !protected[inst.address] {
			move(inst.address, releasedAddress, inst.address)
		}
		for _, former := range inst.history {
			successors[former] = inst.address
		}
	}
	inherited := map[string]bool{}
	for _, old := range slices.Sorted(maps.Keys(successors)) {
		successor := successors[old]
		switch _, present := protected[old]; {
		case present || strings.Count(old, ".") != 1 || strings.Contains(old, "["):
			// It is dealt with above, or was never a key.
		case protected[successor] && !inherited[successor]:
			inherited[successor] = true
			move(old, protectedAddress, successor)
		default:
			move(old, releasedAddress, old)
		}
	}
}
