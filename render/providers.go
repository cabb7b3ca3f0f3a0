package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
)

func (s scope) provider(expr hclsyntax.Expression) string {
	list, _ := s.addresses(expr, "provider")
	if len(list) > 1 {
		s.errorf(expr.Range(), "Invalid provider", "This names %d configurations. Pick one, as in NAME.ALIAS[KEY].", len(list))
	}
	return strings.Join(list, "")
}

func (s scope) providerMap(expr hclsyntax.Expression) string {
	pairs := s.providerPairs(expr)
	if len(pairs) == 0 {
		return ""
	}
	return "{\n" + strings.Join(pairs, "\n") + "\n}"
}

// providerPairs gives the lines of a providers argument, such as "aws = aws.by_region_eu".
func (s scope) providerPairs(expr hclsyntax.Expression) (pairs []string) {
	add := func(inModule, here string) {
		if inModule != "" && here != "" {
			pairs = append(pairs, inModule+" = "+here)
		}
	}
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return s.providerPairs(e.Expression)
	case *hclsyntax.ConditionalExpr:
		if branch, ok := s.choose(e, "providers"); ok {
			return s.providerPairs(branch)
		}
		return nil
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			inModule, here := s.providerKey(item.KeyExpr), s.provider(item.ValueExpr)
			if name, _, _ := strings.Cut(inModule, "."); name == nullProvider && hcl.ExprAsKeyword(item.ValueExpr) == name {
				here = name
			}
			add(inModule, here)
		}
		return pairs
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "merge" && !e.ExpandFinal {
			return s.mergedProviders(e.Args)
		}
	}
	value, ok := s.resolveAs(expr, "providers", cty.Map(cty.String))
	if !ok || value.IsNull() {
		return nil
	}
	for it := value.ElementIterator(); it.Next(); {
		key, name := it.Element()
		here, _ := s.parsedAddresses(name, expr.Range(), "provider")
		add(s.providerName(key, expr.Range()), strings.Join(here, ""))
	}
	return pairs
}

func (s scope) mergedProviders(maps []hclsyntax.Expression) (pairs []string) {
	for _, expr := range maps {
		for _, pair := range s.providerPairs(expr) {
			key, _, _ := strings.Cut(pair, "=")
			pairs = append(slices.DeleteFunc(pairs, func(earlier string) bool { return strings.HasPrefix(earlier, key) }), pair)
		}
	}
	return pairs
}

// providerKey gives the name that a provider has in the called module.
func (s scope) providerKey(expr hclsyntax.Expression) string {
	if path, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
		return module.FormatAddress(path)
	}
	if value, ok := s.resolveAs(expr.(*hclsyntax.ObjectConsKeyExpr).Wrapped, "providers", cty.String); ok {
		return s.providerName(value, expr.Range())
	}
	return ""
}

func (s scope) providerName(value cty.Value, at hcl.Range) string {
	path, _ := s.parsePath(value, at, "providers")
	return module.FormatAddress(path)
}
