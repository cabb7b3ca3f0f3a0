package render

import "furrow/internal/tf/module"

func takesDependsOn(kind string) bool {
	return isResourceLike(kind) || kind == "module" || kind == "output"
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
	mayAdd := !traits.ConfiguresProviders // the engine refuses depends_on on such a call
	if mayAdd {
		list = append(list, s.instancesOf(b.reads)...)
	}
	if len(b.waits) > w.earlierWaits {
		list = append(list, deferredAddress)
	}
	if mayAdd && b.isStateful() {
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

// traits are those of the module that the instance calls, if it calls one.
func (w *writer) traits(s scope) module.Traits {
	traits, known := s.cache.traits[w.called]
	if !known && w.called.address != "" {
		traits = s.root().TraitsOf(module.Call{Name: w.instance.name, Source: w.called.address})
		s.cache.traits[w.called] = traits
	}
	return traits
}
