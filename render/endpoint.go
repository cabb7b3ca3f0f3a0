package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// endpoint computes from or to in a moved, removed or import block.
func (s scope) endpoint(attr *hclsyntax.Attribute, inst *instance) string {
	c, ok := s.endpointChain(attr.Expr, attr.Name)
	if !ok {
		return ""
	}
	if attr.Name == "from" {
		from, asItem := s.fromAddress(c)
		if asItem != "" && len(s.block.expands) > 0 {
			inst.from, inst.fromAsItem = from, asItem
		}
		return from
	}
	if subject, rest := c.subject(); s.groups[subject] != nil && len(rest) == 0 && s.block.syntax.Type == "moved" && len(s.block.expands) == 0 {
		return subject // each item adopts the instance with its key from there
	}
	list, ok := s.chainAddresses(c, "to")
	switch {
	case !ok:
	case len(list) != 1 || s.subgroup(attr.Expr) != nil:
		s.errorf(c.at, "Invalid address", "This is a group. Add a key for each of its expand blocks.")
	case list[0] == deferredAddress:
		s.waitForGroup(c)
	default:
		return list[0]
	}
	return ""
}

func (s scope) endpointChain(expr hclsyntax.Expression, what string) (chain, bool) {
	if conditional, ok := expr.(*hclsyntax.ConditionalExpr); ok {
		branch, ok := s.choose(conditional, what)
		if !ok {
			return chain{}, false
		}
		return s.endpointChain(branch, what)
	}
	if c, ok := chainOf(expr); ok && s.isAddress(expr, c, what) {
		return c, true
	}
	text, ok := s.addressText(expr, what)
	if !ok {
		return chain{}, false
	}
	path, ok := s.parsePath(text, expr.Range(), what)
	if !ok {
		return chain{}, false
	}
	return staticChain(path, expr.Range()), true
}

// addressText evaluates a string that is an address. What is interpolated after an underscore is a key, and follows
// the rule for names; what is interpolated after a quote stays within the quotes.
func (s scope) addressText(expr hclsyntax.Expression, what string) (cty.Value, bool) {
	template, ok := expr.(*hclsyntax.TemplateExpr)
	if !ok {
		return s.resolveAs(expr, what, cty.String)
	}
	text, quoted := "", false
	for _, part := range template.Parts {
		val, ok := s.resolveAs(part, what, cty.String)
		if !ok || val.IsNull() {
			return val, ok
		}
		piece := val.AsString()
		switch _, written := part.(*hclsyntax.LiteralValueExpr); {
		case written:
			quoted = quoted != (strings.Count(piece, `"`)%2 == 1)
		case quoted:
			piece = value.Quote(piece)
			piece = piece[1 : len(piece)-1]
		case strings.HasSuffix(text, "_"):
			piece = value.NameText(piece)
		}
		text += piece
	}
	return cty.StringVal(text), true
}

// fromAddress writes the from of a moved or removed block. Its keys name an item that is gone, or a group that is.
// Where nothing tells a former group from a former for_each, it gives the one and then the other.
func (s scope) fromAddress(c chain) (from, asItem string) {
	subject, rest := c.subject()
	native, ok := s.staticPath(c.root, c.steps, "from")
	if !ok {
		return "", ""
	}
	indexes := len(rest)
	if i := slices.IndexFunc(rest, func(st step) bool { return st.attribute() != "" }); i >= 0 {
		indexes = i
	}
	item := func(indexes int) string {
		keys := make([]string, indexes)
		for i := range keys {
			key, ok := s.staticKey(rest[i], "from")
			if !ok {
				return ""
			}
			keys[i] = keyString(key)
		}
		text, _ := s.staticPath(instanceName(subject, keys), rest[indexes:], "from")
		return text
	}
	group, to := s.groups[subject], argument(s.block.syntax, "to")
	same := to != nil && s.source(to.Range()) == s.source(c.at)
	switch {
	case group != nil && (same || indexes < len(group.expands)), indexes == 0:
		return native, "" // a native for_each of the group's name
	case group != nil:
		return item(len(group.expands)), ""
	case same || indexes > 1 || s.block.syntax.Type == "removed":
		return item(indexes), ""
	}
	return native, item(1)
}
