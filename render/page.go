package render

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/tfmodule"
)

// page collects lines, and where they came from. Formatting moves no text to another line.
type page struct {
	text    []byte
	lines   int
	origins []Origin
	// gap is set if an empty line is to come before the next one, unless that closes a block or is the first in one.
	gap, opened bool
}

// line adds text that ends a line. The range is empty for text that has no source.
func (p *page) line(text string, from hcl.Range) {
	p.space()
	first := p.lines + 1
	p.text = append(append(p.text, text...), '\n')
	p.lines += strings.Count(text, "\n") + 1
	if from.Filename != "" {
		p.origins = append(p.origins, Origin{FirstLine: first, LastLine: p.lines, Range: from})
	}
}

func (p *page) space() {
	if p.gap && !p.opened && p.lines > 0 {
		p.text = append(p.text, '\n')
		p.lines++
	}
	p.gap, p.opened = false, false
}

// trail adds a comment to the last line.
func (p *page) trail(comment string) {
	p.text = append(append(append(p.text[:len(p.text)-1], ' '), comment...), '\n')
	p.lines += strings.Count(comment, "\n")
}

func (p *page) open(header string, from hcl.Range) {
	p.line(header+" {", from)
	p.opened = true
}

func (p *page) close() {
	if p.gap = false; p.opened {
		p.text, p.opened = append(p.text[:len(p.text)-1], "}\n"...), false
		return
	}
	p.line("}", hcl.Range{})
}

// include adds formatted text, whose origins count from its own first line.
func (p *page) include(text []byte, origins []Origin) {
	if len(text) == 0 {
		return
	}
	p.space()
	for _, origin := range origins {
		origin.FirstLine, origin.LastLine = origin.FirstLine+p.lines, origin.LastLine+p.lines
		p.origins = append(p.origins, origin)
	}
	p.text = append(p.text, text...)
	p.lines += bytes.Count(text, []byte("\n"))
}

func (p *page) formatted() []byte {
	return hclwrite.Format(p.text)
}

// file puts a template's rendered blocks and its comments together.
func (r *renderer) file(t *template) File {
	var p page
	p.line(tfmodule.RenderedPrefix+" from "+strings.Join(strings.Fields(t.Name), " ")+". Edit that file, not this one.", hcl.Range{})
	p.gap = true
	blocks := t.blocks
	for _, e := range t.outline(t.body, hcl.Range{End: hcl.Pos{Byte: len(t.Source)}}) {
		p.gap = p.gap || e.spaced
		if e.comment != "" {
			p.line(e.comment, hcl.Range{})
		} else if len(blocks) > 0 && blocks[0].syntax == e.block {
			for _, inst := range blocks[0].instances {
				p.include(inst.text, inst.origins)
				p.gap = true
			}
			r.adopt(&p, blocks[0])
			blocks = blocks[1:]
		}
	}
	return File{Name: t.renderedName(), Content: p.text, Origins: p.origins}
}
