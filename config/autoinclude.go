package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// An autoincludeWriter writes the body of an autoinclude block as a file of its own. Whatever the
// stack file knows becomes a literal, and what refers to dependencies stays as it was written.
type autoincludeWriter struct {
	pass    *pass
	scope   *scope
	source  []byte
	unitDir string          // "" in the autoinclude block of a stack
	entries map[string]bool // "unit.a" for each block of the stack file

	out    bytes.Buffer
	secret bool // out holds one
	err    error
}

// autoincludeFile gives the file for the autoinclude block of an entry that is generated in dir.
func (p *pass) autoincludeFile(s *scope, entry *declaration, dir string) (StackEntryFile, error) {
	name, schema, unitDir := stackAutoincludeFileName, stackSchema(), ""
	if entry.schema.name == "unit" {
		name, schema, unitDir = autoincludeFileName, unitSchema(), dir
	}
	blocks := entry.all("autoinclude")
	if len(blocks) == 0 {
		return StackEntryFile{Name: name}, nil
	}
	body, err := autoincludeBody(blocks[0], schema)
	entries, entriesErr := p.entries(s.tree)
	if err := also(err, entriesErr); err != nil {
		return StackEntryFile{}, err
	}
	w := &autoincludeWriter{pass: p, scope: s, source: blocks[0].source, unitDir: unitDir, entries: map[string]bool{}}
	for _, other := range entries {
		w.entries[other.schema.name+"."+other.label] = true
	}
	w.body(body, "")
	return StackEntryFile{Name: name, Content: generatedText(w.out.Bytes()), Secret: w.secret}, w.err
}

// autoincludeBody checks an autoinclude block against the schema of the file that it is to become.
func autoincludeBody(auto *declaration, schema *blockSchema) (*hclsyntax.Body, error) {
	body, ok := auto.body.(*hclsyntax.Body)
	if !ok {
		return nil, errorAt(auto.at, "autoinclude in JSON", "Write this stack file in HCL.")
	}
	var err error
	declared := (&file{source: auto.source}).declare(schema, body, "", auto.at)
	for _, nested := range declared.blocks {
		err = also(err, syntax.Err(nested.mistakes))
		if kind := nested.schema.name; kind == "locals" || kind == "include" {
			err = also(err, errorAt(nested.at, "Unsupported "+kind+" block", "An autoinclude block cannot hold one. Move it to the top of the stack file."))
		}
	}
	return body, also(err, syntax.Err(declared.mistakes))
}

func (w *autoincludeWriter) fail(err error) { w.err = also(w.err, err) }

func (w *autoincludeWriter) body(body *hclsyntax.Body, blockType string) {
	for _, block := range body.Blocks {
		w.out.WriteString(block.Type)
		for _, label := range block.Labels {
			fmt.Fprintf(&w.out, " %s", w.literal(cty.StringVal(label), block.TypeRange))
		}
		w.out.WriteString(" {\n")
		w.body(block.Body, block.Type)
		w.out.WriteString("}\n")
	}
	for _, attr := range slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	}) {
		fmt.Fprintf(&w.out, "%s = %s\n", attr.Name, w.attribute(attr, blockType))
	}
}

func (w *autoincludeWriter) attribute(attr *hclsyntax.Attribute, blockType string) []byte {
	if !w.isClosed(attr.Expr, nil) {
		return w.splice(attr.Expr)
	}
	v, err := w.evaluate(attr.Expr)
	if w.fail(err); err != nil {
		return nil
	}
	if blockType == "dependency" && attr.Name == "config_path" && w.unitDir != "" && v.Type() == cty.String && !v.IsNull() {
		if relative, err := filepath.Rel(w.unitDir, value.Plain(v).AsString()); err == nil {
			v = cty.StringVal(filepath.ToSlash(relative))
		}
	}
	return w.literal(v, attr.Expr.Range())
}

