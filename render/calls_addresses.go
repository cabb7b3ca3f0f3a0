package render

import (
	"slices"
	"strings"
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
