package config

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// Code describes the parts of a unit's configuration whose edits a plan may not show, because their values wait for
// outputs. Equal code gives an equal Code in any run and in any checkout, and a Code holds no secret. Its texts are
// for comparing, not for evaluating.
type Code struct {
	// Inputs has the residual expression of each input that reads outputs: see [folder.residual]. Whatever cannot be
	// attributed to one input, such as merge(dependency.vpc.outputs, ...), is under the key "".
	Inputs map[string]string
	// Generate has every generate block by name, disabled or not. If the names themselves wait for outputs, the key ""
	// has the residual expression of the generate attribute as its Expression.
	Generate map[string]GenerateCode
}

// GenerateCode describes a generate block.
type GenerateCode struct {
	// Expression has the tokens of the block's attributes, with no values filled in.
	Expression string
	// Path and Contents are the attributes' values, with [UnknownWord] in place of each interpolation that reads
	// outputs, is secret or differs between runs. An attribute that is no such template gives its residual expression.
	Path, Contents string
}

// The words that stand in a [Code] for what it leaves out.
const (
	UnknownWord = "furrow_unknown"
	rootWord    = "furrow_root" // the directory of the checkout
)

// Code describes the unit's inputs and generate blocks. It reads no outputs.
func (u *Unit) Code(ctx context.Context) (Code, error) {
	return ask(ctx, u, question{wholeFile: true, validating: true, hideVolatile: true}, (*pass).code)
}

func (p *pass) code() (Code, error) {
	p.rendering = false // render would print "" in place of a mistake
	document, err := p.merged(p.root, selecting("inputs", "generate"))
	if err != nil {
		return Code{}, err
	}
	f := &folder{pass: p, root: p.checkoutDir(), values: map[termKey]result{}}
	scopes := f.mergeOrder(p.root)
	code := Code{Inputs: f.inputs(scopes), Generate: map[string]GenerateCode{}}
	for _, b := range document.all("generate") {
		code.Generate[b.label] = f.generate(scopes, b)
	}
	if !document.get("generate").IsKnown() {
		code.Generate[""] = GenerateCode{Expression: f.list(f.inFiles(scopes, pathOf("generate")), f.residual)}
	}
	return code, p.fatal
}

// checkoutDir returns the root of the unit's repository. Outside git, the nearest directory that holds the unit and the
// files that it includes or reads takes its place.
func (p *pass) checkoutDir() string {
	if root, err := (&call{pass: p, scope: p.root.own}).repoRoot(nil); err == nil && files.Within(root, p.root.dir) {
		return root
	}
	paths := slices.Collect(maps.Keys(p.readings))
	for _, parent := range p.root.parents {
		paths = append(paths, parent.file.path)
	}
	dir := p.root.dir
	for _, path := range paths {
		for !files.Within(dir, path) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
	}
	return filepath.ToSlash(dir)
}

// An assignment is one place that sets an input. Its name is "" if the names that it sets are not known.
type assignment struct {
	name  string
	terms []term
}

func (f *folder) inputs(scopes []*scope) map[string]string {
	parents, _ := f.pass.parents(f.pass.root) // merging has reported any mistake
	deep := slices.ContainsFunc(parents, func(p parent) bool { return p.strategy == deepMerge })
	terms := map[string][]term{}
	overriding := map[string]bool{} // the inputs that are set after the last assignment without a name
	for _, inputs := range f.inFiles(scopes, pathOf("inputs")) {
		for _, a := range f.assignments(inputs) {
			if a.name == "" {
				clear(overriding)
			} else if overriding[a.name] = true; !deep {
				terms[a.name] = nil
			}
			terms[a.name] = append(terms[a.name], a.terms...)
		}
	}
	residuals := map[string]string{}
	for name, set := range terms {
		if slices.ContainsFunc(set, f.readsOutputs) {
			residuals[name] = f.list(set, f.residual)
		}
	}
	if _, ok := residuals[""]; ok && len(overriding) > 0 {
		residuals[""] += " except " + strings.Join(slices.Sorted(maps.Keys(overriding)), ", ")
	}
	return residuals
}

