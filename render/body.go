package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/render/literal"
)

// writer writes one instance.
type writer struct {
	page
	instance *instance
	// waited is the number of the block's waits before this instance.
	waited int
	// omitted is set if an argument has to wait that the block is not valid without.
	omitted bool
	called  moduleSource // empty unless the block is a module call
}

func (r *renderer) write(b *block, inst *instance) {
	w := &writer{instance: inst, waited: len(b.waits)}
	s := r.scope(b, inst.names)
	inst.history = s.history(inst)
	switch b.syntax.Type {
	case "variable", "terraform": // neither can refer to anything that folds, except a variable to itself
		w.line(s.source(b.syntax.Range()), b.syntax.Range())
	default:
		w.open(header(b.syntax, b.labels(inst)), b.syntax.DefRange())
		w.body(s, b.syntax, b.syntax.Type)
		w.close()
	}
	if w.omitted {
		b.waits[len(b.waits)-1].omits = true
		return
	}
	inst.text, inst.origins = r.formatter.format(w.text), w.origins
	r.bytes += len(inst.text)
	item := inst.names.item()
	for i := range inst.origins {
		inst.origins[i].Address, inst.origins[i].Item = inst.address, item
	}
}

func (b *block) labels(inst *instance) []string {
	labels := b.syntax.Labels
	if len(b.expands) == 0 || len(labels) == 0 || b.syntax.Type == "provider" {
		return labels
	}
	return append(slices.Clone(labels[:len(labels)-1]), inst.name)
}

func header(syntax *hclsyntax.Block, labels []string) string {
	text := syntax.Type
	for _, label := range labels {
		text += " " + literal.String(label)
	}
	return text
}

// body writes what is in a block. The kind is the block's type if the engine defines its arguments, and else empty.
func (w *writer) body(s scope, syntax *hclsyntax.Block, kind string) {
	entries := s.block.template.outline(syntax.Body, syntax.Range())
	ordered := syntax == s.block.syntax && takesDependsOn(kind)
	written := false
	for i, e := range entries {
		w.gap = w.gap || e.spaced
		switch {
		case e.comment != "" && e.trailing && written:
			w.trail(e.comment)
		case e.comment != "":
			w.line(e.comment, hcl.Range{})
			written = false
		case e.block != nil && isExpand(e.block):
			written = w.entry(e, "")
		case e.block != nil:
			w.nested(s, e.block, kind)
			written = true
		case ordered && e.attr.Name == "depends_on":
			// What it has to list is only known when all else is written.
			written = w.entry(e, "")
			if !slices.ContainsFunc(entries[i+1:], func(later entry) bool { return later.comment == "" }) {
				written, ordered = w.dependsOn(s), false
			}
		default:
			written = w.entry(e, w.argument(s, syntax, kind, e.attr))
		}
	}
	if ordered {
		w.gap = true
		w.dependsOn(s)
	}
}

// entry writes an argument, unless its value is empty, after those of its comments that were folded away.
func (w *writer) entry(e entry, value string) (written bool) {
	for _, comment := range e.inner {
		if !strings.Contains(value, comment) {
			w.line(comment, hcl.Range{})
		}
	}
	if value != "" {
		w.line(e.attr.Name+" = "+value, e.at)
	}
	return value != ""
}

func takesDependsOn(kind string) bool {
	return isResourceLike(kind) || kind == "module" || kind == "output"
}

func isResourceLike(kind string) bool {
	return kind == "resource" || kind == "data" || kind == "ephemeral"
}

func (w *writer) nested(s scope, syntax *hclsyntax.Block, outer string) {
	kind := ""
	switch t := syntax.Type; {
	case t == "dynamic", outer == "check" && t == "data", outer != "" && (t == "lifecycle" || t == "provisioner"):
		kind = t
	case outer != "" && (t == "precondition" || t == "postcondition" || t == "assert"):
		kind = "assert"
	}
	s.lazy = s.lazy || s.block.maySkipBody()
	if kind == "provisioner" && outer == "resource" && len(s.block.expands) > 0 && isKeyword(argument(syntax, "when"), "destroy") {
		s.errorf(syntax.DefRange(), "Destroy-time provisioner under expand", "An item that leaves the list takes its block "+
			"with it, so this would never run for it. Use for_each for this resource instead.")
	}
	w.open(header(syntax, syntax.Labels), syntax.DefRange())
	if kind == "dynamic" {
		w.dynamic(s, syntax)
	} else {
		w.body(s, syntax, kind)
	}
	w.close()
}

// dynamic writes a dynamic block. Its iterator is not in scope in for_each.
func (w *writer) dynamic(s scope, syntax *hclsyntax.Block) {
	iterator := strings.Join(syntax.Labels, "")
	if expr := argument(syntax, "iterator"); expr != nil {
		iterator = hcl.ExprAsKeyword(expr)
	}
	inner := s.shadow(iterator)
	inner.names.strict = !s.lazy
	w.body(inner.lazily(), syntax, "dynamic")
}

