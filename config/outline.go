package config

import (
	"bytes"
	"errors"
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
)

// errOutline ends a pass that finds that it needs what the outline of its unit leaves out.
var errOutline = errors.New("the outline of the file is not enough")

// parseOutline parses only as much of a unit's file as a listing needs, which halves the memory that find allocates:
// see BenchmarkEdges. It leaves out inputs and mocks. Files that have the same text before their first dependency also
// share the parse of that text, so a range there may name another file. For that reason a pass that fails on an outline
// is run again on the whole file.
func (l *Loader) parseOutline(path string) (*file, error) {
	source, diags := syntax.Read(path)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	reads := bytes.Count(source, []byte(readFunction))
	source = syntax.Without(source, func(block, name string) bool {
		return (block == "" && name == "inputs") || (block == "dependency" && strings.HasPrefix(name, "mock_"))
	})
	if reads > 0 && bytes.Count(source, []byte(readFunction)) < reads {
		return parseFile(path, unitSchema()) // a file that is read may have dependencies
	}
	opening, _, _ := bytes.Cut(source, []byte("\ndependenc"))
	head, headErr := l.openings.Do(string(opening), func() (*hclsyntax.Body, error) { return parseBody(path, opening) })
	// Empty lines in place of the opening keep the line numbers of the rest.
	padding := bytes.Repeat([]byte("\n"), bytes.Count(opening, []byte("\n")))
	body, err := parseBody(path, append(padding, source[len(opening):]...))
	if headErr != nil || err != nil || len(body.Attributes) > 0 && len(head.Attributes) > 0 {
		return parseFile(path, unitSchema()) // the cut was inside something, or an attribute may be set twice
	}
	maps.Copy(body.Attributes, head.Attributes)
	blocks := make(hclsyntax.Blocks, 0, len(head.Blocks)+len(body.Blocks))
	for _, shared := range head.Blocks {
		blocks = append(blocks, new(*shared)) // decodeBody labels a bare include
	}
	body.Blocks = append(blocks, body.Blocks...)
	return newFile(path, &hcl.File{Body: body, Bytes: source}, unitSchema()), nil
}

func parseBody(path string, source []byte) (*hclsyntax.Body, error) {
	parsed, diags := syntax.Parse(path, source)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	body := parsed.Body.(*hclsyntax.Body)
	syntax.MeterLoops(body, source)
	return body, nil
}
