package preview

import (
	"slices"
	"strings"

	"furrow/internal/tf/plan"
)

// Module is what a root module declares, by address, before anything is rendered. Its JSON is part of a saved set.
type Module struct {
	Blocks []string `json:"blocks"`           // resources and module calls, also those inside Calls
	Groups []string `json:"groups,omitempty"` // those that expand makes many of
	Calls  []string `json:"calls,omitempty"`  // the module calls whose files could be read
	// Unseen names the writers whose files could not be told yet, such as generate.provider and preprocess.zones.
	Unseen []string `json:"unseen,omitempty"`

	writers map[string][]string // for each of Blocks and Groups, those that write a file with the name of its own
}

// Additions lists what the module has gained since it was as before, as far as that can be told.
func (m *Module) Additions(before *Module) (added []string) {
	if before == nil {
		return nil
	}
	had := map[string]bool{}
	for _, address := range slices.Concat(before.Blocks, before.Groups) {
		had[address] = true
	}
	for _, address := range slices.Concat(m.Blocks, m.Groups) {
		steps := strings.Split(address, ".")
		call := strings.Join(steps[:max(len(steps)-2, 0)], ".")
		wasVisible := (call == "" || slices.Contains(before.Calls, call)) &&
			!slices.ContainsFunc(m.writers[address], func(writer string) bool { return slices.Contains(before.Unseen, writer) })
		if !had[address] && wasVisible {
			added = append(added, address)
		}
	}
	return added
}

// Origin returns the block or group of the root module from which an instance comes.
func (m *Module) Origin(address string) string {
	block, origin := plan.RootBlock(address), ""
	for _, group := range m.Groups {
		if strings.HasPrefix(block, group+"_") && len(group) > len(origin) {
			origin = group
		}
	}
	if origin == "" || slices.Contains(m.Blocks, block) {
		return block
	}
	return origin
}