// assignments splits a map of inputs by name, in the order in which the parts override each other.
func (f *folder) assignments(t term) []assignment {
	var found []assignment
	if v, err := f.value(t); err == nil && !f.readsOutputs(t) {
		for name := range value.Entries(v) {
			found = append(found, assignment{name, []term{t.at(pathOf(name))}})
		}
		return found
	}
	t = t.native()
	parts := f.definitions(t)
	if call, ok := t.expr.(*hclsyntax.FunctionCallExpr); ok && isMerge(call) && len(t.path) == 0 {
		for _, argument := range call.Args {
			parts = append(parts, t.sub(argument))
		}
	}
	if items, diags := hcl.ExprMap(t.expr); !diags.HasErrors() && len(t.path) == 0 {
		for _, item := range items {
			if name, ok := f.text(t.sub(item.Key)); ok {
				found = append(found, assignment{name, []term{t.sub(item.Value)}})
			} else {
				found = append(found, assignment{"", []term{t.sub(item.Key), t.sub(item.Value)}})
			}
		}
		return found
	}
	if len(parts) == 0 || slices.ContainsFunc(parts, func(part term) bool { return part.name != "" }) {
		return []assignment{{"", []term{t}}}
	}
	for _, part := range parts {
		found = append(found, f.assignments(part)...)
	}
	return found
}

func (f *folder) generate(scopes []*scope, b *block) GenerateCode {
	attribute := func(name string) string {
		terms := f.inFiles(scopes, pathOf("generate", b.label, name))
		if len(terms) == 0 {
			return ""
		}
		winner := terms[len(terms)-1]
		if text, ok := f.template(winner); ok {
			return f.portable(text)
		}
		return f.residual(winner)
	}
	return GenerateCode{
		Expression: f.list(f.inFiles(scopes, pathOf("generate", b.label)), f.written),
		Path:       attribute("path"),
		Contents:   attribute("contents"),
	}
}

// written returns the tokens of an attribute of a generate block. For an entry of the generate attribute, it first
// finds the place where that entry is written.
func (f *folder) written(t term) string {
	if t = t.native(); len(t.path) > 0 {
		if definitions := f.definitions(t); len(definitions) > 0 {
			return f.list(definitions, f.written)
		}
	}
	return f.tokens(t, func(term) (string, bool) { return "", false })
}

// template returns the value of a string, with [UnknownWord] for each interpolation that has no constant value.
func (f *folder) template(t term) (string, bool) {
	if text, ok := f.text(t); ok {
		return text, true
	}
	t = t.native()
	if _, wraps := t.expr.(*hclsyntax.TemplateWrapExpr); !wraps {
		if definitions := f.definitions(t); len(definitions) == 1 && definitions[0].name == "" {
			return f.template(definitions[0])
		}
	}
	var parts []hclsyntax.Expression
	switch expr := t.expr.(type) {
	case *hclsyntax.TemplateExpr:
		parts = expr.Parts
	case *hclsyntax.TemplateWrapExpr:
		parts = append(parts, expr.Wrapped)
	default:
		return "", false
	}
	var out strings.Builder
	for _, part := range parts {
		text, ok := f.template(t.sub(part))
		if !ok && strings.HasPrefix(string(part.Range().SliceBytes(t.source)), "%{") {
			return "", false // one word cannot stand for the text that a directive chooses or repeats
		} else if !ok {
			text = UnknownWord
		}
		out.WriteString(text)
	}
	return out.String(), true
}

// text returns a term's constant value as a string.
func (f *folder) text(t term) (string, bool) {
	v, ok := f.constant(t)
	if !ok || v.IsNull() {
		return "", false
	}
	v, err := convert.Convert(v, cty.String)
	if err != nil {
		return "", false
	}
	return v.AsString(), true
}
