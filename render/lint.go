package render

import (
	"slices"
	"strings"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// This file keeps linters, which read the rendered files and not the templates, from finding faults that the author has not made.

// notLinted ends the first line of a file that has no template.
const notLinted = " tflint-ignore-file: all"

// writeUses refers to the variables, locals and data sources of the blocks that rendered nothing. Otherwise a linter
// would call them unused whenever a list is empty.
func (r *renderer) writeUses(p *page) {
	var used []string
	for _, b := range r.blocks() {
		if len(b.instances) > 0 || b.sample != nil {
			continue
		}
		for _, subject := range module.Subjects(module.References(b.syntax.Body)) {
			root, name, _ := strings.Cut(subject, ".")
			_, isPlain := r.plain[subject]
			if root == "var" && r.module.Variables[name] != nil || root == "local" && r.module.Locals[name] != nil || root == "data" && isPlain {
				used = append(used, subject)
			}
		}
	}
	if slices.Sort(used); len(used) > 0 {
		p.block("locals {\nfurrow_uses = length(" + value.ListOf(slices.Compact(used)) + ")\n}")
	}
}
