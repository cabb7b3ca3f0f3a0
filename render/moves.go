package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
)

// explicitMoves is what the author's own moved and removed blocks say. The engine refuses a second move from or to
// one address, so furrow adds none there.
type explicitMoves struct {
	// destination has an entry for each from. It is empty for a removed block.
	destination map[string]string
	targets     map[string]bool

	moved    []*hcl.Block
	named    map[string]bool       // the resources and module calls that some from names, or some removal lies in
	whole    map[string]*hcl.Block // the blocks whose from is a whole resource or module call, by that
	removals map[string][]removal  // by the resource or module call in which from begins
}

// removal is the text of a removed block, around the resource or module call that it names.
type removal struct {
	before, within, after string
	keeps                 bool // the objects are forgotten, and not destroyed
}

// of writes the block for an address. If that is an item without instances of its own, keys are its keys, which the
// provisioners get as each.key.
func (r removal) of(address string, keys []string) string {
	text := r.before + address + r.after
	var uses []hcl.Range
	for _, block := range parseBlocks([]byte(text)) {
		for _, path := range module.References(block.Body) {
			if subject, _ := module.Subject(path); subject == "each.key" && len(keys) > 0 {
				uses = append(uses, path[:2].SourceRange())
			}
		}
	}
	slices.SortFunc(uses, func(a, b hcl.Range) int { return b.Start.Byte - a.Start.Byte })
	for _, at := range slices.Compact(uses) {
		text = text[:at.Start.Byte] + value.Quote(strings.Join(keys, "/")) + text[at.End.Byte:]
	}
	return text
}

func (r *renderer) explicitMoves() explicitMoves {
	moves := explicitMoves{
		destination: map[string]string{}, targets: map[string]bool{},
		named: map[string]bool{}, whole: map[string]*hcl.Block{}, removals: map[string][]removal{},
	}
	for _, block := range r.module.Blocks {
		if isMove(block.Type) {
			moves.add(block, r.module.File(block.DefRange.Filename).Source)
		}
	}
	for _, b := range r.blocks() {
		if !isMove(b.syntax.Type) {
			continue
		}
		for _, inst := range b.instances {
			for _, block := range parseBlocks(inst.text) {
				moves.add(block, inst.text)
				block.DefRange = b.syntax.DefRange()
			}
		}
	}
	return moves
}

func isMove(blockType string) bool { return blockType == "moved" || blockType == "removed" }

func (m *explicitMoves) add(block *hcl.Block, source []byte) {
	from := module.Endpoint(block, "from")
	if from == nil {
		return
	}
	to := module.FormatAddress(module.Endpoint(block, "to"))
	m.destination[module.FormatAddress(from)], m.targets[to] = to, true
	subject, key, within := splitAddress(from)
	if block.Type == "moved" {
		m.moved = append(m.moved, block)
	}
	if len(within) == 0 || block.Type == "removed" {
		m.named[subject] = true
	}
	if key == "" && len(within) == 0 {
		m.whole[subject] = block
	}
	if block.Type != "removed" || key != "" {
		return
	}
	text := removal{"removed {\nfrom = ", module.FormatAddress(within), fmt.Sprintf("\n\nlifecycle {\ndestroy = %t\n}\n}", !keepsObjects(block)), keepsObjects(block)}
	if body, native := block.Body.(interface{ Range() hcl.Range }); native { // it may have provisioners too
		at := module.Attribute(block.Body, "from").Expr.Range()
		text.before, text.after = string(source[block.DefRange.Start.Byte:at.Start.Byte]), string(source[at.End.Byte:body.Range().End.Byte])
		text.after = cmp.Or(text.after, " }") // the body of a block on one line ends with its argument
		text.before, text.after = strings.ReplaceAll(text.before, "\r\n", "\n"), strings.ReplaceAll(text.after, "\r\n", "\n")
	}
	m.removals[subject] = append(m.removals[subject], text)
}

// follow gives the block and the key at which the moves leave an instance. The block is empty if it is removed.
func (m explicitMoves) follow(block, key string) (toBlock, toKey string) {
	for range len(m.destination) { // the engine reports a cycle
		to, exact := m.destination[block+key]
		if !exact && m.whole[block] == nil {
			break
		} else if !exact {
			to = m.destination[block]
		}
		path, err := module.ParseAddress(to)
		if err != nil {
			return "", ""
		}
		next, nextKey, within := splitAddress(path)
		if block = next; exact || nextKey != "" {
			key = nextKey
		}
		if len(within) > 0 { // it goes into a called module
			return block, key + module.FormatAddress(within)
		}
	}
	return block, key
}

// followModule gives the address at which the moves leave an instance of a module, at any depth. It is empty if the
// module is removed.
func (m explicitMoves) followModule(address string) string {
	made := map[string]bool{} // after a move from module.m to module.m["a"], the address still begins with its from
	for end := len(address); end > 0; end-- {
		from, rest := address[:end], address[end:]
		to, found := m.destination[from]
		switch {
		case !found || made[from] || !plan.Covers(from, address):
		case to == "":
			return ""
		case !strings.HasSuffix(to, "]") || !strings.HasPrefix(rest, "["):
			made[from], address = true, to+rest
			end = len(address) + 1
		}
	}
	return address
}

// lastAddress follows the moves of a whole block.
func (m explicitMoves) lastAddress(block string) string {
	for seen := []string{block}; m.destination[block] != "" && !slices.Contains(seen, m.destination[block]); seen = append(seen, block) {
		block = m.destination[block]
	}
	return block
}
