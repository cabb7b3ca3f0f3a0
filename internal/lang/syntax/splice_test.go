package syntax_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
)

func TestApply(t *testing.T) {
	edits := []syntax.Edit{
		{Start: 3, End: 4, Text: "inside"}, {Start: 2, End: 5, Text: "-"},
		syntax.Insert(2, "<"), syntax.Insert(2, "("), syntax.Insert(5, ")"),
	}
	if got, want := string(syntax.Splice([]byte("abcdefg"), edits)), "ab<(-)fg"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInJSON(t *testing.T) {
	source := []byte(`{"a": "\"\u00e9${x}", "b": ["x", "$${x}\u00e9", "${x"]}`)
	edits := syntax.EditsInJSON(source, func(template hclsyntax.Node) (edits []syntax.Edit) {
		for _, used := range template.(hclsyntax.Expression).Variables() {
			edits = append(edits, syntax.Replace(used.SourceRange(), `"y"`))
		}
		return edits
	})
	if got, want := string(syntax.Splice(source, edits)), `{"a": "\"é${\"y\"}", "b": ["x", "$${x}\u00e9", "${x"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
