package render

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/render/patch"
)

// A called module with templates is rendered like the root module, once for each call, with the call's arguments for
// its variables and its own part of the state. The result goes into a copy of the module. What waits in it defers the
// call, and its probes, targets and stages become the caller's, under the call's address.

// call is a module call that leads to templates.
type call struct {
	// block stands for the call among the blocks that wait. It is in no template.
	block     *block
	child     *module.Child
	names     *binding // of the item that the call is
	arguments hcl.Attributes
	providers hcl.Expression // as rendered; may be nil
	state     *state.File    // in the called module's terms

	instances []callInstance // those whose keys are known
	shared    Result         // the render that the engine gets
}

// callInstance is one instance of a call, and the render that it would get by itself.
type callInstance struct {
	address string
	Result
	// reads has what each variable is computed from, in the calling module.
	reads map[string][]string
}

// Child is the render of one module call.
type Child struct {
	patch.Render
	origins   []File // Render.Files, with the templates' paths from the root module
	addresses Addresses
}

// Renders lists the Children as package patch takes them.
func (r Result) Renders() (renders []patch.Render) {
	for _, child := range r.Children {
		renders = append(renders, child.Render)
	}
	return renders
}

// AllFiles lists Files, and those of the Children under the paths by which the engine knows them.
func (r Result) AllFiles() []File {
	all := slices.Clip(r.Files)
	for _, child := range r.Children {
		all = append(all, child.origins...)
	}
	return all
}

// callKey gives the key of a call that is named from this module, as a.b. The empty name is this module's own.
func (r *renderer) callKey(name string) string {
	if r.input.Called == nil {
		return name
	}
	return strings.TrimSuffix(r.input.Called.Key+"."+name, ".")
}

// renderCalls renders the modules that the plain files and the templates call.
func (r *renderer) renderCalls() {
	for _, written := range r.module.Calls() {
		if _, declared := r.plain["module."+written.Name]; !declared { // it overrides a rendered call
			continue
		}
		if written.Source == "" && written.SourceAttribute != nil { // OpenTofu takes variables there
			if source, _ := r.scope(nil, nil).evaluate(written.SourceAttribute.Expr, maskedView); isText(source) {
				written.Source = source.AsString()
			}
		}
		r.renderCall(written, nil, nil)
	}
	for _, b := range r.blocks() {
		for _, inst := range append(slices.Clip(b.instances), b.sample) {
			if inst != nil && len(inst.text) > 0 && inst.called.address != "" {
				r.renderCall(module.Call{Name: inst.name, Source: inst.called.address, Version: inst.called.version, Block: b.syntax.AsHCLBlock()}, b, inst)
			}
		}
	}
}

// renderTombstones renders the modules of the calls that have no instances left. Their objects are destroyed with that code.
func (r *renderer) renderTombstones(text []byte) {
	if !bytes.Contains(text, []byte("\nmodule ")) {
		return
	}
	for _, written := range module.CallsIn(parseBlocks(text)) {
		r.renderCall(written, nil, nil)
	}
}

// renderCall takes the template's block and instance too, if the call has those.
func (r *renderer) renderCall(written module.Call, b *block, inst *instance) {
	below := r.input.Modules.Below(r.input.Called, written)
	if len(below) == 0 || r.diags.HasErrors() {
		return
	}
	child, address := below[0], "module."+written.Name
	if module.IsLocal(child.Source) {
		r.localCalls = append(r.localCalls, recordOf(child))
	}
	hadTemplates := HasRoster(r.calledStates()[address])
	if !hadTemplates && !slices.ContainsFunc(below, needsRender) {
		return
	}
	r.readsDownloads = r.readsDownloads || slices.ContainsFunc(below, func(c *module.Child) bool { return !c.Local })
	if child.Faults.HasErrors() && (child.Local || !r.input.BeforeInit) {
		r.diags = append(r.diags, locatedIn(child, child.Faults, "")...)
	}
	if child.Module == nil || !module.IsLocal(child.Source) && child.Installed == nil {
		r.unfinished = r.unfinished || hadTemplates && !child.Local
		return // init has yet to download it
	}
	c := r.newCall(child, b, inst)
	before := len(r.diags)
	r.renderInstances(c)
	if r.diags[before:].HasErrors() && r.input.BeforeInit && !child.Local {
		r.diags = r.diags[:before]
		return
	}
	r.waitForCalled(c)
	r.calls = append(r.calls, c)
}

func recordOf(child *module.Child) module.Installed {
	return module.Installed{Key: child.Key, Source: child.Source, Dir: filepath.ToSlash(child.Dir)}
}

// needsRender reports whether a called module has templates, or refers to the local that only a render defines.
func needsRender(child *module.Child) bool {
	return child.HasTemplates() || child.Module != nil && Input{Module: child.Module, Called: child}.hasOwnWork()
}

