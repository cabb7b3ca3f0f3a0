package splice_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/render/splice"
)

func TestApply(t *testing.T) {
	edits := []splice.Edit{
		{Start: 3, End: 4, Text: "inside"}, {Start: 2, End: 5, Text: "-"},
		splice.Insert(2, "<"), splice.Insert(2, "("), splice.Insert(5, ")"),
	}
	if got, want := string(splice.Apply([]byte("abcdefg"), edits)), "ab<(-)fg"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInJSON(t *testing.T) {
	source := []byte(`{"a": "\"\u00e9${x}", "b": ["x", "$${x}\u00e9", "${x"]}`)
	edits := splice.InJSON(source, func(template hclsyntax.Node) (edits []splice.Edit) {
		for _, used := range template.(hclsyntax.Expression).Variables() {
			edits = append(edits, splice.Replace(used.SourceRange(), `"y"`))
		}
		return edits
	})
	if got, want := string(splice.Apply(source, edits)), `{"a": "\"é${\"y\"}", "b": ["x", "$${x}\u00e9", "${x"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
