package report

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
)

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
		for _, dependency := range e.after {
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
