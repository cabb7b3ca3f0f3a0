package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
)

// This file extends Addresses to the groups inside called modules, such as module.m.a.q["mail"].

// calledAddresses are those of a called module.
type calledAddresses struct {
	Addresses
	instances []string // the addresses of the call's instances, as far as they are known
}

func (a *Addresses) addCall(c *call) {
	called := calledAddresses{Addresses: c.shared.Addresses}
	for _, inst := range c.instances {
		called.instances = append(called.instances, inst.address)
	}
	if stored := a.stored.blocks[c.block.address()]; stored != nil {
		for key := range stored.keys {
			called.instances = append(called.instances, c.block.address()+key)
		}
	}
	called.instances = slices.Compact(slices.Sorted(slices.Values(called.instances)))
	a.calls[c.block.address()] = called
	for _, instance := range called.instances {
		a.moving = append(a.moving, within(instance, called.moving)...)
		if len(c.shared.Stage) > 0 {
			a.records = append(a.records, within(instance, called.records)...)
		}
	}
}

// inCall finds the called module in which an address lies. It returns the call's instance and the rest of the address.
func (a Addresses) inCall(address string) (called Addresses, instance, rest string, ok bool) {
	instance, rest, ok = cutCall(address)
	call, _, _ := strings.Cut(instance, "[")
	found, known := a.calls[call]
	return found.Addresses, instance, rest, ok && known
}

// isDeferred reports whether an address lies in a group whose keys are not known yet.
func (a Addresses) isDeferred(address string) bool {
	if g, isGroup := a.parse(address); isGroup && g.deferred {
		return true
	}
	called, _, rest, ok := a.inCall(a.renderedHere(address)[0])
	return ok && called.isDeferred(rest)
}

// soleKeys is that of stored, for an item of any module.
func (a Addresses) soleKeys(address string) []string {
	if called, _, rest, ok := a.inCall(address); ok {
		return called.soleKeys(rest)
	}
	return a.stored.soleKeys(address)
}

// throughCalls has the called modules translate the parts of addresses that lie in them.
func (a Addresses) throughCalls(addresses []string, translate func(called Addresses, rest string) []string) (translated []string) {
	for _, address := range addresses {
		if called, instance, rest, ok := a.inCall(address); ok {
			translated = append(translated, within(instance, translate(called, rest))...)
		} else {
			translated = append(translated, address)
		}
	}
	return translated
}

// importIntoCalls gives each import block whose target is an item of a called module the item's rendered address. That
// is known only once the module is rendered.
func (r *renderer) importIntoCalls() {
	if len(r.calls) == 0 {
		return
	}
	current := r.currentAddresses()
	renderedTarget := func(block *hcl.Block) string {
		to := module.FormatAddress(module.Endpoint(block, "to"))
		if found := current.throughCalls([]string{to}, Addresses.Rendered); block.Type == "import" && len(found) == 1 && found[0] != to {
			return found[0]
		}
		return ""
	}
	for _, block := range r.module.Blocks {
		if to := renderedTarget(block); to != "" {
			r.errorf(block.DefRange, "Group outside a template", "This imports into a group, which only templates know. "+
				"Put the block into a *%s file, or write to = %s.", module.TemplateSuffix, to)
		}
	}
	for _, b := range slices.DeleteFunc(r.blocks(), func(b *block) bool { return b.syntax.Type != "import" }) {
		for _, inst := range b.instances {
			for _, block := range parseBlocks(inst.text) {
				if current.isDeferred(module.FormatAddress(module.Endpoint(block, "to"))) { // the engine would refuse even a probe
					inst.text, inst.origins = nil, nil
				} else if to := renderedTarget(block); to != "" {
					at := module.Attribute(block.Body, "to").Expr.Range()
					inst.text = slices.Concat(inst.text[:at.Start.Byte], []byte(to), inst.text[at.End.Byte:])
				}
			}
		}
	}
}
