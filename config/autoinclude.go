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
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/marks"
	"furrow/internal/values"
)

// A folder writes the body of an autoinclude block as a file of its own. Whatever the stack
// file knows becomes a literal, and what refers to dependencies stays as it was written.
type folder struct {
	pass    *pass
	scope   *scope
	source  []byte
	unitDir string          // "" in the autoinclude block of a stack
	entries map[string]bool // "unit.a" for each block of the stack file
	out     bytes.Buffer
	err     error
}

func (p *pass) autoincludeText(s *scope, entry, auto *declaration, dir string) ([]byte, error) {
	body, ok := auto.body.(*hclsyntax.Body)
	if !ok {
		return nil, errorAt(auto.at, "autoinclude in JSON", "Write this stack file in HCL.")
	}
	f := &folder{pass: p, scope: s, source: auto.source, entries: map[string]bool{}}
	schema, forbidden := stackSchema(), []string{"locals", "include"}
	if entry.schema.name == "unit" {
		schema, f.unitDir = unitSchema(), dir
	}
	declared := (&file{source: auto.source}).declare(schema, body, "", auto.at)
	for _, nested := range declared.blocks {
		if f.fail(hclfile.Err(nested.mistakes)); slices.Contains(forbidden, nested.schema.name) {
			f.fail(errorAt(nested.at, "Unsupported "+nested.schema.name+" block", "An autoinclude block cannot hold one. Move it to the top of the stack file."))
		}
	}
	f.fail(hclfile.Err(declared.mistakes))
	entries, err := p.entries(s.tree)
	if f.fail(err); f.err != nil {
		return nil, f.err
	}
	for _, other := range entries {
		f.entries[other.schema.name+"."+other.label] = true
	}
	f.body(body, "")
	return append([]byte(generatedHeader), hclwrite.Format(f.out.Bytes())...), f.err
}

func (f *folder) fail(err error) { f.err = also(f.err, err) }

func (f *folder) body(body *hclsyntax.Body, blockType string) {
	for _, block := range body.Blocks {
		f.out.WriteString(block.Type)
		for _, label := range block.Labels {
			fmt.Fprintf(&f.out, " %s", f.literal(cty.StringVal(label), block.TypeRange))
		}
		f.out.WriteString(" {\n")
		f.body(block.Body, block.Type)
		f.out.WriteString("}\n")
	}
	for _, attr := range slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	}) {
		fmt.Fprintf(&f.out, "%s = %s\n", attr.Name, f.attribute(attr, blockType))
	}
}

func (f *folder) attribute(attr *hclsyntax.Attribute, blockType string) []byte {
	if !f.isClosed(attr.Expr, nil) {
		return f.splice(attr.Expr)
	}
	v, err := f.evaluate(attr.Expr)
	if f.fail(err); err != nil {
		return nil
	}
	if blockType == "dependency" && attr.Name == "config_path" && f.unitDir != "" && v.Type() == cty.String && !v.IsNull() {
		if relative, err := filepath.Rel(f.unitDir, marks.Plain(v).AsString()); err == nil {
			v = cty.StringVal(filepath.ToSlash(relative))
		}
	}
	return f.literal(v, attr.Expr.Range())
}

// isClosed reports whether the stack file can evaluate expr, where for expressions have bound some names.
func (f *folder) isClosed(expr hclsyntax.Expression, bound []map[string]struct{}) bool {
	for _, reference := range expr.Variables() {
		root := reference.RootName()
		if root == "dependency" || slices.ContainsFunc(bound, func(names map[string]struct{}) bool { _, ok := names[root]; return ok }) {
			return false
		}
		// The blocks injected into a nested stack may refer to that stack's own.
		if (root == "unit" || root == "stack") && f.unitDir == "" && len(reference) > 1 {
			if name, _ := stepName(reference[1]); !f.entries[root+"."+name] {
				return false
			}
		}
	}
	return true
}

func (f *folder) evaluate(expr hclsyntax.Expression) (cty.Value, error) {
	v, err := f.pass.value(f.scope, &expression{name: "autoinclude", syntax: expr, sees: stackSchema().sees | seesEntries})
	if err != nil {
		return cty.NilVal, err
	}
	if !v.IsWhollyKnown() {
		at := expr.Range()
		if !f.pass.awaiting {
			return cty.NilVal, idleUnknown("This expression", at)
		}
		return cty.NilVal, f.pass.abort(fmt.Errorf("%s:%d: autoinclude %w", at.Filename, at.Start.Line, ErrNeedsOutputs))
	}
	return v, nil
}

func (f *folder) literal(v cty.Value, at hcl.Range) []byte {
	text, err := values.Literal(v)
	if err != nil {
		f.fail(errorAt(at, "Unsuitable value", "%s.", err))
	}
	return text
}

// splice returns the text of expr with its closed references and calls replaced.
func (f *folder) splice(expr hclsyntax.Expression) []byte {
	walker := &splicer{folder: f}
	_ = hclsyntax.Walk(expr, walker)
	slices.SortFunc(walker.edits, func(a, b edit) int { return cmp.Compare(a.at.Start.Byte, b.at.Start.Byte) })
	var text []byte
	next := expr.Range().Start.Byte
	for _, edit := range walker.edits {
		text = append(append(text, f.source[next:edit.at.Start.Byte]...), edit.text...)
		next = edit.at.End.Byte
	}
	return append(text, f.source[next:expr.Range().End.Byte]...)
}

type edit struct {
	at   hcl.Range
	text []byte
}

// A splicer walks an expression, and replaces the outermost nodes that it can.
type splicer struct {
	*folder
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
