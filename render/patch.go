package render

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/render/patch"
)

// patch evaluates one item of a patch block. A patch of a whole group is one for each of its module calls.
func (r *renderer) patch(b *block, inst *instance) (patches []patch.Patch) {
	w := &writer{instance: inst, earlierWaits: len(b.waits)}
	s := r.scope(b, inst.names)
	calls := [][]string{nil}
	if expr := argument(b.syntax, "module"); expr != nil {
		calls = s.moduleCalls(expr)
	}
	w.body(s, b.syntax, "patch")
	if len(b.waits) > w.earlierWaits {
		return nil
	}
	if len(calls) > 0 && inst == b.instances[0] && !r.input.Validating { // for validation, generated files may be missing
		r.checkPatchedModule(b, r.callKey(strings.Join(calls[0], ".")))
	}
	body := w.formatted()
	for _, call := range calls {
		patches = append(patches, patch.Patch{
			Type: b.syntax.Labels[0], Name: b.syntax.Labels[1], Key: r.callKey(strings.Join(call, ".")), Body: body, Range: r.rangeOf(b),
		})
		if len(call) > 0 {
			r.notePatch(b, inst, call, body)
		}
	}
	r.noteGroupPatches(b, inst, body)
	if !b.patchesCall() {
		r.ownPatches = append(r.ownPatches, parseBlocks(fmt.Appendf(nil, "resource %q %q {\n%s}\n", b.syntax.Labels[0], b.syntax.Labels[1], body))...)
	}
	return patches
}

func (s scope) moduleCalls(expr hclsyntax.Expression) (calls [][]string) {
	list, ok := s.addresses(expr, "module")
	for _, text := range list {
		if !ok || text == deferredAddress {
			continue // a deferred group has no calls yet, and is not planned
		}
		path, _ := module.ParseAddress(text)
		names := callNames(path)
		if names == nil {
			s.errorf(expr.Range(), "Invalid module in patch", "%s is not a module call such as module.a or module.a.module.b. "+
				"All instances of a call with count or for_each share their code: to patch one of them, use expand for the call.", text)
		}
		calls = append(calls, names)
	}
	return calls
}

// callNames returns a and b for module.a.module.b, and nil for a path of any other form.
func callNames(path hcl.Traversal) (names []string) {
	for ; len(path) >= 2; path = path[2:] {
		name, ok := path[1].(hcl.TraverseAttr)
		if keyword := module.AddressStep(path[0]); !ok || keyword != "module" && keyword != ".module" {
			return nil
		}
		names = append(names, name.Name)
	}
	if len(path) > 0 {
		return nil
	}
	return names
}

// patchValue writes a variable, a local or an item that could not be folded. The patched module cannot refer to it.
func (s scope) patchValue(expr hclsyntax.Expression) string {
	val, ok := s.resolvePublic(expr, "patch")
	if !ok {
		return "null"
	}
	if !value.Writable(val) {
		s.errorf(expr.Range(), "Invalid value in patch", "It holds an infinite number, or text that is not UTF-8.")
		return "null"
	}
	return value.Literal(val, s.layout)
}

// usesPatched reports whether an expression in a patch refers to the patched module.
func (s scope) usesPatched(expr hclsyntax.Expression) bool {
	return s.mode != standalone && s.block.isPatch() && s.names.lookup(patch.Patched) == nil && patch.UsesPatched(expr)
}

// foldPatched writes a meta-argument that uses patched.value with the values of all else in it. Package patch
// evaluates the rest once it has the module.
func (s scope) foldPatched(expr hclsyntax.Expression, what string) string {
	for _, path := range s.analyze(expr).engineRefs {
		if subject, _ := module.Subject(path); path.RootName() == patch.Patched && subject != patch.Patched+".value" {
			s.errorf(path.SourceRange(), "Value is not known while rendering",
				"Of the patched module, %s can use only patched.value. Use what this module passes to that one instead.", what)
		}
	}
	s.withPatched = true
	return s.fold(expr)
}

// rangeOf gives the header of a block, with its file's path from the root module.
func (r *renderer) rangeOf(b *block) hcl.Range {
	at := b.syntax.DefRange()
	at.Filename = r.pathOf(at.Filename)
	return at
}
