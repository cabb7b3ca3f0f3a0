package render

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// expansion is an expand block.
type expansion struct {
	name                    string
	forEach, key, movedFrom hclsyntax.Expression // the last two may be nil
	at                      hcl.Range

	// members is kept if forEach names no iterator, and so is the same for all outer items.
	members  []member
	resolved bool // forEach is of that kind, and has been tried

	sources     []*collectionSource // the values that forEach had
	guardsItems bool                // the guard checks the items, and not the variables that they came from
}

// itemsOf resolves for_each. It reports false after an error, or if the block has to wait.
func (s scope) itemsOf(x *expansion) ([]member, bool) {
	source := s.collection(x.forEach, "for_each", x.hasKeys, x.key == nil)
	if source == nil {
		return nil, false
	}
	x.sources = append(x.sources, source)
	return source.members, true
}

// expand finds a block's instances. If it has to wait for any key, it has none, and no root.
func (r *renderer) expand(b *block) {
	if b.state != declared {
		return
	}
	b.state = expanding
	defer func() { b.state = expanded }()

	s := r.scope(b, nil)
	if b.syntax.Type == "provider" {
		s.beforePlan = "the list of a provider's configurations"
	}
	before := len(r.diags)
	root := &node{}
	if s.resolveIndependent() {
		s.grow(root, 0)
	}
	if len(r.diags) == before && len(b.waits) == 0 {
		b.root, b.instances = root, root.leaves(nil)
	}
	r.waitIfEmpty(b)
}

// resolveIndependent resolves the lists that do not depend on another, so that one probe reads them all, and so that
// their product is refused before anything is made of it. It reports false after an error.
func (s scope) resolveIndependent() bool {
	before, product, nested := len(s.diags), 1, false
	outer := s
	for _, x := range s.block.expands {
		known := false
		if len(outer.analyze(x.forEach).names) > 0 {
			nested = true
		} else {
			s.guardItems(x)
			x.members, known = s.itemsOf(x)
			x.resolved = true
		}
		if known && !nested {
			if product *= len(x.members); s.items+product > maxItems {
				s.tooMany(x)
			}
		}
		if len(s.diags) > before {
			return false
		}
		outer = outer.shadow(x.name)
	}
	return true
}

func (s scope) tooMany(x *expansion) {
	s.renderer.errorf(x.at, "Too many items", "With expand %q the templates pass the limit of %d items. Split the unit.", x.name, maxItems)
}

// grow adds the items of one expand block to a node, and to each of them those of the later ones.
// It reports false after an error.
func (s scope) grow(parent *node, level int) bool {
	b := s.block
	if level == len(b.expands) {
		parent.instance = b.newInstance(s.names)
		return true
	}
	x, before := b.expands[level], len(s.diags)
	members := x.members
	if !x.resolved {
		members, _ = s.itemsOf(x)
	}
	// An outer item that leads to no block counts too, or empty inner lists would hide any amount of work.
	if s.items += max(len(members)-min(level, 1), 0); s.items > maxItems {
		s.tooMany(x)
		return false
	}
	parent.children = make(map[string]*node, len(members))
	for index, m := range members {
		inner, key, ok := s.bind(x, index, m)
		if len(s.diags) > before {
			return false
		}
		if !ok {
			continue // to learn all that the block waits for
		}
		if first := parent.children[key]; first != nil {
			s.errorf(x.forEach.Range(), "Duplicate key", "The items at index %d and %d of expand %q both have the key %q. "+
				"Remove one, or set key to something that tells them apart.", first.index, index, x.name, key)
			return false
		}
		child := &node{index: index}
		parent.children[key], parent.keys = child, append(parent.keys, key)
		if !inner.grow(child, level+1) {
			return false
		}
	}
	slices.Sort(parent.keys)
	return len(s.diags) == before
}
