package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// A parent is an evaluated include block.
type parent struct {
	label    string
	scope    *scope
	exposed  bool
	strategy strategy
}

// parents evaluates a tree's include blocks, in order.
func (p *pass) parents(t *tree) ([]parent, error) {
	own, err := p.own(t)
	if err != nil || t.schema != unitSchema() {
		return nil, err
	}
	var parents []parent
	for _, include := range own.file.root.blocks {
		if include.schema.name != "include" {
			continue
		}
		found, err := p.parent(own, include)
		if err != nil {
			return nil, err
		}
		parents = append(parents, found)
	}
	return parents, nil
}

func (p *pass) parent(own *scope, include *declaration) (parent, error) {
	b, err := p.block(own, include, nil)
	if err != nil {
		return parent{}, err
	}
	d := &decoder{pass: p, strict: true}
	path, exposed := d.text(b, "path"), d.flag(b, "expose", false)
	name := d.choice(b, "merge_strategy", "shallow", "deep", "no_merge")
	if d.err != nil {
		return parent{}, d.err
	}
	s, err := p.parentScope(own.tree, include, path)
	found := parent{label: include.label, scope: s, exposed: exposed}
	switch name {
	case "deep":
		found.strategy = deepMerge
	case "no_merge":
		found.strategy = noMerge
	}
	return found, err
}

func (p *pass) parentScope(t *tree, include *declaration, path string) (*scope, error) {
	if path == "" {
		return nil, errorAt(include.at, "Empty include path", "Set path to the file to include.")
	}
	path = files.From(t.dir, path)
	if s, ok := t.parents[include]; ok && s.file.path == path {
		return s, nil
	}
	if path == t.path {
		return nil, errorAt(include.at, "A file includes itself", "Set path to another file.")
	}
	f, err := p.loader.parse(path, unitSchema())
	if err != nil {
		return nil, cmp.Or(checkIncluded(include, path, t.dir), err)
	}
	if nested := f.root.all("include"); len(nested) > 0 {
		return nil, errorAt(nested[0].at, "Only one level of include is allowed",
			"%s includes this file, so it cannot include another. Include both from there, or use read_terragrunt_config.", t.path)
	}
	if t.parents == nil {
		t.parents = map[*declaration]*scope{}
	}
	t.parents[include] = &scope{tree: t, file: f, isParent: true, shares: true}
	return t.parents[include], nil
}

// checkIncluded insists that there is a file at path.
func checkIncluded(include *declaration, path, base string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()) {
		return errorAt(include.at, "Included file not found", "There is no file %s. The path is relative to %s.", path, base)
	}
	return nil
}

// autoinclude returns the scope of the file that a stack generated beside a unit's own, or nil.
func (p *pass) autoinclude(t *tree) (*scope, error) {
	if t.searched {
		return t.autoinclude, nil
	}
	path := filepath.Join(t.dir, autoincludeFileName)
	name := filepath.Base(t.path)
	if isUnit := t == p.root || name == UnitFile || name == UnitFileJSON; isUnit && path != t.path && files.Exists(path) {
		f, err := p.loader.parse(path, unitSchema())
		if err != nil {
			return nil, err
		}
		if nested := f.root.all("include"); len(nested) > 0 {
			return nil, errorAt(nested[0].at, "Include in an autoinclude file", "Move this block to %s.", t.path)
		}
		t.autoinclude = &scope{tree: t, file: f}
	}
	t.searched = true
	return t.autoinclude, nil
}

// withoutOverridden evaluates inputs that have failed once more, without the items that the unit's autoinclude file
// replaces. So a unit may say id = values.id, and a stack may give it that input in place of the value.
func (p *pass) withoutOverridden(s *scope, inputs *expression, failure error) (cty.Value, error) {
	auto := s.tree.autoinclude
	written, native := inputs.syntax.(hclsyntax.Expression)
	if auto == nil || auto == s || !native || p.fatal != nil {
		return cty.NilVal, failure
	}
	document, err := p.document(auto, selecting("inputs"))
	if err != nil {
		return cty.NilVal, also(failure, err)
	}
	rest := inputs.part(withoutItems(written, value.Entries(document.get("inputs"))))
	rest.schema = inputs.schema
	return p.value(s, rest)
}

// withoutItems returns a copy of an object constructor, or of a merge of several, without the items that have these keys.
func withoutItems(expr hclsyntax.Expression, keys map[string]cty.Value) hclsyntax.Expression {
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return withoutItems(expr.Expression, keys)
	case *hclsyntax.ObjectConsExpr:
		rest := *expr
		rest.Items = slices.DeleteFunc(slices.Clone(expr.Items), func(item hclsyntax.ObjectConsItem) bool {
			key, diags := item.KeyExpr.Value(nil)
			if diags.HasErrors() || key.Type() != cty.String || key.IsNull() {
				return false
			}
			_, replaced := keys[key.AsString()]
			return replaced
		})
		return &rest
	case *hclsyntax.FunctionCallExpr:
		if isMerge(expr) {
			rest := *expr
			rest.Args = make([]hclsyntax.Expression, len(expr.Args))
			for i, arg := range expr.Args {
				rest.Args[i] = withoutItems(arg, keys)
			}
			return &rest
		}
	}
	return expr
}
