package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// A folder evaluates expressions as far as that is possible without outputs, and writes down what is left.
type folder struct {
	pass *pass
	root string // the directory of the checkout, with slashes

	values map[termKey]result
}

type termKey struct {
	scope     *scope
	expr      hcl.Expression
	iteration *iteration
}

// A term is an expression in one file of a unit, or the part of its value that a path selects.
type term struct {
	scope  *scope
	sees   variableSet
	source []byte // the text that the ranges of expr count in
	expr   hcl.Expression
	path   hcl.Traversal
	// iteration is the element that an instance of an expanded block sees.
	iteration *iteration
	// name is empty if the term gives the whole value that was looked for. Otherwise it names the attribute that the
	// term is, as when a reference to a block leads to each of the block's attributes.
	name string
}

// sub returns the term of a sub-expression.
func (t term) sub(expr hcl.Expression) term {
	return term{scope: t.scope, sees: t.sees, source: t.source, expr: expr, iteration: t.iteration}
}

// at returns the part of t that path selects.
func (t term) at(path hcl.Traversal) term {
	t.path = slices.Concat(t.path, path)
	return t
}

// native turns a string in JSON syntax into the template that it holds.
func (t term) native() term {
	if _, ok := t.expr.(hclsyntax.Expression); ok {
		return t
	}
	if v, _ := t.expr.Value(nil); v.Type() == cty.String {
		source := []byte(v.AsString())
		if template, diags := hclsyntax.ParseTemplate(source, t.scope.file.path, hcl.InitialPos); !diags.HasErrors() {
			t.expr, t.source = template, source
		}
	}
	return t
}

func pathOf(names ...string) hcl.Traversal {
	path := make(hcl.Traversal, len(names))
	for i, name := range names {
		path[i] = hcl.TraverseAttr{Name: name}
	}
	return path
}

func (f *folder) value(t term) (cty.Value, error) {
	key := termKey{t.scope, t.expr, t.iteration}
	r, ok := f.values[key]
	if !ok {
		e := &expression{syntax: t.expr, sees: t.sees, iteration: t.iteration}
		if _, native := t.expr.(hclsyntax.Expression); !native {
			e.json = t.expr.Range().SliceBytes(t.source)
		}
		r = f.pass.measure(func() (cty.Value, error) { return f.pass.evaluate(t.scope, e) })
		f.values[key] = r
	}
	if r.err != nil {
		return cty.NilVal, r.err
	}
	v, diags := t.path.TraverseRel(r.value)
	return v, syntax.Err(diags)
}

func (f *folder) readsOutputs(t term) bool {
	v, err := f.value(t)
	return err == nil && f.pass.awaiting && !v.IsWhollyKnown()
}

// constant returns the value of a term, if that is known, is no secret and is the same in every run.
func (f *folder) constant(t term) (cty.Value, bool) {
	v, err := f.value(t)
	if err != nil || value.IsSecret(v) || !value.Writable(value.Plain(v)) {
		return cty.NilVal, false
	}
	return value.Plain(v), true
}

// portable takes the directory of the checkout out of a text.
func (f *folder) portable(text string) string {
	if filepath.Dir(filepath.FromSlash(f.root)) == filepath.FromSlash(f.root) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, f.root)
		if out.WriteString(before); !found {
			return out.String()
		}
		// With the root /src, neither /usr/src nor /srcs is a path in the checkout.
		if strings.TrimRight(before, nameCharacters) == before && strings.TrimLeft(after, nameCharacters) == after {
			out.WriteString(rootWord)
		} else {
			out.WriteString(f.root)
		}
		text = after
	}
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// residual returns the tokens of a term, with each largest constant sub-expression replaced by its value. A reference
// that is not constant is followed by the residual of what it refers to, in brackets, so that an edit there shows too.
// With local.n = 2, the expression dependency.a.outputs.x * (local.n + 1) gives:
//
//	dependency . a . outputs . x «outputs.x = "../a"» * 3
func (f *folder) residual(t term) string {
	if text, ok := f.fold(t); ok {
		return text
	}
	return f.tokens(t, f.fold)
}

// fold returns the residual of a term that is constant or refers to something. Any other term needs to be taken apart.
func (f *folder) fold(t term) (string, bool) {
	if v, ok := f.constant(t); ok {
		return f.portable(value.Literal(v, value.OneLine)), true
	}
	t = t.native()
	definitions := f.definitions(t)
	if len(definitions) == 0 {
		return "", false
	}
	text := f.list(definitions, f.residual)
	switch t.expr.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr:
		return f.tokens(t, func(term) (string, bool) { return "", false }) + " «" + text + "»", true
	case *hclsyntax.ParenthesesExpr, *hclsyntax.ConditionalExpr:
		return "( " + text + " )", true
	}
	return text, true
}

