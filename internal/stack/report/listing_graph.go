package report

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/stack/discover"
)

// Dot is the graph in Graphviz's language. Excluded units are red.
func (l Listing) Dot() []byte {
	entries := slices.SortedFunc(slices.Values(l.entries), func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	for i := range entries {
		entries[i].Dependencies = slices.Sorted(slices.Values(entries[i].Dependencies))
	}
	return dot(entries)
}

func dot(entries []entry) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	out := bytes.NewBufferString("digraph {\n")
	for _, e := range entries {
		color := ""
		if e.excluded {
			color = "[color=red]"
		}
		fmt.Fprintf(out, "\t\"%s\" %s;\n", quote(e.Path), color)
		for _, dependency := range e.Dependencies {
			fmt.Fprintf(out, "\t\"%s\" -> \"%s\";\n", quote(e.Path), quote(dependency))
		}
	}
	return append(out.Bytes(), "}\n"...)
}

// LegacyDot is the graph as Terragrunt 0.67 prints it: external units are nodes too, with absolute paths, and a
// dependency that is not selected is red.
func LegacyDot(selection *discover.Selection) []byte {
	label := func(c *discover.Component) string {
		if c.External {
			return c.Dir
		}
		return c.Name
	}
	var entries []entry
	for _, c := range slices.SortedFunc(slices.Values(selection.Components), byDir) {
		e := entry{Path: label(c), excluded: !c.Selected && !c.External}
		for _, dependency := range c.Dependencies {
			if !e.excluded {
				e.Dependencies = append(e.Dependencies, label(dependency))
			}
		}
		entries = append(entries, e)
	}
	return dot(entries)
}

// Groups is the JSON of Terragrunt 0.67's output-module-groups: the directories that can run together, in order.
func Groups(selection *discover.Selection, destroy bool) []byte {
	order := selection.Graph
	if destroy {
		order = order.Reverse()
	}
	// In 0.67 an external dependency takes a turn even when it is left out.
	takesTurn := func(c *discover.Component) bool {
		return c.Selected || c.External && slices.ContainsFunc(selection.Graph.Dependents(c), isSelected)
	}
	groups := map[string][]string{}
	for _, group := range order.Groups(takesTurn) {
		key := fmt.Sprintf("Group %d", len(groups)+1)
		for _, c := range slices.SortedFunc(slices.Values(group), byDir) {
			if c.Selected {
				groups[key] = append(groups[key], c.Dir)
			}
		}
	}
	return indented(groups)
}

func byDir(a, b *discover.Component) int { return cmp.Compare(a.Dir, b.Dir) }
