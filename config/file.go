package config

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
)

// A file is a parsed file. Every unit that includes or reads it shares it.
type file struct {
	path, dir string
	source    []byte
	root      *declaration
	locals    map[string]*expression

	readsFound sync.Once
	reads      []readCall
}

// mentions reports whether a word occurs in the file, which is a quick way to rule out that the file uses it.
func (f *file) mentions(word string) bool { return bytes.Contains(f.source, []byte(word)) }

// A declaration is a block as written, checked against its schema but not evaluated.
// Its mistakes are kept until something needs the block, so that discovery can pass over them.
type declaration struct {
	schema   *blockSchema
	label    string
	at       hcl.Range
	attrs    []*expression
	blocks   []*declaration
	body     hcl.Body // only under a verbatim schema
	source   []byte   // the text of its file
	mistakes hcl.Diagnostics

	iteration *iteration // of an instance: see [pass.instances]
}

func parseFile(path string, schema *blockSchema) (*file, error) {
	parsed, diags := syntax.ParseFile(path)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	if body, native := parsed.Body.(*hclsyntax.Body); native {
		syntax.MeterLoops(body, parsed.Bytes)
	}
	return newFile(path, parsed, schema), nil
}

func newFile(path string, parsed *hcl.File, schema *blockSchema) *file {
	f := &file{path: path, dir: filepath.Dir(path), source: parsed.Bytes}
	f.root = f.declare(schema, parsed.Body, "", hcl.Range{Filename: path, Start: hcl.InitialPos, End: hcl.InitialPos})
	for _, locals := range f.root.all("locals") {
		f.root.mistakes = append(f.root.mistakes, locals.mistakes...)
		if f.locals == nil {
			f.locals = make(map[string]*expression, len(locals.attrs))
		}
		for _, local := range locals.attrs {
			local.isLocal = true
			f.locals[local.name] = local
		}
	}
	for _, include := range f.root.all("include") {
		for _, attr := range include.attrs {
			attr.inInclude = true
		}
	}
	for _, feature := range f.root.all("feature") {
		e := feature.attr("default")
		if e != nil && slices.ContainsFunc(e.syntax.Variables(), func(r hcl.Traversal) bool { return r.RootName() != "values" }) {
			e.again = &expression{name: e.name, syntax: e.syntax, schema: e.schema, sees: seesBeforeOutputs, json: e.json}
		}
	}
	return f
}

func (f *file) declare(schema *blockSchema, body hcl.Body, label string, at hcl.Range) *declaration {
	d := &declaration{schema: schema, label: label, at: at, source: f.source}
	switch {
	case schema.verbatim:
		d.body = body
		return d
	case schema.freeForm:
		var attrs hcl.Attributes
		attrs, d.mistakes = body.JustAttributes()
		for _, attr := range attrs {
			d.attrs = append(d.attrs, f.newExpression(attr, nil, schema.sees))
		}
	default:
		var content *hcl.BodyContent
		content, d.mistakes = decodeBody(schema, body)
		d.mistakes = f.nameExperiments(schema, d.mistakes)
		for i := range schema.attrs {
			if attr, ok := content.Attributes[schema.attrs[i].name]; ok {
				d.attrs = append(d.attrs, f.newExpression(attr, &schema.attrs[i], schema.sees|schema.attrs[i].sees))
			}
		}
		for _, block := range content.Blocks {
			f.declareNested(d, block)
		}
	}
	slices.SortFunc(d.attrs, func(a, b *expression) int { return cmp.Compare(a.at().Start.Byte, b.at().Start.Byte) })
	return d
}

func (f *file) declareNested(d *declaration, block *hcl.Block) {
	schema, label := d.schema.nested(block.Type), ""
	if len(block.Labels) > 0 {
		label = block.Labels[0]
	}
	if !schema.labelled || (block.Type == "include" && label == "") {
		for _, earlier := range d.all(block.Type) {
			if earlier.label == "" {
				d.mistakes = append(d.mistakes, syntax.Errorf(block.DefRange, "Duplicate "+block.Type+" block",
					"There may be only one without a label, and line %d has it. Join the two.", earlier.at.Start.Line)...)
				break
			}
		}
	}
	d.blocks = append(d.blocks, f.declare(schema, block.Body, label, block.DefRange))
}

func decodeBody(schema *blockSchema, body hcl.Body) (*hcl.BodyContent, hcl.Diagnostics) {
	native, isNative := body.(*hclsyntax.Body)
	if isNative && schema.name == "" {
		for _, block := range native.Blocks {
			if block.Type == "include" && len(block.Labels) == 0 {
				block.Labels, block.LabelRanges = []string{""}, []hcl.Range{block.TypeRange}
			}
		}
	}
	content, diags := body.Content(schema.body)
	if diags.HasErrors() && !isNative && schema.name == "" {
		if bare, bareDiags := body.Content(withBareInclude(schema.body)); !bareDiags.HasErrors() {
			return bare, nil
		}
	}
	return content, diags
}

// withBareInclude returns the schema with an include block that has no label. In JSON syntax, only the schema can tell a
// label from an attribute.
func withBareInclude(schema *hcl.BodySchema) *hcl.BodySchema {
	blocks := slices.Clone(schema.Blocks)
	for i := range blocks {
		if blocks[i].Type == "include" {
			blocks[i].LabelNames = nil
		}
	}
	return &hcl.BodySchema{Attributes: schema.Attributes, Blocks: blocks}
}

// all returns the nested blocks of one kind, in order.
func (d *declaration) all(name string) []*declaration {
	var found []*declaration
	for _, nested := range d.blocks {
		if nested.schema.name == name {
			found = append(found, nested)
		}
	}
	return found
}

// expressions yields the attributes of the block, and of the blocks in it at any depth.
func (d *declaration) expressions() iter.Seq[*expression] {
	return func(yield func(*expression) bool) {
		for _, attr := range d.attrs {
			if !yield(attr) {
				return
			}
		}
		for _, nested := range d.blocks {
			for attr := range nested.expressions() {
				if !yield(attr) {
					return
				}
			}
		}
	}
}

// allMistakes reports the mistakes of the block, and of the blocks in it at any depth.
func (d *declaration) allMistakes() error {
	err := syntax.Err(d.mistakes)
	for _, nested := range d.blocks {
		err = also(err, nested.allMistakes())
	}
	return err
}

func (d *declaration) attr(name string) *expression {
	for _, attr := range d.attrs {
		if attr.name == name {
			return attr
		}
	}
	return nil
}

// title names a block in a message.
func title(schema *blockSchema, label string) string {
	if label == "" {
		return schema.name
	}
	return fmt.Sprintf("%s %q", schema.name, label)
}