// list writes several terms, each after its name.
func (f *folder) list(terms []term, write func(term) string) string {
	texts := make([]string, len(terms))
	for i, t := range terms {
		if texts[i] = write(t); t.name != "" {
			texts[i] = t.name + " = " + texts[i]
		}
	}
	return strings.Join(texts, "; ")
}

// definitions returns the terms from which a term takes its value, one step away, or nil if it computes the value itself.
func (f *folder) definitions(t term) []term {
	if _, err := f.value(t); err != nil {
		return nil // this also keeps a cycle that try() hides from being followed
	}
	switch expr := t.expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return []term{t.sub(expr.Expression).at(t.path)}
	case *hclsyntax.TemplateWrapExpr:
		return []term{t.sub(expr.Wrapped).at(t.path)}
	case *hclsyntax.ConditionalExpr:
		if condition, ok := f.constant(t.sub(expr.Condition)); ok && condition.RawEquals(cty.True) {
			return []term{t.sub(expr.TrueResult).at(t.path)}
		} else if ok && condition.RawEquals(cty.False) {
			return []term{t.sub(expr.FalseResult).at(t.path)}
		}
	case *hclsyntax.RelativeTraversalExpr:
		return f.definitions(t.sub(expr.Source).at(expr.Traversal).at(t.path))
	case *hclsyntax.ScopeTraversalExpr:
		return f.referredTo(t.scope, expr.Traversal.RootName(), slices.Concat(expr.Traversal[1:], t.path))
	case *hclsyntax.FunctionCallExpr:
		return f.returnedBy(t, expr)
	default:
		return f.selectedItem(t)
	}
	return nil
}

// referredTo returns the definitions of a path in one of the variables.
func (f *folder) referredTo(s *scope, variable string, path hcl.Traversal) []term {
	switch variable {
	case "local":
		return f.inFiles([]*scope{s}, slices.Concat(pathOf("locals"), path))
	case "dependency":
		return f.inTree(s.tree, slices.Concat(pathOf("dependency"), path))
	case "include":
		var terms []term
		parents, _ := f.pass.parents(s.tree)
		for _, parent := range parents {
			if rest, ok := below(path, parent.label); ok && parent.exposed {
				terms = append(terms, f.inFiles([]*scope{parent.scope}, rest)...)
			}
		}
		return terms
	}
	return nil
}

// below returns the rest of a path that may lead through name. The empty name, of a block without a label, is no step.
func below(path hcl.Traversal, name string) (hcl.Traversal, bool) {
	if len(path) == 0 || name == "" {
		return path, true
	}
	first, _ := stepName(path[0])
	return path[1:], first == name
}

func isMerge(call *hclsyntax.FunctionCallExpr) bool { return call.Name == "merge" && !call.ExpandFinal }

// returnedBy returns the definitions of what read_terragrunt_config returns, or of one key of what merge returns.
func (f *folder) returnedBy(t term, call *hclsyntax.FunctionCallExpr) []term {
	switch {
	case call.Name == readFunction && !call.ExpandFinal:
		if v, err := f.value(t.sub(call.Args[0])); err == nil && v.IsKnown() && v.Type() == cty.String {
			path, err := findConfig(files.From(t.scope.tree.dir, value.Plain(v).AsString()), UnitFileJSON, UnitFile, StackFile)
			if err == nil {
				return f.inTree(f.pass.treeOf(path), t.path)
			}
		}
	case isMerge(call) && len(t.path) > 0:
		for _, argument := range slices.Backward(call.Args) {
			if v, err := f.value(t.sub(argument)); err != nil || !v.IsKnown() {
				break
			}
			if _, err := f.value(t.sub(argument).at(t.path[:1])); err == nil {
				return []term{t.sub(argument).at(t.path)}
			}
		}
	}
	return nil
}

// selectedItem returns the item of an object constructor that a term's path starts with.
func (f *folder) selectedItem(t term) []term {
	items, _ := hcl.ExprMap(t.expr)
	if len(t.path) == 0 {
		return nil
	}
	for _, item := range slices.Backward(items) {
		key, ok := f.text(t.sub(item.Key))
		if !ok {
			break
		}
		if rest, ok := below(t.path, key); ok && key != "" {
			return []term{t.sub(item.Value).at(rest)}
		}
	}
	return nil
}

