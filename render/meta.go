package render

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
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
	case kind == "output" && (name == "sensitive" || name == "ephemeral"):
		return s.literal(attr, cty.Bool), true
	case kind == "output" && (name == "description" || name == "deprecated"), kind == "provider" && name == "version":
		return s.literal(attr, cty.String), true
	case kind == "provider" && name == "alias":
		if w.instance.name == "" {
			return "", true
		}
		return value.Quote(w.instance.name), true
	case (resource || kind == "import") && name == "provider":
		s.beforePlan = "a block's provider"
		text = s.provider(attr.Expr)
		// A resource stands without its provider, as it is not planned. An import has no depends_on to see to that.
		w.omitted = w.omitted || kind == "import" && len(s.block.waits) > waits
		return text, true
	case kind == "module" && name == "providers":
		s.beforePlan = "a module's providers"
		text = s.providerMap(attr.Expr)
		w.noteCall(s, attr, text)
	case kind == "module" && (name == "source" || name == "version"):
		s.beforePlan = "a module's " + name
		text = w.moduleSource(s, attr)
		w.noteCall(s, attr, text)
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
		if attr.Name == "replace_triggered_by" && w.instance.rekeyed {
			list = append(list, rosterAddress)
		}
		return addressList(list), true
	case "prevent_destroy", "create_before_destroy", "destroy":
		text = s.literal(attr, cty.Bool)
		w.instance.protected = w.instance.protected || attr.Name == "prevent_destroy" && text == "true"
		w.instance.forgets = w.instance.forgets || attr.Name == "destroy" && text == "false"
		return text, true
	}
	return "", false
}

// moduleSource is where a module call finds its code.
type moduleSource struct{ address, version string }

// moduleSource computes a call's source or version.
func (w *writer) moduleSource(s scope, attr *hclsyntax.Attribute) string {
	val, ok := s.resolveAs(attr.Expr, attr.Name, cty.String)
	if !ok || val.IsNull() {
		return ""
	}
	if attr.Name == "source" {
		w.called.address = val.AsString()
	} else {
		w.called.version = val.AsString()
	}
	return value.Literal(val, value.OneLine)
}

// literal computes an argument in which the engine takes no reference.
func (s scope) literal(attr *hclsyntax.Attribute, ty cty.Type) string {
	if s.usesPatched(attr.Expr) {
		return s.foldPatched(attr.Expr, attr.Name)
	}
	val, ok := s.resolveAs(attr.Expr, attr.Name, ty)
	if !ok || val.IsNull() {
		return ""
	}
	return value.Literal(val, value.OneLine)
}