// isClosed reports whether the stack file can evaluate expr, where for expressions have bound some names.
func (w *autoincludeWriter) isClosed(expr hclsyntax.Expression, bound []map[string]struct{}) bool {
	for _, reference := range expr.Variables() {
		root := reference.RootName()
		if root == "dependency" || slices.ContainsFunc(bound, func(names map[string]struct{}) bool { _, ok := names[root]; return ok }) {
			return false
		}
		// The blocks injected into a nested stack may refer to that stack's own.
		if (root == "unit" || root == "stack") && w.unitDir == "" && len(reference) > 1 {
			if name, _ := stepName(reference[1]); !w.entries[root+"."+name] {
				return false
			}
		}
	}
	return true
}

func (w *autoincludeWriter) evaluate(expr hclsyntax.Expression) (cty.Value, error) {
	v, err := w.pass.value(w.scope, &expression{name: "autoinclude", syntax: expr, sees: stackSchema().sees | seesEntries})
	if err != nil {
		return cty.NilVal, err
	}
	if !v.IsWhollyKnown() {
		at := expr.Range()
		if !w.pass.awaiting {
			return cty.NilVal, idleUnknown("This expression", at)
		}
		return cty.NilVal, w.pass.abort(fmt.Errorf("%s:%d: autoinclude %w", at.Filename, at.Start.Line, ErrNeedsOutputs))
	}
	return v, nil
}

func (w *autoincludeWriter) literal(v cty.Value, at hcl.Range) []byte {
	w.secret = w.secret || value.IsSecret(v)
	text, err := value.Source(v)
	if err != nil {
		w.fail(errorAt(at, "Unsuitable value", "%s.", err))
	}
	return text
}

// splice returns the text of expr with its closed references and calls replaced.
func (w *autoincludeWriter) splice(expr hclsyntax.Expression) []byte {
	walker := &splicer{autoincludeWriter: w}
	_ = hclsyntax.Walk(expr, walker)
	slices.SortFunc(walker.edits, func(a, b edit) int { return cmp.Compare(a.at.Start.Byte, b.at.Start.Byte) })
	var text []byte
	next := expr.Range().Start.Byte
	for _, edit := range walker.edits {
		text = append(append(text, w.source[next:edit.at.Start.Byte]...), edit.text...)
		next = edit.at.End.Byte
	}
	return append(text, w.source[next:expr.Range().End.Byte]...)
}

type edit struct {
	at   hcl.Range
	text []byte
}

// A splicer walks an expression, and replaces the outermost nodes that it can.
type splicer struct {
	*autoincludeWriter
	path     []hclsyntax.Node
	replaced int // the length of path at the node that is being replaced, or 0
	edits    []edit
}

func (s *splicer) Enter(node hclsyntax.Node) hcl.Diagnostics {
	s.path = append(s.path, node)
	if s.replaced > 0 {
		return nil
	}
	switch node.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.FunctionCallExpr:
	default:
		return nil
	}
	var bound []map[string]struct{}
	mayFail := false
	for _, outer := range s.path[:len(s.path)-1] {
		switch outer := outer.(type) {
		case hclsyntax.ChildScope:
			bound = append(bound, outer.LocalNames)
		case *hclsyntax.FunctionCallExpr:
			mayFail = mayFail || outer.Name == "try" || outer.Name == "can"
		}
	}
	if expr := node.(hclsyntax.Expression); s.isClosed(expr, bound) {
		s.replaced = len(s.path)
		s.edits = append(s.edits, edit{expr.Range(), s.replacement(expr, mayFail)})
	}
	return nil
}

func (s *splicer) Exit(hclsyntax.Node) hcl.Diagnostics {
	if s.replaced == len(s.path) {
		s.replaced = 0
	}
	s.path = s.path[:len(s.path)-1]
	return nil
}

func (s *splicer) replacement(expr hclsyntax.Expression, mayFail bool) []byte {
	v, err := s.evaluate(expr)
	if err != nil {
		if !mayFail || s.pass.fatal != nil {
			s.fail(err)
		}
		return []byte("{}.unset") // fails in the unit as the original does here
	}
	text := s.literal(v, expr.Range())
	if v.Type().IsSetType() && !v.IsNull() {
		return fmt.Appendf(nil, "toset(%s)", text)
	}
	if v.Type() == cty.Number || v.IsNull() {
		return fmt.Appendf(nil, "(%s)", text) // a sign, or a following dot, would read differently
	}
	return text
}
