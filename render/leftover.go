package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
)

// What a block that had for_each or count leaves behind when it gets expand. The engine refuses these too, but its
// advice is to go back.

// checkPlainReferences points at the first reference to each group from a file that is no template. That is an error
// only if the group has a shell, which the file would take for a resource without instances. Otherwise the engine
// reports it, and can tell a reference from a path or a string in JSON that looks like one.
func (r assembly) checkPlainReferences() {
	if len(r.groups) == 0 {
		return
	}
	var references []hcl.Traversal
	for _, written := range slices.Concat(r.module.Blocks, r.module.Overrides) {
		if written.Type != "moved" && written.Type != "removed" { // these name what a group was before
			references = append(references, module.References(written.Body)...)
		}
	}
	first := map[string]hcl.Range{}
	for _, path := range references {
		name, _ := module.Subject(path)
		at := path.SourceRange()
		if other, seen := first[name]; r.groups[name] != nil && (!seen || isBefore(at, other)) {
			first[name] = at
		}
	}
	for _, override := range r.module.Overrides {
		if name := module.BlockAddress(override); r.groups[name] != nil {
			first[name] = override.DefRange
		}
	}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		r.warn(first[name], "Group outside a template", "Only templates can refer to "+name+", which has expand. "+
			"Move this block into one, or refer to a local that a template sets to it.")
		if r.shells[name] {
			r.diags[len(r.diags)-1].Severity = hcl.DiagError
		}
	}
}

func isBefore(a, b hcl.Range) bool {
	return cmp.Or(strings.Compare(a.Filename, b.Filename), a.Start.Byte-b.Start.Byte) < 0
}
