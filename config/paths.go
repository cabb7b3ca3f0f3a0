package config

import (
	"context"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"strings"

	"furrow/internal/lang/value"
)

// A Literal is a stretch of plain text in a string of a unit's configuration, which may be a path or the end of one.
type Literal struct {
	Range hcl.Range // of Text, in the file as [furrow/internal/lang/syntax.Clean] leaves it
	Text  string
	// Prefix is what comes before Text. For "${get_repo_root()}/vpc" that is the repository's root, and for
	// find_in_parent_folders("vpc") it is the folder in which that was found, with a slash.
	Prefix string
	Open   bool // the string goes on after Text
	// IsEdge says that the string is a config_path or one of dependencies.paths, and so a path whatever it looks like.
	IsEdge bool
}

// Literals lists the literals of the unit's file and of those that it includes, as far as their prefixes can be
// evaluated without outputs. If an include is broken, it lists those of the unit's own file.
func (u *Unit) Literals(ctx context.Context) ([]Literal, error) {
	return ask(ctx, u, question{wholeFile: true}, func(p *pass) (found []Literal, _ error) {
		own, err := p.own(p.root)
		if err != nil {
			return nil, err
		}
		scopes, err := p.scopes(p.root)
		if err != nil {
			scopes = []*scope{own}
		}
		for _, s := range scopes {
			for e := range s.file.root.expressions() {
				if native, ok := e.syntax.(hclsyntax.Expression); ok {
					finder := &literalFinder{pass: p, scope: s, attribute: e, searched: map[hclsyntax.Node]string{}}
					_ = hclsyntax.VisitAll(native, finder.visit)
					found = append(found, finder.found...)
				}
			}
		}
		return found, context.Cause(ctx)
	})
}

// A literalFinder walks one attribute.
type literalFinder struct {
	pass      *pass
	scope     *scope
	attribute *expression
	searched  map[hclsyntax.Node]string // the arguments of find_in_parent_folders, with the folders that have them
	found     []Literal
}

func (f *literalFinder) visit(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		if name := searchedName(node); name != "" {
			path, _ := f.text(node)
			f.searched[node.Args[0]] = strings.TrimSuffix(path, name)
		}
	case *hclsyntax.TemplateExpr:
		f.addParts(node)
	}
	return nil
}

func (f *literalFinder) addParts(template *hclsyntax.TemplateExpr) {
	isEdge := f.attribute.name == "config_path" || f.attribute.name == "paths"
	for i, part := range template.Parts {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.Val.Type() != cty.String {
			continue
		}
		text, prefix := literal.Val.AsString(), f.searched[template]
		if !isEdge && prefix == "" && !strings.Contains(text, "/") && text != ".." || strings.Contains(text, "\n") {
			continue
		}
		if i > 0 {
			before := &hclsyntax.TemplateExpr{Parts: template.Parts[:i], SrcRange: template.SrcRange}
			if prefix, ok = f.text(before); !ok {
				return
			}
		}
		f.found = append(f.found, Literal{Range: literal.SrcRange, Text: text, Prefix: prefix, Open: i < len(template.Parts)-1, IsEdge: isEdge})
	}
}

func (f *literalFinder) text(expr hclsyntax.Expression) (text string, ok bool) {
	part := f.attribute.part(expr)
	part.inspect(f.pass.loader.bindings)
	v, err := f.pass.valueWithoutServices(f.scope, part)
	if v = value.Plain(v); err != nil || !v.IsKnown() || v.IsNull() || v.Type() != cty.String {
		return "", false
	}
	return v.AsString(), true
}
