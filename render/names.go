package render

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
)

// instanceName is the rule for names. They are addresses in users' states, so it can never change.
func instanceName(base string, keys []string) string {
	if len(keys) == 0 {
		return base
	}
	return base + "_" + value.NameText(strings.Join(keys, "_"))
}

// claim is a block or an item that has an address.
type claim struct {
	at    hcl.Range
	names *binding
}

func (c claim) String() string {
	if item := c.names.item(); item != "" {
		return fmt.Sprintf("the item %s at %s", item, place(c.at))
	}
	return "the block at " + place(c.at)
}

// checkNames refuses two blocks with one address. A group keeps its own, so that a reference to it means one thing.
func (r *renderer) checkNames() {
	claims := map[string]claim{}
	for address, at := range r.plain {
		claims[address] = claim{at: at}
	}
	add := func(address string, c claim) bool {
		first, taken := claims[address]
		if taken && address != "" {
			r.errorf(c.at, "Two blocks have one name", "Both %s and %s are named %s. Change a key, or rename a block.", first, c, address)
			return false
		}
		claims[address] = c
		return true
	}
	for _, b := range r.blocks() {
		if len(b.expands) > 0 && b.syntax.Type != "output" && !add(b.address(), claim{at: b.syntax.DefRange()}) {
			continue
		}
		for _, inst := range b.instances {
			if !add(inst.address, claim{at: b.syntax.DefRange(), names: inst.names}) {
				break
			}
		}
	}
}