// mergeOrder lists the files that are merged into a tree's document. A later one overrides an earlier one.
func (f *folder) mergeOrder(t *tree) []*scope {
	parents, err := f.pass.parents(t)
	if err != nil {
		return nil
	}
	var scopes []*scope
	for _, parent := range parents {
		if parent.strategy != noMerge {
			scopes = append(scopes, parent.scope)
		}
	}
	scopes = append(scopes, t.own)
	if auto, _ := f.pass.autoinclude(t); auto != nil {
		scopes = append(scopes, auto)
	}
	return scopes
}

// inTree returns the definitions of a path in a tree's merged document.
func (f *folder) inTree(t *tree, path hcl.Traversal) []term {
	scopes := f.mergeOrder(t)
	if _, ok := below(path, "locals"); ok && len(path) > 0 && len(scopes) > 0 {
		scopes = []*scope{t.own} // locals are not merged
	}
	return f.inFiles(scopes, path)
}

// inFiles returns the attributes that a path leads to, or that lie below it, in each of the files.
func (f *folder) inFiles(scopes []*scope, path hcl.Traversal) []term {
	var terms []term
	for _, s := range scopes {
		terms = append(terms, f.inBlock(s, s.file.root, path, "")...)
	}
	return terms
}

func (f *folder) inBlock(s *scope, d *declaration, path hcl.Traversal, prefix string) []term {
	var terms []term
	if d.expansion() != nil {
		instances, _ := f.pass.instances(s, d) // evaluating the unit reports any mistake
		for _, instance := range instances {
			if len(path) == 0 {
				terms = append(terms, f.inBlock(s, instance, nil, prefix+instance.iteration.key+".")...)
			} else if selectsKey(path[0], instance.iteration.key) {
				terms = append(terms, f.inBlock(s, instance, path[1:], prefix)...)
			}
		}
		return terms
	}
	// Of a dependency's outputs, only the unit that they come from is written down here.
	outputsPath, isOutputs := below(path, "outputs")
	isOutputs = isOutputs && d.schema.name == "dependency"
	for _, attr := range slices.SortedFunc(slices.Values(d.attrs), func(a, b *expression) int { return cmp.Compare(a.name, b.name) }) {
		t := term{scope: s, sees: attr.sees, source: s.file.source, expr: attr.syntax, iteration: attr.iteration}
		rest, ok := below(path, attr.name)
		if isOutputs {
			rest, ok = nil, attr.name == "config_path"
			t.name = prefix + "outputs" + pathText(outputsPath)
		} else if len(path) == 0 {
			t.name = prefix + attr.name
		}
		if t = t.at(rest); ok {
			if _, err := f.value(t); err == nil {
				terms = append(terms, t)
			}
		}
	}
	for _, nested := range d.blocks {
		if inKind, ok := below(path, nested.schema.name); ok && nested.schema.name != "include" {
			if rest, ok := below(inKind, nested.label); ok {
				inner := prefix
				if len(inKind) == 0 && (len(path) == 0 || nested.label != "") {
					inner += title(nested.schema, nested.label) + "."
				}
				terms = append(terms, f.inBlock(s, nested, rest, inner)...)
			}
		}
	}
	return terms
}

// selectsKey reports whether a step names the instance with that key, as a name, a string or a number.
func selectsKey(step hcl.Traverser, key string) bool {
	text := pathText(hcl.Traversal{step})
	return text == "."+key || text == "["+key+"]"
}

func pathText(path hcl.Traversal) string {
	var text string
	for _, step := range path {
		if name, ok := stepName(step); ok {
			text += "." + name
		} else if index, ok := step.(hcl.TraverseIndex); ok {
			text += "[" + value.Literal(index.Key, value.OneLine) + "]"
		}
	}
	return text
}

// tokens writes a term without comments or layout, and without the literals in a call of sensitive(). It offers
// each sub-expression to replace, the outermost first.
func (f *folder) tokens(t term, replace func(term) (string, bool)) string {
	t = t.native()
	expr, native := t.expr.(hclsyntax.Expression)
	if !native {
		return f.jsonTokens(t, replace) + pathText(t.path)
	}
	walker := &replacer{term: t, replace: replace}
	_ = hclsyntax.Walk(expr, walker)
	at := expr.Range()
	lex := hclsyntax.LexExpression
	// The branch of a directive, and a string in JSON syntax, are templates without quotes.
	source := slices.Concat(at.SliceBytes(t.source), []byte("\n"))
	if isBareTemplate(expr, source) {
		lex = hclsyntax.LexTemplate
	}
	tokens, _ := lex(source, at.Filename, at.Start)
	return joinTokens(tokens, walker.edits) + pathText(t.path)
}

