package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// A tombstone is a group's block with no instances, at the address of objects that no item accounts for. The engine
// then destroys them as it would the instances of a dropped key: with the block's provider, prevent_destroy and
// destroy-time provisioners, or with those of the called module.
type tombstone struct {
	scope   scope // of the group, with iterators that have only keys
	address string
	note    string // a comment on the header's line, which the engine's errors quote

	// For a resource:
	provider     string
	protected    bool
	forgets      bool // it has destroy = false
	provisioners bool
	// For a module call, its source, version and providers:
	call map[string]string
}

// withheldSource stands in the roster for a source that has credentials.
const withheldSource = "withheld"

// noteCall keeps an argument of a module call for the roster, if it is the item's own.
func (w *writer) noteCall(s scope, attr *hclsyntax.Attribute, text string) {
	if len(s.block.expands) == 0 || !s.dependsOnItem(attr.Expr) {
		return
	}
	if attr.Name == "source" && holdsCredentials(w.called.address) {
		text = withheldSource
	}
	if w.instance.call == nil {
		w.instance.call = map[string]string{}
	}
	w.instance.call[attr.Name] = text
}

// callArguments are the arguments of a module call that decide how its objects are destroyed.
var callArguments = []string{"source", "version", "providers"}

// keyScope binds a group's iterators to keys alone. Without keys they are each.key or count.index, which is what the
// objects at the group's own address have.
func (r *renderer) keyScope(b *block, keys []string) scope {
	var names *binding
	own := "each.key"
	if b.syntax.Type == "resource" && argument(b.syntax, "count") != nil {
		own = "tostring(count.index)"
	}
	for i, x := range b.expands {
		key := newElement(cty.UnknownVal(cty.String), &provenance{}, func() string { return own })
		if len(keys) == len(b.expands) {
			key = knownElement(cty.StringVal(keys[i]), &provenance{})
		} else if len(keys) > 0 {
			key = knownElement(cty.StringVal(strings.Join(keys, "/")), &provenance{})
		}
		names = newIterator(x.name, names, 0, key, knownElement(cty.NullVal(cty.DynamicPseudoType), &provenance{}))
	}
	return r.scope(b, names)
}

func (s scope) dependsOnItem(expr hclsyntax.Expression) bool { return len(s.analyze(expr).names) > 0 }

// sharedArgument computes a meta-argument that is the same for all items. An absent one is empty.
func (s scope) sharedArgument(kind string, attr *hclsyntax.Attribute) (text string, shared bool) {
	if attr == nil || s.dependsOnItem(attr.Expr) {
		return "", attr == nil
	}
	waits := len(s.block.waits)
	text, _ = (&writer{instance: &instance{}}).metaArgument(s, kind, attr)
	return text, len(s.block.waits) == waits
}

// sharedProtection gives the prevent_destroy of a group of resources, if it is the same for all items.
func (s scope) sharedProtection() (protected, shared bool) {
	text, shared := s.sharedArgument("lifecycle", s.block.lifecycleAttribute("prevent_destroy"))
	return text == "true", shared
}

// forgets reports whether a group's resources have destroy = false, which engines that know it take to mean "leave the
// object as it is". own is the answer if that depends on the item.
func (s scope) forgets(own bool) bool {
	if text, shared := s.sharedArgument("lifecycle", s.block.lifecycleAttribute("destroy")); shared {
		return text == "false"
	}
	return own
}

// formerCall gives the callArguments of a module call that is gone, or else the name of one that nothing tells.
func (s scope) formerCall(recorded map[string]string) (call map[string]string, unknown string) {
	call = map[string]string{}
	for _, name := range callArguments {
		text, known := recorded[name]
		if !known {
			text, known = s.sharedArgument("module", s.block.syntax.Body.Attributes[name])
		}
		if !known || text == withheldSource {
			return nil, name
		}
		call[name] = text
	}
	return call, ""
}

// formerProvider gives the provider argument that leads to the configuration with which a resource was applied.
func (r *renderer) formerProvider(address string) (argument string, known bool) {
	used := slices.Collect(maps.Keys(r.stored.blocks[address].providers))
	path, err := module.ParseAddress(used[0]) // such as provider["registry.opentofu.org/hashicorp/aws"].west
	if err != nil || len(used) > 1 || len(path) < 2 {
		return "", false
	}
	index, ok := path[1].(hcl.TraverseIndex)
	if !ok || !isText(index.Key) {
		return "", false
	}
	name := r.localProviderName(index.Key.AsString())
	if len(path) == 2 && (strings.HasPrefix(address, name+"_") || strings.HasPrefix(address, name+".")) { // the type implies it
		return "", true
	}
	return name + module.FormatAddress(path[2:]), true
}

