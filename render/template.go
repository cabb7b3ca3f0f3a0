package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
)

// template is a template file.
type template struct {
	*module.File
	body     *hclsyntax.Body
	blocks   []*block
	comments []comment
	outlines map[*hclsyntax.Body][]entry
}

func newTemplate(file *module.File) *template {
	return &template{File: file, body: file.Body.(*hclsyntax.Body), comments: commentsOf(file), outlines: map[*hclsyntax.Body][]entry{}}
}

func (t *template) renderedName() string {
	return strings.TrimSuffix(t.Name, module.TemplateSuffix) + module.RenderedSuffix
}

type comment struct {
	text string // without the end of the line
	at   hcl.Range
}

func commentsOf(file *module.File) (comments []comment) {
	tokens, _ := hclsyntax.LexConfig(file.Source, file.Name, hcl.InitialPos) // it was parsed without errors
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment {
			c := comment{text: strings.TrimRight(string(token.Bytes), " \t\n"), at: token.Range}
			c.at.End.Line = c.at.Start.Line + strings.Count(c.text, "\n")
			comments = append(comments, c)
		}
	}
	return comments
}

// entry is an argument, a block or a comment of a body.
type entry struct {
	attr    *hclsyntax.Attribute
	block   *hclsyntax.Block
	comment string
	at      hcl.Range

	inner    []string // the comments within an argument or a block
	trailing bool     // it is a comment that starts on the line where the entry before ends
	spaced   bool     // an empty line comes before it
}

// outline lists what lies in a body, in order. Comments count from the start of within, so a header's are included.
func (t *template) outline(body *hclsyntax.Body, within hcl.Range) []entry {
	if entries, done := t.outlines[body]; done {
		return entries
	}
	var entries []entry
	for _, attr := range body.Attributes {
		entries = append(entries, entry{attr: attr, at: attr.SrcRange})
	}
	for _, block := range body.Blocks {
		entries = append(entries, entry{block: block, at: block.Range()})
	}
	first, _ := slices.BinarySearchFunc(t.comments, within.Start.Byte, func(c comment, start int) int { return c.at.Start.Byte - start })
	for _, c := range t.comments[first:] {
		if c.at.Start.Byte >= within.End.Byte {
			break
		}
		entries = append(entries, entry{comment: c.text, at: c.at})
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.at.Start.Byte - b.at.Start.Byte })
	t.outlines[body] = nest(entries)
	return t.outlines[body]
}

// nest moves comments into the entries that they lie in, and notes how the rest are laid out.
func nest(sorted []entry) (entries []entry) {
	for _, e := range sorted {
		if len(entries) > 0 {
			last := &entries[len(entries)-1]
			if e.at.Start.Byte < last.at.End.Byte {
				last.inner = append(last.inner, e.comment)
				continue
			}
			e.trailing = e.comment != "" && e.at.Start.Line == last.at.End.Line
			e.spaced = e.at.Start.Line > last.at.End.Line+1
		}
		entries = append(entries, e)
	}
	return entries
}