func isBareTemplate(expr hclsyntax.Expression, source []byte) bool {
	switch expr.(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr, *hclsyntax.TemplateJoinExpr:
		return source[0] != '"' && !strings.HasPrefix(string(source), "<<")
	}
	return false
}

// jsonTokens writes an object, an array or a plain value in JSON syntax.
func (f *folder) jsonTokens(t term, replace func(term) (string, bool)) string {
	write := func(expr hcl.Expression) string {
		if text, ok := replace(t.sub(expr)); ok {
			return text
		}
		return f.tokens(t.sub(expr), replace)
	}
	var texts []string
	if items, diags := hcl.ExprMap(t.expr); !diags.HasErrors() {
		for _, item := range items {
			texts = append(texts, write(item.Key)+" = "+write(item.Value))
		}
		return "{ " + strings.Join(texts, " ") + " }"
	}
	if items, diags := hcl.ExprList(t.expr); !diags.HasErrors() {
		for _, item := range items {
			texts = append(texts, write(item))
		}
		return "[ " + strings.Join(texts, " , ") + " ]"
	}
	return string(t.expr.Range().SliceBytes(t.source))
}

// joinTokens puts one space between tokens, and each edit's text in place of the tokens in its range.
func joinTokens(tokens hclsyntax.Tokens, edits []edit) string {
	tokens = slices.DeleteFunc(tokens, func(token hclsyntax.Token) bool {
		return token.Type == hclsyntax.TokenComment || token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenEOF
	})
	var out strings.Builder
	var open []hclsyntax.TokenType // the brackets around the token
	last := -1                     // the edit that was written last
	for i, token := range tokens {
		if n := slices.IndexFunc(edits, func(e edit) bool { return e.at.ContainsOffset(token.Range.Start.Byte) }); n >= 0 {
			if n != last {
				out.WriteString(" " + string(edits[n].text))
			}
			last = n
			continue
		}
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen:
			open = append(open, token.Type)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen:
			open = open[:max(len(open)-1, 0)]
		case hclsyntax.TokenComma:
			// A comma is layout at the end of a list, and in an object, where a line break may take its place.
			trailing := i+1 < len(tokens) && (tokens[i+1].Type == hclsyntax.TokenCBrack || tokens[i+1].Type == hclsyntax.TokenCParen)
			if trailing || len(open) > 0 && open[len(open)-1] == hclsyntax.TokenOBrace {
				continue
			}
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit, hclsyntax.TokenCQuote, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			out.Write(token.Bytes) // a space here would be part of the string
			continue
		}
		out.WriteString(" " + string(token.Bytes))
	}
	return strings.TrimPrefix(out.String(), " ")
}

// A replacer walks an expression, and collects an edit for each outermost sub-expression that replace accepts.
type replacer struct {
	term    term
	replace func(term) (string, bool)
	path    []hclsyntax.Node
	skipped int // the length of path at the node whose children are passed over, or 0
	edits   []edit
}

func (r *replacer) Enter(node hclsyntax.Node) hcl.Diagnostics {
	r.path = append(r.path, node)
	expr, ok := node.(hclsyntax.Expression)
	if _, isLiteral := node.(*hclsyntax.LiteralValueExpr); !ok || isLiteral || r.skipped > 0 {
		return nil
	}
	var text string
	if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && call.Name == "sensitive" {
		text = "sensitive ( " + referencesText(call) + " )"
	} else if len(r.path) == 1 || r.isBound(expr) {
		return nil
	} else if text, ok = r.replace(r.term.sub(expr)); !ok {
		return nil
	}
	r.skipped = len(r.path)
	r.edits = append(r.edits, edit{expr.Range(), []byte(text)})
	return nil
}

func (r *replacer) Exit(hclsyntax.Node) hcl.Diagnostics {
	if r.skipped == len(r.path) {
		r.skipped = 0
	}
	r.path = r.path[:len(r.path)-1]
	return nil
}

// referencesText lists what an expression refers to. Unlike its literals and values, the names are no secret.
func referencesText(expr hclsyntax.Expression) string {
	var texts []string
	for _, reference := range expr.Variables() {
		texts = append(texts, strings.TrimPrefix(pathText(reference), "."))
	}
	return strings.Join(texts, " , ")
}

// isBound reports whether expr uses a name that a for expression around it binds.
func (r *replacer) isBound(expr hclsyntax.Expression) bool {
	return slices.ContainsFunc(r.path, func(outer hclsyntax.Node) bool {
		scope, ok := outer.(hclsyntax.ChildScope)
		return ok && slices.ContainsFunc(expr.Variables(), func(reference hcl.Traversal) bool {
			_, bound := scope.LocalNames[reference.RootName()]
			return bound
		})
	})
}