// localProviderName gives the name that the module has for a provider's full source address.
func (r *renderer) localProviderName(source string) string {
	if r.cache.providers == nil {
		asPlain := map[string][]byte{} // a template may have required_providers too
		for _, t := range r.templates {
			asPlain[t.Name], asPlain[t.renderedName()] = nil, t.Source
		}
		mod, _ := r.module.With(asPlain) // all of it has been parsed before
		r.cache.providers = cmp.Or(mod, r.module).Providers()
	}
	for _, provider := range r.cache.providers {
		if strings.HasSuffix(strings.ToLower("/"+source), strings.ToLower("/"+provider.Source)) {
			return provider.Name
		}
	}
	return source[strings.LastIndexByte(source, '/')+1:]
}

// write adds the block. It has the group's arguments, or the engine would miss those that are required.
func (t tombstone) write(p *page) {
	s, b := t.scope, t.scope.block
	w := &writer{instance: &instance{}}
	labels := append(slices.Clone(b.syntax.Labels[:len(b.syntax.Labels)-1]), strings.TrimPrefix(t.address, b.prefix))
	w.open(header(b.syntax, labels), b.syntax.DefRange())
	w.trail("# " + t.note)
	repeat, unknown := "for_each = {}", "each.value"
	if b.syntax.Type == "resource" && argument(b.syntax, "count") != nil { // a provisioner may use count.index
		repeat, unknown = "count = 0", "[][count.index]"
	}
	w.line(repeat, hcl.Range{})
	for _, name := range callArguments {
		if text := t.call[name]; text != "" {
			w.line(name+" = "+text, hcl.Range{})
		}
	}
	if t.provider != "" {
		w.line("provider = "+t.provider, hcl.Range{})
	}
	w.placeholders(s, b.syntax, unknown)
	if provisioners := b.destroyProvisioners(); t.provisioners && len(provisioners) > 0 {
		for _, inner := range slices.Concat(b.nested("connection"), provisioners) {
			w.nested(s, inner, "resource")
		}
	}
	var lifecycle string
	if t.protected {
		lifecycle += "prevent_destroy = true\n"
	}
	if t.forgets {
		lifecycle += "destroy = false\n"
	}
	if lifecycle != "" {
		w.line("lifecycle {\n"+lifecycle+"}", hcl.Range{})
	}
	w.line("depends_on = [local."+guardName+"]", hcl.Range{})
	w.close()
	for i := range w.origins {
		w.origins[i].Item = "an item that is gone"
	}
	p.gap = true
	p.include(w.formatted(), w.origins)
}

// placeholders writes the arguments and blocks of a body that are for the provider or the called module, with an
// unknown value for each argument that refers to more than variables. The engine only validates them.
func (w *writer) placeholders(s scope, syntax *hclsyntax.Block, unknown string) {
	var skipped []string
	switch {
	case syntax != s.block.syntax:
	case syntax.Type == "module":
		skipped = append([]string{"count", "for_each", "depends_on", "lifecycle"}, callArguments...)
	default:
		skipped = []string{"count", "for_each", "depends_on", "lifecycle", "provider", "provisioner", "connection"}
	}
	for _, e := range s.block.template.outline(syntax.Body, syntax.Range()) {
		switch {
		case e.block != nil && !isExpand(e.block) && !slices.Contains(skipped, e.block.Type):
			w.open(header(e.block, e.block.Labels), e.block.DefRange())
			w.placeholders(s, e.block, unknown)
			w.close()
		case e.attr == nil, slices.Contains(skipped, e.attr.Name), syntax.Type == "dynamic" && e.attr.Name == "iterator":
		case !slices.ContainsFunc(e.attr.Expr.Variables(), mayLeadToBlock): // a module's source may be computed from it
			w.line(e.attr.Name+" = "+s.source(e.attr.Expr.Range()), e.at)
		case syntax.Type == "dynamic" && e.attr.Name == "labels":
			labels, _ := hcl.ExprList(e.attr.Expr)
			w.line("labels = "+value.TupleOf(slices.Repeat([]string{`"label"`}, len(labels)), value.OneLine), e.at)
		default:
			w.line(e.attr.Name+" = "+unknown, e.at)
		}
	}
}

func mayLeadToBlock(reference hcl.Traversal) bool {
	return !slices.Contains([]string{"var", "path", "terraform"}, reference.RootName())
}

// checkDestroyProvisioners refuses what a tombstone could not write: of an item that is gone, only the key is left.
func (r *renderer) checkDestroyProvisioners(b *block) {
	provisioners := b.destroyProvisioners()
	if len(provisioners) == 0 {
		return
	}
	for _, inner := range slices.Concat(b.nested("connection"), provisioners) {
		for _, path := range module.References(inner.Body) {
			if name, _ := module.Subject(path); b.hasIterator(path.RootName()) && name != path.RootName()+".key" {
				r.errorf(path.SourceRange(), "Invalid reference from destroy provisioner", "It also runs for an item that has left the list, "+
					"so it can use only %s.key. Put anything else into an argument of the resource, and read that through self.", path.RootName())
				return
			}
		}
	}
}
