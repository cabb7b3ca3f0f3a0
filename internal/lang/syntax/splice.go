package syntax

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Edit replaces the bytes from Start up to End.
type Edit struct {
	Start, End int
	Text       string
}

// Replace is the edit that puts text in the place of a range.
func Replace(at hcl.Range, text string) Edit {
	return Edit{at.Start.Byte, at.End.Byte, text}
}

// Insert is the edit that puts text before the byte at an offset.
func Insert(offset int, text string) Edit {
	return Edit{offset, offset, text}
}

// Splice sorts edits and returns a copy of source with them made. Insertions at one place keep their order, and an
// edit that starts inside an earlier one is dropped.
func Splice(source []byte, edits []Edit) []byte {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var out []byte
	done := 0
	for _, e := range edits {
		if e.Start >= done {
			out = append(append(out, source[done:e.Start]...), e.Text...)
			done = e.End
		}
	}
	return append(out, source[done:]...)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// EditsInJSON returns the edits to a file in Terraform's JSON syntax that rewrite the templates in its strings. The edits
// that rewrite returns count from the start of the template.
func EditsInJSON(source []byte, rewrite func(template hclsyntax.Node) []Edit) (edits []Edit) {
	for _, at := range jsonString.FindAllIndex(source, -1) {
		var text string
		if json.Unmarshal(source[at[0]:at[1]], &text) != nil || !strings.Contains(text, "{") {
			continue
		}
		template, diags := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() {
			continue
		}
		if inner := rewrite(template); len(inner) > 0 {
			encoded, _ := json.Marshal(string(Splice([]byte(text), inner))) // a string always can be
			edits = append(edits, Edit{at[0], at[1], string(encoded)})
		}
	}
	return edits
}
