package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
)

const gutter = 2

// ListingStyle is how the formats for people are drawn.
type ListingStyle struct {
	Width int // of the screen, in characters
	Color bool
}

func (s ListingStyle) paint(kind discover.Kind, text string) string {
	color := map[discover.Kind]string{discover.Unit: "94", discover.Stack: "92"}[kind]
	if !s.Color || color == "" {
		return text
	}
	return "\x1b[1;" + color + "m" + text + "\x1b[0m"
}

// Paths is one path per line.
func (l Listing) Paths() []byte {
	var out bytes.Buffer
	for _, e := range l.shown() {
		out.WriteString(e.Path + "\n")
	}
	return out.Bytes()
}

// Reasons has a line for each path and each filter that selected it.
func (l Listing) Reasons() []byte {
	var out bytes.Buffer
	entries := l.shown()
	width := widest(entries) + gutter
	for _, e := range entries {
		for _, reason := range e.Why {
			out.WriteString(e.Path + padding(e.Path, width) + printable(reason.String()) + "\n")
		}
		if len(e.Why) == 0 {
			out.WriteString(e.Path + padding(e.Path, width) + "nothing leaves it out\n")
		}
	}
	return out.Bytes()
}

// JSON is an array of entries.
func (l Listing) JSON() []byte { return indented(l.shown()) }

func indented[T []entry | map[string][]string](value T) []byte {
	text, _ := json.MarshalIndent(value, "", "  ") // these types always encode
	return append(text, '\n')
}

// Columns is the paths, side by side.
func (l Listing) Columns(style ListingStyle) []byte {
	var out bytes.Buffer
	entries := l.shown()
	width := widest(entries) + gutter
	for i, e := range entries {
		if i > 0 && i%max(1, style.Width/width) == 0 {
			out.WriteByte('\n')
		}
		out.WriteString(style.paint(e.Type, e.Path) + padding(e.Path, width))
	}
	return append(out.Bytes(), '\n')
}

// Long is a table of types and paths, and of dependencies if the options ask for them.
func (l Listing) Long(style ListingStyle) []byte {
	var out bytes.Buffer
	entries := l.shown()
	header := entry{Type: "Type", Path: "Path"}
	if l.options.Dependencies {
		header.Dependencies = []string{"Dependencies"}
	}
	rows := append([]entry{header}, entries...)
	width := widest(rows) + gutter
	for _, e := range rows {
		fmt.Fprintf(&out, "%-5s %s", e.Type, style.paint(e.Type, e.Path))
		if len(e.Dependencies) > 0 {
			out.WriteString(padding(e.Path, width) + strings.Join(slices.Sorted(slices.Values(e.Dependencies)), ", "))
		}
		out.WriteByte('\n')
	}
	return out.Bytes()
}

func widest(entries []entry) int {
	width := 0
	for _, e := range entries {
		width = max(width, utf8.RuneCountInString(e.Path))
	}
	return width
}

func padding(text string, width int) string {
	return strings.Repeat(" ", width-utf8.RuneCountInString(text))
}

type branch struct {
	label    string
	kind     discover.Kind // empty for a plain directory
	children []*branch
	drawn    bool
}

// Tree draws directories or, in an ordered listing, each unit below those that it depends on.
func (l Listing) Tree(style ListingStyle) []byte {
	root := directoryTree(l.shown())
	if l.options.DAG || l.options.As != "" {
		root = dependencyTree(l.shown())
	}
	out := bytes.NewBufferString(".\n")
	root.draw(out, "", style)
	return out.Bytes()
}

func directoryTree(entries []entry) *branch {
	root := &branch{}
	branches := map[string]*branch{".": root}
	for _, e := range entries {
		parent, path := root, ""
		for label := range strings.SplitSeq(e.Path, "/") {
			path = strings.TrimPrefix(path+"/"+label, "/")
			if branches[path] == nil {
				branches[path] = &branch{label: label}
				parent.children = append(parent.children, branches[path])
			}
			parent = branches[path]
		}
		parent.kind = e.Type
	}
	return root
}

func dependencyTree(entries []entry) *branch {
	root := &branch{}
	branches := map[string]*branch{}
	for _, e := range entries {
		branches[e.Path] = &branch{label: e.Path, kind: e.Type}
	}
	for _, e := range entries {
		placed := false
		for _, dependency := range e.under {
			if parent := branches[dependency]; parent != nil {
				parent.children, placed = append(parent.children, branches[e.Path]), true
			}
		}
		if !placed {
			root.children = append(root.children, branches[e.Path])
		}
	}
	sizes := map[*branch]int{}
	for _, top := range root.children {
		sizes[top] = len(graph.Reach([]*branch{top}, 0, func(b *branch) []*branch { return b.children }))
	}
	slices.SortStableFunc(root.children, func(a, b *branch) int { return cmp.Compare(sizes[a], sizes[b]) })
	return root
}

// draw shows the dependents of a unit only once, because a graph of diamonds has exponentially many paths.
func (b *branch) draw(out *bytes.Buffer, indent string, style ListingStyle) {
	b.drawn = true
	for i, child := range b.children {
		fork, trunk := "├── ", "│   "
		if i == len(b.children)-1 {
			fork, trunk = "╰── ", "    "
		}
		out.WriteString(indent + fork + style.paint(child.kind, child.label))
		if child.drawn && len(child.children) > 0 {
			out.WriteString(" (see above)\n")
			continue
		}
		out.WriteByte('\n')
		child.draw(out, indent+trunk, style)
	}
}

// Dot is the graph in Graphviz's language. Excluded units are red.
func (l Listing) Dot() []byte {
	entries := slices.SortedFunc(slices.Values(l.entries), func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	for i := range entries {
		entries[i].Dependencies = slices.Sorted(slices.Values(entries[i].after))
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