// IsLacking reports whether one of some called modules needs a render, and the engine would read it without one.
func IsLacking(children []*module.Child) bool {
	return slices.ContainsFunc(children, func(child *module.Child) bool {
		return needsRender(child) && (child.Installed == nil || len(child.Installed.Templates) > 0 || child.Installed.Locals[renderedName] == nil)
	})
}

func (r *renderer) newCall(child *module.Child, b *block, inst *instance) *call {
	header := &hclsyntax.Block{Type: "module", Labels: []string{child.Name}, TypeRange: child.Block.DefRange, LabelRanges: []hcl.Range{child.Block.DefRange}, Body: &hclsyntax.Body{}}
	c := &call{block: &block{syntax: header, prefix: "module.", name: child.Name}, child: child, arguments: hcl.Attributes{}}
	bodies := []hcl.Body{child.Block.Body}
	for _, override := range r.module.Overrides {
		if override != child.Block && module.BlockAddress(override) == c.block.address() {
			bodies = append(bodies, override.Body)
		}
	}
	for _, body := range bodies {
		attrs, _ := body.JustAttributes() // it complains of nested blocks, and still returns the arguments
		maps.Copy(c.arguments, attrs)
		for _, lifecycle := range module.Blocks(body, "lifecycle") {
			if enabled := module.Attribute(lifecycle.Body, "enabled"); enabled != nil {
				c.arguments[enabledArgument] = enabled
			}
		}
	}
	providers := c.arguments["providers"]
	if inst != nil {
		if c.names = inst.names; providers != nil && b.syntax.Body.Attributes["providers"] != nil {
			providers = module.Attribute(parseBlocks(inst.text)[0].Body, "providers")
		}
	}
	if providers != nil {
		c.providers = providers.Expr
	}
	c.state = r.stateOf(c)
	return c
}

// renderInstance renders the called module for one value of each or count. key is empty without those.
func (r *renderer) renderInstance(c *call, names *binding, key string, kind instanceKind) callInstance {
	inst, in := callInstance{address: c.block.address() + key}, r.input
	in.Module, in.Called, in.State, in.Unmarked, in.Copied = c.child.Module, c.child, c.state, false, false
	in.Variables, in.passed, inst.reads = r.scope(c.block, names).passArguments(c, kind)
	in.Probed = r.calledAnswers()[inst.address]
	if kind == noInstance { // whatever the state has of it is about to be destroyed
		in.Destroys, in.vacant = true, true
	}
	var diags hcl.Diagnostics
	inst.Result, diags = Render(in)
	r.diags = append(r.diags, diags...)
	return inst
}

// waitForCalled defers a call if something in the called module is deferred.
func (r *renderer) waitForCalled(c *call) {
	if len(c.shared.Deferred) == 0 {
		return
	}
	first := c.shared.Deferred[0]
	w := wait{what: "module", at: c.block.syntax.DefRange(), within: first.Address + " in it is deferred: " + first.Reason, inherited: !c.shared.waitsUpstream}
	for _, deferred := range c.shared.Deferred {
		w.awaited = union(w.awaited, deferred.Awaited)
	}
	c.block.waits = append(c.block.waits, w)
}

// callBlocks lists the blocks that stand for the calls.
func (r *renderer) callBlocks() (blocks []*block) {
	for _, c := range r.calls {
		blocks = append(blocks, c.block)
	}
	return blocks
}

// addDeferredCalls adds what can be planned, probed and applied inside the deferred calls. It returns what their stages read here.
func (d deferral) addDeferredCalls(result *Result, separable bool) (reads []string) {
	for _, c := range d.calls {
		result.ReadsDeferred = result.ReadsDeferred || c.shared.ReadsDeferred
		waitsItself := func(name string) bool { return name != c.block.address() && d.seeds[name] }
		if len(c.shared.Deferred) == 0 || slices.ContainsFunc(d.graph.Needs(c.block.address()), waitsItself) {
			continue
		}
		for _, inst := range c.instances {
			if separable {
				result.Targets = append(result.Targets, within(inst.address, c.shared.Targets)...)
			}
			if !sameRender(inst.Result, c.shared) {
				continue
			}
			for _, probe := range inst.Probes {
				probe.Key = inst.address + "." + probe.Key
				result.Probes = append(result.Probes, probe)
			}
			result.Stage = append(result.Stage, within(inst.address, inst.Stage)...)
			for _, name := range inst.stageVariables {
				reads = append(reads, d.instancesOf(inst.reads[name])...)
			}
		}
	}
	return reads
}

// within gives the addresses that some of a called module have in its caller.
func within(instance string, addresses []string) []string {
	outer := make([]string, len(addresses))
	for i, address := range addresses {
		outer[i] = instance + "." + address
	}
	return outer
}

// calledAnswers has the answers to the probes of called modules, by the address of the call's instance.
func (r *renderer) calledAnswers() map[string]answers {
	if r.cache.answers == nil {
		r.cache.answers = map[string]answers{}
		for key, answer := range r.input.Probed {
			if instance, rest, ok := cutCall(key); ok {
				if r.cache.answers[instance] == nil {
					r.cache.answers[instance] = answers{}
				}
				r.cache.answers[instance][rest] = answer
			}
		}
	}
	return r.cache.answers
}

