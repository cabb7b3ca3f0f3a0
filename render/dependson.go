package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

func takesDependsOn(kind string) bool {
	return isResourceLike(kind) || kind == "module" || kind == "output"
}

// dependsOn writes the author's depends_on, with what the block's lists read, the guards, and the stub for what has to wait.
func (w *writer) dependsOn(s scope) (written bool) {
	b, at := s.block, s.block.syntax.DefRange()
	traits := s.traitsOf(w.instance.name, w.called)
	w.instance.traits = traits
	// A read waits for changes to the resources in its depends_on, and through a local for all that those depend on.
	reads := b.syntax.Type == "data" || traits.readsData
	var list []string
	if attr := b.syntax.Body.Attributes["depends_on"]; attr != nil {
		list, at = s.authorsDependencies(attr.Expr, reads), attr.SrcRange
	}
	if traits.readsData || traits.configuresProviders { // the engine refuses depends_on on the latter
		w.unordered = s.impliedDependencies(false)
	} else {
		list = append(list, s.impliedDependencies(reads)...)
	}
	if len(b.waits) > w.earlierWaits {
		list = append(list, deferredAddress)
	}
	if b.syntax.Type == "resource" {
		list = append(list, "local."+guardName)
	} else if b.syntax.Type == "module" && !traits.configuresProviders {
		list = append(list, "local."+checksName)
	}
	if len(list) > 0 {
		w.line("depends_on = "+addressList(list), at)
	}
	return len(list) > 0
}

// authorsDependencies computes a depends_on argument. What is the same for all items is computed once.
func (s scope) authorsDependencies(expr hclsyntax.Expression, direct bool) (list []string) {
	parts := []hclsyntax.Expression{expr}
	if tuple, ok := expr.(*hclsyntax.TupleConsExpr); ok {
		parts = tuple.Exprs
	}
	for _, part := range parts {
		key := dependencyKey{block: s.block, expr: part, direct: direct}
		addresses, done := s.cache.dependencies[key]
		if !done {
			var ok bool
			addresses, ok = s.addresses(part, "depends_on")
			if addresses = s.bundle(addresses, direct); ok && !s.dependsOnItem(part) {
				s.cache.dependencies[key] = addresses
			}
		}
		list = append(list, addresses...)
	}
	return list
}

// impliedDependencies lists what the block's lists read, which for_each would wait for, and the guard that checks them.
func (s scope) impliedDependencies(direct bool) (list []string) {
	b := s.block
	for _, read := range union(slices.Clone(b.reads), s.listReads()) {
		key := dependencyKey{block: b, read: read, direct: direct}
		if _, done := s.cache.dependencies[key]; !done {
			s.cache.dependencies[key] = nil
			if s.waitsFor(read) {
				s.cache.dependencies[key] = s.bundle(s.instancesOf([]string{read}), direct)
			}
		}
		list = append(list, s.cache.dependencies[key]...)
	}
	if b.facts.count() > 0 && b.isStateful() {
		list = append(list, "local."+b.guardName())
	}
	return list
}

// listReads lists the resources, data sources and modules that the for_each of the expand blocks read.
func (s scope) listReads() []string {
	if s.block.listReads == nil {
		var lists []*analysis
		for _, x := range s.block.expands {
			lists = append(lists, s.analyze(x.forEach))
		}
		s.block.listReads = append([]string{}, readsOf(lists...)...)
	}
	return s.block.listReads
}

// waitsFor reports whether a block is to depend on something that its lists read.
func (s scope) waitsFor(read string) bool {
	b := s.block
	if b.syntax.Type == "data" { // for_each delays a read only for a managed resource that it names itself
		names := func(x *expansion) bool { return slices.Contains(s.analyze(x.forEach).reads, read) }
		return !strings.HasPrefix(read, "module.") && slices.ContainsFunc(b.expands, names)
	}
	// The items of two groups may refer to each other, which for_each would refuse as a cycle.
	return slices.Contains(b.reads, read) || !s.leadsTo(read, b.address())
}

// dependencyKey identifies a part of a depends_on that all items of a block share.
type dependencyKey struct {
	block  *block
	expr   hclsyntax.Expression
	read   string
	direct bool
}

// bundle puts one local in the place of many addresses, so that N items that wait for M others take N + M references.
// If the dependencies must be direct, it does so only for module calls, which the engine looks through in any case.
func (s scope) bundle(addresses []string, direct bool) []string {
	isResource := func(address string) bool { return !strings.HasPrefix(address, "module.") }
	if len(addresses) <= maxInlineGroup || len(s.block.expands) == 0 || direct && slices.ContainsFunc(addresses, isResource) {
		return addresses
	}
	return []string{s.hoist("length(" + value.ListOf(addresses) + ")")}
}

// topLevel writes a block of a template. A depends_on that leads to a resource would delay the data sources of a called
// module whenever that resource changes, and so replace what is made from them. Such a call waits through its arguments.
func (w *writer) topLevel(s scope) {
	b, diags := s.block, len(s.diags)
	w.open(header(b.syntax, b.labels(w.instance)), b.syntax.DefRange())
	w.body(s, b.syntax, b.syntax.Type)
	w.close()
	if len(w.unordered) > 0 && w.after == "" && len(s.diags) == diags && len(b.waits) == w.earlierWaits {
		*w = writer{instance: w.instance, earlierWaits: w.earlierWaits, after: s.hoist("length(" + addressList(w.unordered) + ")")}
		w.topLevel(s)
	}
}

// ordered makes an argument of a module call wait for w.after.
func (w *writer) ordered(kind, name, text string) string {
	if w.after == "" || text == "" || kind != "module" || slices.Contains(callArguments, name) {
		return text
	}
	return "[" + enclose(text) + ", " + w.after + "][0]"
}
