package render

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// traits say what a called module, or one below it, does that matters to its caller.
type traits struct {
	configuresProviders bool // so the engine refuses depends_on and for_each on the call
	readsData           bool // so a depends_on on the call can delay a read
	// protects is set if every instance of the module has an object with prevent_destroy.
	protects bool
	// protected has the type and name of each resource whose prevent_destroy is not plainly false.
	protected []string
	// minds is set if it may matter that the module's code is there when its objects are destroyed, because of a
	// prevent_destroy, a destroy = false or a destroy-time provisioner.
	minds bool
	// missing is set if some of its code is not downloaded yet. It is then taken to read data and to mind.
	missing bool
	deleted bool // it is a local module whose folder is gone
}

// traitsOf looks at the module of a call, whose arguments are given as they are rendered.
func (r *renderer) traitsOf(name string, called moduleSource) traits {
	t, known := r.cache.traits[called]
	if known || called.address == "" {
		return t
	}
	for _, child := range r.input.Modules.Below(r.input.Called, module.Call{Name: name, Source: called.address}) {
		r.readsDownloads = r.readsDownloads || !child.Local
		if child.Module == nil {
			t.readsData, t.minds, t.missing = true, true, t.missing || !child.Local
			t.deleted = t.deleted || child.Parent == r.input.Called && module.IsLocal(child.Source) && !files.IsDir(r.root().Path(child.Dir))
			continue
		}
		for _, block := range slices.Concat(child.Module.Blocks, child.Module.Overrides) {
			t.note(block, isAlwaysCalled(child, r.input.Called))
		}
		for _, block := range child.Module.TemplateBlocks() {
			if t.note(block, false); block.Type == "module" || block.Type == "patch" { // what these lead to depends on the call
				t.readsData, t.minds = t.readsData || block.Type == "module", true
			}
		}
	}
	r.cache.traits[called] = t
	return t
}

func (b *block) lacksDownload() bool {
	return slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.traits.missing })
}

func (t *traits) note(block *hcl.Block, alwaysCalled bool) {
	switch block.Type {
	case "provider": // one that has only an alias declares what the caller passes in
		_, diags := block.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}}})
		t.configuresProviders = t.configuresProviders || diags.HasErrors()
	case "data":
		t.readsData = true
	case "resource", "removed":
		t.minds = t.minds || slices.ContainsFunc(module.Blocks(block.Body, "provisioner", "type"), runsOnDestroy)
		for _, lifecycle := range module.Blocks(block.Body, "lifecycle") {
			t.minds = t.minds || module.Attribute(lifecycle.Body, "destroy") != nil
			if attr := module.Attribute(lifecycle.Body, "prevent_destroy"); attr != nil {
				val, _ := attr.Expr.Value(nil) // one that is computed may be either
				if !val.RawEquals(cty.False) {
					t.protected, t.minds = append(t.protected, module.BlockAddress(block)), true
				}
				t.protects = t.protects || val.RawEquals(cty.True) && alwaysCalled && !mayBeAbsent(block)
			}
		}
	}
}

func runsOnDestroy(provisioner *hcl.Block) bool {
	when := module.Attribute(provisioner.Body, "when")
	return when != nil && isKeyword(when.Expr, "destroy")
}

// isAlwaysCalled reports whether each instance of the topmost call, which caller makes, has an instance of a child.
func isAlwaysCalled(child, caller *module.Child) bool {
	return child.Parent == caller || !child.Parent.HasTemplates() && !mayBeAbsent(child.Block) && isAlwaysCalled(child.Parent, caller)
}

// mayBeAbsent reports whether a resource or a module call may have no instance.
func mayBeAbsent(block *hcl.Block) bool {
	isOptional := func(lifecycle *hcl.Block) bool { return module.Attribute(lifecycle.Body, "enabled") != nil }
	return module.Attribute(block.Body, "count") != nil || module.Attribute(block.Body, "for_each") != nil ||
		slices.ContainsFunc(module.Blocks(block.Body, "lifecycle"), isOptional)
}

// traitsOfCall is traitsOf for the callArguments of a tombstone.
func (r *renderer) traitsOfCall(name string, call map[string]string) traits {
	text := func(source string) string {
		for _, block := range parseBlocks([]byte("call {\nvalue = " + source + "\n}\n")) {
			if attr := module.Attribute(block.Body, "value"); attr != nil {
				if val, _ := attr.Expr.Value(nil); isText(val) {
					return val.AsString()
				}
			}
		}
		return ""
	}
	return r.traitsOf(name, moduleSource{text(call["source"]), text(call["version"])})
}