// cutCall takes module.m["a"].aws_instance.this apart into module.m["a"] and aws_instance.this.
func cutCall(address string) (instance, rest string, ok bool) {
	if !strings.HasPrefix(address, "module.") {
		return "", "", false
	}
	block, key, rest := splitText(address)
	rest, ok = strings.CutPrefix(rest, ".")
	return block + key, rest, ok
}

// hasCalledTemplates reports whether some module below this one has templates and is rendered.
func (r *renderer) hasCalledTemplates() bool {
	return slices.ContainsFunc(r.calls, func(c *call) bool { return c.shared.hasTemplates })
}

// isGuarded reports whether the module gets a guard, and as the root module an anchor.
func (r *renderer) isGuarded() bool {
	return len(r.templates) > 0 || r.input.Called == nil && r.hasCalledTemplates()
}

// mergeCalls adds the renders of the called modules to a result.
func (r *renderer) mergeCalls(result *Result) {
	result.hasTemplates = len(r.templates) > 0 || r.hasCalledTemplates()
	for _, c := range r.calls {
		result.Children = append(result.Children, c.shared.Children...)
		result.Patches = append(result.Patches, c.shared.Patches...)
		result.Expanded = append(result.Expanded, within(c.block.address(), c.shared.Expanded)...)
		result.NeedsState = result.NeedsState || c.shared.NeedsState
		result.LacksDownloads = result.LacksDownloads || c.shared.LacksDownloads
		r.readsDownloads = r.readsDownloads || c.shared.ReadsDownloads
		result.Addresses.addCall(c)
	}
	result.Patches = patchesOfItems(result.Patches, result.Children)
}

// patchesOfItems replaces each patch of a group in a called module by one for each of its items.
func patchesOfItems(patches []Patch, children []Child) (ofItems []Patch) {
	byKey := make(map[string]Addresses, len(children))
	for _, child := range children {
		byKey[child.Key] = child.addresses
	}
	for _, p := range patches {
		group := byKey[p.Key].groups[p.Type+"."+p.Name]
		if group == nil {
			ofItems = append(ofItems, p)
			continue
		}
		for _, item := range group.items {
			p.Name = strings.TrimPrefix(item.address, p.Type+".")
			ofItems = append(ofItems, p)
		}
	}
	return ofItems
}

// finishCalled turns the files of a called module into one of the Children, and drops what only a root module acts on.
func (r *renderer) finishCalled(result *Result) {
	called := r.input.Called
	if called == nil {
		return
	}
	if r.input.vacant {
		result.Deferred, result.Targets, result.Probes, result.Stage, result.ReadsDeferred = nil, nil, nil, nil, false
	}
	if len(result.Files) == 0 && !r.input.Copied {
		return
	}
	child := Child{Render: patch.Render{Key: called.Key, Dir: called.Dir, Files: patch.Sources{}, Records: r.localCalls, Root: r.input.Copied}, addresses: result.Addresses}
	for above := called; above != nil; above = above.Parent {
		if module.IsLocal(above.Source) {
			child.Records = append(child.Records, recordOf(above))
		}
	}
	for _, file := range result.Files {
		child.Files[file.Name] = file.Content
		for i := range file.Origins {
			file.Origins[i].Range.Filename = r.pathOf(file.Origins[i].Range.Filename)
		}
		file.Name = filepath.Join(patch.CopyDir(r.root(), called.Key), file.Name)
		child.origins = append(child.origins, file)
	}
	result.Files, result.Children = nil, append([]Child{child}, result.Children...)
}

// pathOf gives the path of one of the module's files from the root module.
func (r *renderer) pathOf(name string) string {
	if r.input.Called == nil {
		return name
	}
	return filepath.Join(r.input.Called.Dir, name)
}

// located marks a diagnostic whose file name is a path from the root module.
type located struct{}

// locatedDiagnostics names the folder and the call in the diagnostics of a called module.
func (r *renderer) locatedDiagnostics() hcl.Diagnostics {
	switch called := r.input.Called; {
	case called == nil:
		return r.diags
	case r.input.Copied || r.input.Validating:
		return locatedIn(called, r.diags, "")
	default:
		return locatedIn(called, r.diags, " The call is "+called.Address()+".")
	}
}

func locatedIn(called *module.Child, diags hcl.Diagnostics, note string) (all hcl.Diagnostics) {
	for _, diag := range diags {
		if diag.Extra != (located{}) {
			at := diag.Subject
			if at != nil {
				at = &hcl.Range{Filename: filepath.Join(called.Dir, at.Filename), Start: at.Start, End: at.End}
			}
			diag = &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: diag.Detail + note, Subject: at, Extra: located{}}
		}
		all = append(all, diag)
	}
	return all
}
