package render

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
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

// block adds text that has no template, after an empty line.
func (p *page) block(text string) {
	var unformatted page
	unformatted.line(text, hcl.Range{})
	p.gap = true
	p.include(unformatted.formatted(), nil)
}

// moved writes a moved block, formatted already as there may be very many.
func (p *page) moved(from, to string, origin Origin) {
	origin.FirstLine, origin.LastLine = 1, 4
	origins := []Origin{origin}
	if origin.Range == (hcl.Range{}) {
		origins = nil
	}
	p.gap = true
	p.include([]byte("moved {\n  from = "+from+"\n  to   = "+to+"\n}\n"), origins)
	p.gap = true
}
