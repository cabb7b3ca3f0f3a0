package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/render/address"
	"furrow/internal/render/literal"
	"furrow/internal/tfmodule"
)

// metaArgument computes an argument that the engine wants to be static. The text is empty if the argument is null,
// in error, or has to wait.
func (w *writer) metaArgument(s scope, kind string, attr *hclsyntax.Attribute) (text string, isMeta bool) {
	name, waits := attr.Name, len(s.block.waits)
	resource := isResourceLike(kind) || kind == "patch"
	switch {
	case kind == "lifecycle":
		return w.lifecycleArgument(s, attr)
	case kind == "patch" && name == "module":
		return "", true
	case resource && name == "depends_on":
		list, _ := s.addresses(attr.Expr, name)
		return addressList(list), true
	case kind == "provider" && name == "alias":
		if w.instance.name == "" {
			return "", true
		}
		return literal.String(w.instance.name), true
	case (resource || kind == "import") && name == "provider":
		s.early = "a block's provider"
		text = s.provider(attr.Expr)
		w.omitted = w.omitted || kind == "import" && len(s.block.waits) > waits
		return text, true
	case kind == "module" && name == "providers":
		s.early = "a module's providers"
		text = s.providerMap(attr.Expr)
	case kind == "module" && (name == "source" || name == "version"):
		s.early = "a module's " + name
		text = w.moduleSource(s, attr)
	case (kind == "moved" || kind == "removed") && name == "from", (kind == "moved" || kind == "import") && name == "to":
		text = s.endpoint(attr, w.instance)
	default:
		return "", false
	}
	w.omitted = w.omitted || len(s.block.waits) > waits
	return text, true
}

func (w *writer) lifecycleArgument(s scope, attr *hclsyntax.Attribute) (text string, isMeta bool) {
	switch attr.Name {
	case "ignore_changes", "replace_triggered_by":
		list, _ := s.addresses(attr.Expr, attr.Name)
		if slices.Contains(list, allAttributes) {
			return "all", true
		}
		return addressList(list), true
	case "prevent_destroy", "create_before_destroy", "destroy":
		text = s.flag(attr)
		w.instance.protected = w.instance.protected || attr.Name == "prevent_destroy" && text == "true"
		return text, true
	}
	return "", false
}

// moduleSource is where a module call finds its code.
type moduleSource struct{ address, version string }

// moduleSource computes a call's source or version.
func (w *writer) moduleSource(s scope, attr *hclsyntax.Attribute) string {
	value, ok := s.publicAs(attr.Expr, attr.Name, cty.String)
	if !ok || value.IsNull() {
		return ""
	}
	if attr.Name == "source" {
		w.called.address = value.AsString()
	} else {
		w.called.version = value.AsString()
	}
	return literal.Value(value, literal.OneLine)
}

// traits are those of the module that the instance calls, if it calls one.
func (w *writer) traits(s scope) tfmodule.Traits {
	traits, known := s.traits[w.called]
	if !known && w.called.address != "" {
		traits = s.root().TraitsOf(tfmodule.Call{Name: w.instance.name, Source: w.called.address})
		s.traits[w.called] = traits
	}
	return traits
}

func (s scope) flag(attr *hclsyntax.Attribute) string {
	value, ok := s.publicAs(attr.Expr, attr.Name, cty.Bool)
	if !ok || value.IsNull() {
		return ""
	}
	return literal.Value(value, literal.OneLine)
}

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
	value, ok := s.publicAs(expr, "providers", cty.Map(cty.String))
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
		return address.Format(path)
	}
	if value, ok := s.publicAs(expr.(*hclsyntax.ObjectConsKeyExpr).Wrapped, "providers", cty.String); ok {
		return s.providerName(value, expr.Range())
	}
	return ""
}

func (s scope) providerName(value cty.Value, at hcl.Range) string {
	path, _ := s.parsePath(value, at, "providers")
	return address.Format(path)
}

// endpoint computes from or to in a moved, removed or import block.
func (s scope) endpoint(attr *hclsyntax.Attribute, inst *instance) string {
	c, ok := s.endpointChain(attr.Expr, attr.Name)
	if !ok {
		return ""
	}
	if attr.Name == "from" {
		from, asItem := s.origin(c)
		if asItem != "" && len(s.block.expands) > 0 {
			inst.history = []string{asItem, from}
		}
		return from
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
		return s.publicAs(expr, what, cty.String)
	}
	text, quoted := "", false
	for _, part := range template.Parts {
		value, ok := s.publicAs(part, what, cty.String)
		if !ok || value.IsNull() {
			return value, ok
		}
		piece := value.AsString()
		switch _, written := part.(*hclsyntax.LiteralValueExpr); {
		case written:
			quoted = quoted != (strings.Count(piece, `"`)%2 == 1)
		case quoted:
			piece = literal.String(piece)
			piece = piece[1 : len(piece)-1]
		case strings.HasSuffix(text, "_"):
			piece = literal.Name(piece)
		}
		text += piece
	}
	return cty.StringVal(text), true
}

// origin writes the from of a moved or removed block. Its keys name an item that is gone, or a group that is.
// Where nothing tells a former group from a former for_each, it gives the one and then the other.
func (s scope) origin(c chain) (from, asItem string) {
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

func keyString(key cty.Value) string {
	if key.Type() == cty.Number {
		return literal.Number(key)
	}
	return key.AsString()
}