func isKeyword(expr hclsyntax.Expression, keyword string) bool {
	if expr == nil {
		return false
	}
	quoted, _ := expr.Value(nil)
	return hcl.ExprAsKeyword(expr) == keyword || isText(quoted) && quoted.AsString() == keyword
}

// maySkipBody reports whether the engine may make no instance of the block.
func (b *block) maySkipBody() bool {
	return b.repeatsNatively() || slices.ContainsFunc(b.syntax.Body.Blocks, func(inner *hclsyntax.Block) bool {
		return inner.Type == "lifecycle" && argument(inner, "enabled") != nil
	})
}

// argument returns the value to write for an argument. It is empty if the argument is to be left out.
func (w *writer) argument(s scope, syntax *hclsyntax.Block, kind string, attr *hclsyntax.Attribute) string {
	if text, isMeta := w.metaArgument(s, kind, attr); isMeta {
		return text
	}
	repeats := attr.Name == "for_each" || attr.Name == "count"
	switch {
	case kind == "dynamic" && attr.Name == "iterator", kind == "provisioner" && (attr.Name == "when" || attr.Name == "on_failure"):
		return s.source(attr.Expr.Range())
	case kind == "dynamic" && repeats:
		s.names, s.lazy = s.names.outer, !s.names.strict
	case kind == "assert" && attr.Name == "condition":
		return s.condition(attr.Expr)
	case kind == "assert":
		s.lazy = true // a message may well use what only a failed condition makes valid
	case syntax == s.block.syntax && !repeats:
		s.lazy = s.block.maySkipBody()
	}
	s.untyped = !repeats && s.block.hasSchema()
	return s.value(attr.Expr)
}

// hasSchema reports whether a provider gives the block's arguments their types.
func (b *block) hasSchema() bool {
	kind := b.syntax.Type
	return kind == "provider" || isResourceLike(kind) && !strings.HasPrefix(b.syntax.Labels[0], "terraform_")
}

// value folds the whole of an argument. Like the engine's fmt, it unwraps a string that is one interpolation.
func (s scope) value(expr hclsyntax.Expression) string {
	wrap, ok := expr.(*hclsyntax.TemplateWrapExpr)
	if !ok {
		return s.fold(expr)
	}
	text := s.value(wrap.Wrapped)
	if at := wrap.Wrapped.Range(); at.Start.Line != at.End.Line {
		return enclose(text)
	}
	return text
}

// condition folds the condition of a check. The engine refuses one that refers to nothing.
func (s scope) condition(expr hclsyntax.Expression) string {
	text := s.value(expr)
	folded, diags := hclsyntax.ParseExpression([]byte(text+"\n"), "", hcl.InitialPos)
	if diags.HasErrors() || len(folded.Variables()) > 0 || len(expr.Variables()) == 0 {
		return text
	}
	if text != "true" && text != "false" {
		text = "(" + endHeredoc(text) + ")"
	}
	if s.inPatch() {
		return `path.module != "" && ` + text
	}
	return "local." + renderedName + " && " + text
}

// dependsOn writes the author's depends_on, with the guards, what probes read, and the stub for what has to wait.
func (w *writer) dependsOn(s scope) (written bool) {
	b, at := s.block, s.block.syntax.DefRange()
	var list []string
	if attr := b.syntax.Body.Attributes["depends_on"]; attr != nil {
		list, _ = s.addresses(attr.Expr, "depends_on")
		at = attr.SrcRange
	}
	traits := w.traits(s)
	b.holdsProtected = b.holdsProtected || traits.PreventsDestroy
	ordered := !traits.ConfiguresProviders
	if ordered {
		list = append(list, s.instancesOf(b.reads)...)
	}
	if len(b.waits) > w.waited {
		list = append(list, deferredAddress)
	}
	if ordered && b.isGuarded() {
		if b.facts.count() > 0 {
			list = append(list, "local."+b.guardName())
		}
		list = append(list, "local."+guardName)
	}
	if len(list) > 0 {
		w.line("depends_on = "+addressList(list), at)
	}
	return len(list) > 0
}

// instancesOf replaces the groups among some addresses by their instances.
func (r *renderer) instancesOf(addresses []string) (instances []string) {
	for _, address := range addresses {
		switch group := r.groups[address]; {
		case group == nil:
			instances = append(instances, address)
		case group.root == nil:
			instances = append(instances, deferredAddress)
		default:
			instances = append(instances, group.root.addresses()...)
		}
	}
	return instances
}

// addressList writes addresses in brackets, each once.
func addressList(list []string) string {
	seen := make(map[string]bool, len(list))
	list = slices.DeleteFunc(list, func(address string) bool {
		defer func() { seen[address] = true }()
		return seen[address]
	})
	if len(list) > 3 {
		return literal.List(list)
	}
	return literal.Tuple(list, literal.OneLine)
}
