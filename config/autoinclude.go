package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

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

	iteration *iteration // the element that the entry is an instance for
	// open holds "each" or "count" for every expanded block of the file that is being written. Those stay references.
	open []string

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
	entries, entriesErr := p.declaredEntries(s.tree)
	if err := also(err, entriesErr); err != nil {
		return StackEntryFile{}, err
	}
	w := &autoincludeWriter{pass: p, scope: s, source: blocks[0].source, unitDir: unitDir, entries: map[string]bool{}, iteration: entry.iteration}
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
		err = also(err, nested.allMistakes())
		if kind := nested.schema.name; kind == "locals" || kind == "include" {
			err = also(err, errorAt(nested.at, "Unsupported "+kind+" block", "An autoinclude block cannot hold one. Move it to the top of the stack file."))
		}
	}
	return body, also(err, syntax.Err(declared.mistakes))
}

func (w *autoincludeWriter) fail(err error) { w.err = also(w.err, err) }

func (w *autoincludeWriter) body(body *hclsyntax.Body, blockType string) {
	var expansion *hclsyntax.Attribute
	for _, block := range expansionFirst(body.Blocks) {
		w.out.WriteString(block.Type)
		for _, label := range block.Labels {
			fmt.Fprintf(&w.out, " %s", w.literal(cty.StringVal(label), block.TypeRange))
		}
		w.out.WriteString(" {\n")
		w.body(block.Body, block.Type)
		w.out.WriteString("}\n")
		if block.Type == "expansion" && expansion == nil {
			expansion = onlyAttribute(block.Body)
			w.open = append(w.open, iterationVariable(expansion))
			defer func() { w.open = w.open[:len(w.open)-1] }()
		}
	}
	for _, attr := range slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	}) {
		var text []byte
		if blockType == "dependency" && attr.Name == "config_path" && expansion != nil {
			text = w.pathsByKey(attr, expansion)
		}
		if text == nil {
			text = w.attribute(attr, blockType)
		}
		fmt.Fprintf(&w.out, "%s = %s\n", attr.Name, text)
	}
}

// expansionFirst puts an expansion block before its siblings, whose references it changes.
func expansionFirst(blocks hclsyntax.Blocks) hclsyntax.Blocks {
	i := slices.IndexFunc(blocks, func(block *hclsyntax.Block) bool { return block.Type == "expansion" })
	if i <= 0 {
		return blocks
	}
	return slices.Concat(blocks[i:i+1], blocks[:i], blocks[i+1:])
}

// onlyAttribute returns the for_each or count of an expansion block. The generated file reports any mistake in it.
func onlyAttribute(expansion *hclsyntax.Body) *hclsyntax.Attribute {
	return cmp.Or(expansion.Attributes["for_each"], expansion.Attributes["count"], &hclsyntax.Attribute{})
}

func iterationVariable(expansion *hclsyntax.Attribute) string {
	if expansion.Name == "count" {
		return "count"
	}
	return "each"
}

// pathsByKey writes the config_path of an expanded dependency as a map of relative paths, indexed by the instance's key.
// It returns nil if the stack file cannot evaluate them.
func (w *autoincludeWriter) pathsByKey(path, expansion *hclsyntax.Attribute) []byte {
	entry, open := w.iteration, w.open
	defer func() { w.iteration, w.open = entry, open }()
	w.open = open[:len(open)-1]
	if expansion.Expr == nil || !w.isClosed(expansion.Expr, nil) || !w.isClosed(path.Expr, nil) {
		return nil
	}
	e := &expression{name: expansion.Name, syntax: expansion.Expr, sees: stackSchema().sees | seesEntries, iteration: entry}
	if e.name == "count" {
		e.schema = new(optional("count", cty.Number))
	}
	collection, err := w.pass.value(w.scope, e)
	var iterations []*iteration
	if err == nil {
		iterations, err = iterationsOf(e, collection)
	}
	w.fail(err)
	text := []byte("{\n")
	for _, i := range iterations {
		i.outer, w.iteration = entry, i
		key := []byte(i.key)
		if !value.IsName(i.key) || i.key == "for" {
			key = w.literal(cty.StringVal(i.key), path.Expr.Range())
		}
		text = fmt.Appendf(text, "%s = %s\n", key, w.attribute(path, "dependency"))
	}
	if e.name == "count" {
		return append(text, "}[count.index]"...)
	}
	return append(text, "}[each.key]"...)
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
	if blockType == "expansion" && v.Type().IsSetType() && !v.IsNull() {
		return fmt.Appendf(nil, "toset(%s)", w.literal(v, attr.Expr.Range()))
	}
	return w.literal(v, attr.Expr.Range())
}

