// Package render expands templates into Terraform files. It writes nothing and starts no process.
//
// A render has three steps. Each block's expand blocks are evaluated, which gives its instances. Each instance is
// written by splicing the template's source, with literals in place of what comes from the item. Last comes what depends on
// all instances: moved blocks, protection, the guard, and what can be planned if some block had to wait.
package render

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/render/patch"
)

// Limits, past which a template is refused.
const (
	maxItems   = 250_000   // in one render
	maxExpands = 16        // in one block
	maxBytes   = 256 << 20 // of all rendered files
)

// Render expands the templates of a module. Equal inputs give equal bytes. If there are errors, the result is empty,
// as it is without [Input.HasWork]. No diagnostic quotes a secret.
func Render(in Input) (Result, hcl.Diagnostics) {
	if in = in.withDefaults(); !in.HasWork() {
		return Result{}, nil
	}
	r := newRenderer(in)
	var result Result
	steps := []func(){
		r.declare,
		r.expandAll,
		r.checkNames,
		func() { result.Patches = r.writeAll() },
		r.writeSamples,
		r.renderCalls,
		r.importIntoCalls,
		func() { r.deferBlocks(&result) },
		func() { r.refusePartialRekeying(&result) },
		func() { r.assemble(&result) },
		func() { r.finishCalled(&result) },
	}
	for _, step := range steps {
		if step(); r.diags.HasErrors() {
			return Result{}, r.locatedDiagnostics()
		}
	}
	return result, r.locatedDiagnostics()
}

// renderer is the state of one render.
type renderer struct {
	input  Input
	module *module.Module
	diags  hcl.Diagnostics

	catalog
	stored stored
	items  int // made so far, for maxItems

	calls      []*call            // those that lead to templates
	localCalls []module.Installed // the records of all calls whose source is a path

	variables variables
	paths     cty.Value
	functions map[string]function.Function
	cache     cache

	// What the instances leave for the guard file.
	guard              guard
	hoisted            map[string]string               // the expressions of the locals that rendered blocks share, by name
	probes             map[string]Probe                // by key
	patchedProtection  map[string][]patchedProtection  // by the address of a call in this module
	patchedDestruction map[string][]patchedDestruction // likewise
	groupPatches       map[*block][]groupPatch         // by group
	ownPatches         []*hcl.Block                    // those of this module, each as a resource block
	readsDownloads     bool
	unfinished         bool // only a later render can tell whether some object may be destroyed
}

// cache holds what is the same for all items, and is worked out on first use.
type cache struct {
	locals        map[string]*local
	analyses      map[hcl.Expression]*analysis
	folded        map[foldKey]string
	traits        map[moduleSource]traits
	providers     []module.Provider
	dependencies  map[dependencyKey][]string
	callAnalyses  map[hcl.Expression]*analysis // of the arguments of calls
	states        map[string]*state.File
	answers       map[string]answers
	storedInCalls *Addresses
	departures    []storedItem
	formatter     formatter
	graph         *module.Graph // of the blocks as they are written
	cycles        map[[2]string]bool
}

func newRenderer(in Input) *renderer {
	in = in.withDefaults()
	mod := in.Module
	return &renderer{
		input:     in,
		module:    mod,
		catalog:   newCatalog(mod),
		stored:    readStored(in.State),
		variables: newVariables(mod, in),
		paths:     pathObject(in),
		functions: functionTable(in),
		cache: cache{
			locals:       map[string]*local{},
			analyses:     map[hcl.Expression]*analysis{},
			folded:       map[foldKey]string{},
			traits:       map[moduleSource]traits{},
			dependencies: map[dependencyKey][]string{},
			callAnalyses: map[hcl.Expression]*analysis{},
			formatter:    formatter{},
			cycles:       map[[2]string]bool{},
		},
		guard:              guard{inputs: map[string]bool{}},
		hoisted:            map[string]string{},
		probes:             map[string]Probe{},
		patchedProtection:  map[string][]patchedProtection{},
		patchedDestruction: map[string][]patchedDestruction{},
		groupPatches:       map[*block][]groupPatch{},
	}
}

func (r *renderer) root() module.Root { return r.input.Modules.Root }

func (r *renderer) errorf(at hcl.Range, summary, detail string, args ...any) {
	r.diags = append(r.diags, syntax.Errorf(at, summary, detail, args...)...)
}

func (r *renderer) warn(at hcl.Range, summary, detail string) {
	r.diags = append(r.diags, &hcl.Diagnostic{Severity: hcl.DiagWarning, Summary: summary, Detail: detail, Subject: &at})
}

func (r *renderer) expandAll() {
	for _, b := range r.blocks() {
		r.expand(b)
		r.checkDestroyProvisioners(b)
	}
}

// writeAll gives each instance its text, and returns those of patch blocks.
func (r *renderer) writeAll() (patches []patch.Patch) {
	size := 0
	for _, b := range r.blocks() {
		for _, inst := range b.instances {
			before := len(r.diags)
			if b.isPatch() {
				patches = append(patches, r.patch(b, inst)...)
			} else {
				r.write(b, inst)
			}
			if size += len(inst.text); size > maxBytes {
				r.errorf(b.syntax.DefRange(), "Rendered files are too large",
					"With this block they pass the limit of %d MiB. Does each item refer to all items of another group?", maxBytes>>20)
				return nil
			}
			if r.diags[before:].HasErrors() {
				break // the other items would mostly repeat the mistake
			}
		}
	}
	return patches
}

// place names a range for a message about another one.
func place(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line)
}
