package discover

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"furrow/config"
)

// maxDepth is how deep stacks may be nested.
const maxDepth = 20

// An ancestor is a stack on the way to the one being generated.
type ancestor struct {
	name      string
	dir, from string // where it is, and where it was copied from
	added     string // the text of its values and autoinclude
}

// checkNesting refuses to copy a stack into itself, or a source below an equal copy of it. With other values a source
// may take another way, so only the depth tells.
func checkNesting(above []ancestor, self ancestor) error {
	first := slices.IndexFunc(above, func(a ancestor) bool { return a.dir == self.from || a.from == self.from && a.added == self.added })
	if first < 0 && len(above) <= maxDepth {
		return nil
	}
	var names []string
	for _, a := range append(slices.Clip(above[max(first, 0):]), self) {
		names = append(names, a.name)
	}
	fault := "a stack includes itself"
	if first < 0 {
		fault = fmt.Sprintf("stacks are nested more than %d deep", maxDepth)
	}
	return fmt.Errorf("%s: %s; change the source of one of these blocks, and then run stack clean", fault, strings.Join(names, " -> "))
}

// outermost separates the directories that lie in none of the others from the rest.
func outermost(dirs []string) (outer, inner []string) {
	listed := map[string]bool{}
	for _, dir := range dirs {
		listed[dir] = true
	}
	for _, dir := range dirs {
		if anyAbove(dir, func(parent, _ string) bool { return listed[parent] }) {
			inner = append(inner, dir)
		} else {
			outer = append(outer, dir)
		}
	}
	return outer, inner
}

// anyAbove tests each directory above dir, with the name of its child on the way down to dir.
func anyAbove(dir string, test func(parent, child string) bool) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if test(parent, filepath.Base(dir)) {
			return true
		}
	}
	return false
}

// claims are the directories of the stacks that have been visited. The zero value is ready, and safe for concurrent use.
type claims struct {
	mu   sync.Mutex
	dirs map[string]bool
}

// claim reports whether this is the first visit of dir.
func (c *claims) claim(dir string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dirs == nil {
		c.dirs = map[string]bool{}
	}
	first := !c.dirs[dir]
	c.dirs[dir] = true
	return first
}

// cover reports whether the stack in dir has been visited, or was left behind by one that has.
func (c *claims) cover(dir string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dirs[dir] || anyAbove(dir, func(parent, child string) bool { return child == config.StackDir && c.dirs[parent] })
}