// isClosed reports whether the stack file can evaluate expr, where for expressions have bound some names.
func (w *autoincludeWriter) isClosed(expr hclsyntax.Expression, bound []map[string]struct{}) bool {
	for _, reference := range expr.Variables() {
		root := reference.RootName()
		if root == "dependency" || slices.Contains(w.open, root) || slices.ContainsFunc(bound, func(names map[string]struct{}) bool { _, ok := names[root]; return ok }) {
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
	v, err := w.pass.value(w.scope, &expression{name: "autoinclude", syntax: expr, sees: stackSchema().sees | seesEntries, iteration: w.iteration})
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
	whole, interpolated := s.interpolation()
	switch node.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.FunctionCallExpr:
	default:
		if !interpolated {
			return nil
		}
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
	expr := node.(hclsyntax.Expression)
	if !s.isClosed(expr, bound) {
		return nil
	}
	s.replaced = len(s.path)
	v, err := s.evaluate(expr)
	if err != nil {
		if !mayFail || s.pass.fatal != nil {
			s.fail(err)
		}
		s.edits = append(s.edits, edit{expr.Range(), []byte("{}.unset")}) // fails in the unit as the original does here
	} else if text, plain := s.plainText(v, expr.Range()); plain && interpolated {
		s.edits = append(s.edits, edit{whole, text})
	} else {
		s.edits = append(s.edits, edit{expr.Range(), s.replacement(expr, v)})
	}
	return nil
}

// interpolation returns the range from ${ to } if the current node is all that stands between those in a quoted string.
func (s *splicer) interpolation() (hcl.Range, bool) {
	if len(s.path) < 2 {
		return hcl.Range{}, false
	}
	template, ok := s.path[len(s.path)-2].(*hclsyntax.TemplateExpr)
	if !ok {
		return hcl.Range{}, false
	}
	// The branch of a directive is a template too, which starts where its first part does. A ~ would strip the new text.
	text := template.Range().SliceBytes(s.source)
	quoted := bytes.HasPrefix(text, []byte(`"`)) && template.Parts[0].Range().Start.Byte > template.Range().Start.Byte
	at := s.path[len(s.path)-1].Range()
	before, opens := bytes.CutSuffix(bytes.TrimRight(s.source[:at.Start.Byte], " "), []byte("${"))
	after, closes := bytes.CutPrefix(bytes.TrimLeft(s.source[at.End.Byte:], " "), []byte("}"))
	at.Start.Byte, at.End.Byte = len(before), len(s.source)-len(after)
	return at, quoted && opens && closes && !bytes.HasSuffix(before, []byte("$")) && !bytes.ContainsRune(text, '~')
}

// plainText spells a value as part of a quoted string, unless it is secret, or could form a template marker with its neighbours.
func (s *splicer) plainText(v cty.Value, at hcl.Range) ([]byte, bool) {
	if v.IsNull() || !v.Type().IsPrimitiveType() || value.IsSecret(v) {
		return nil, false
	}
	v, _ = convert.Convert(value.Plain(v), cty.String) // every primitive converts
	if text := v.AsString(); text == "" || strings.ContainsAny(text, "$%{") {
		return nil, false
	}
	quoted := s.literal(v, at)
	return quoted[1 : len(quoted)-1], quoted[0] == '"'
}

func (s *splicer) Exit(hclsyntax.Node) hcl.Diagnostics {
	if s.replaced == len(s.path) {
		s.replaced = 0
	}
	s.path = s.path[:len(s.path)-1]
	return nil
}

func (s *splicer) replacement(expr hclsyntax.Expression, v cty.Value) []byte {
	text := s.literal(v, expr.Range())
	if v.Type().IsSetType() && !v.IsNull() {
		return fmt.Appendf(nil, "toset(%s)", text)
	}
	if v.Type() == cty.Number || v.IsNull() {
		return fmt.Appendf(nil, "(%s)", text) // a sign, or a following dot, would read differently
	}
	return text
}
