// Package render expands templates into Terraform files. It writes nothing and starts no process.
//
// A render has three steps. Each block's expand blocks are evaluated, which gives its instances. Each instance is
// written by splicing the template's source, with literals in place of what is known. Last comes what depends on
// all instances: moved blocks, protection, the guard, and what can be planned if some block had to wait.
package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/hclfile"
	"furrow/internal/patch"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
)

// Limits, past which a template is refused.
const (
	maxItems   = 250_000   // in one render
	maxExpands = 16        // in one block
	maxBytes   = 256 << 20 // of all rendered files
)

// Render expands the templates of a module. Equal inputs give equal bytes. If there are errors, there is no result.
func Render(in Input) (Result, hcl.Diagnostics) {
	if len(in.Module.Templates) == 0 {
		return Result{}, nil
	}
	r := newRenderer(in)
	var result Result
	steps := []func(){
		r.declare,
		r.expandAll,
		r.checkNames,
		func() { result.Patches = r.writeAll() },
		func() { r.settle(&result) },
		func() { r.assemble(&result) },
	}
	for _, step := range steps {
		if step(); r.diags.HasErrors() {
			return Result{}, r.diags
		}
	}
	return result, r.diags
}

// renderer is the state of one render.
type renderer struct {
	Input
	diags hcl.Diagnostics

	templates []*template
	groups    map[string]*block // the blocks with expand that expressions can name, by address
	providers map[string]*block // the provider blocks with expand, by NAME.ALIAS
	declared  map[string]bool   // the addresses in plain files; found on first use
	items     int
	bytes     int

	variables views
	functions map[string]function.Function
	locals    map[string]*local
	analyses  map[hcl.Expression]*analysis
	folded    map[foldKey]string
	formatter formatter

	guarded  map[string]bool        // the variables and locals whose values were used
	facts    facts                  // what else was used, unless it comes from a resource
	hoisted  map[string]string      // the locals that rendered blocks share
	probes   map[string]probeSource // by key
	explicit explicitMoves

	traits           map[moduleSource]tfmodule.Traits
	protectedByPatch map[string]bool // by the address of a call in this module
}

func newRenderer(in Input) *renderer {
	if in.Workspace == "" {
		in.Workspace = "default"
	}
	return &renderer{
		Input:     in,
		groups:    map[string]*block{},
		providers: map[string]*block{},
		variables: variableViews(in),
		functions: functionTable(in),
		locals:    map[string]*local{},
		analyses:  map[hcl.Expression]*analysis{},
		folded:    map[foldKey]string{},
		formatter: formatter{},
		guarded:   map[string]bool{},
		hoisted:   map[string]string{},
		probes:    map[string]probeSource{},

		traits:           map[moduleSource]tfmodule.Traits{},
		protectedByPatch: map[string]bool{},
	}
}

func (r *renderer) root() tfmodule.Root {
	return tfmodule.Root{Dir: r.Module.Dir, Env: proc.Env{"TF_DATA_DIR": r.DataDir}, OpenTofu: r.OpenTofu}
}

// blocks lists the top-level blocks of all templates, in the order of their source.
func (r *renderer) blocks() (all []*block) {
	for _, t := range r.templates {
		all = append(all, t.blocks...)
	}
	return all
}

func (r *renderer) errorf(at hcl.Range, summary, detail string, args ...any) {
	r.diags = append(r.diags, hclfile.Errorf(at, summary, detail, args...)...)
}

func (r *renderer) expandAll() {
	for _, b := range r.blocks() {
		r.expand(b)
	}
}

func (r *renderer) writeAll() (patches []patch.Patch) {
	for _, b := range r.blocks() {
		for _, inst := range b.instances {
			before := len(r.diags)
			if b.syntax.Type == "patch" {
				patches = append(patches, r.patch(b, inst)...)
			} else {
				r.write(b, inst)
			}
			if r.bytes > maxBytes {
				r.errorf(b.syntax.DefRange(), "Rendered files are too large",
					"With this block they pass the limit of %d MiB. Does each item refer to all items of another group?", maxBytes>>20)
				return nil
			}
			if len(r.diags) > before {
				break // the other items would mostly repeat the mistake
			}
		}
	}
	return patches
}

func (r *renderer) assemble(result *Result) {
	r.warnOfInnerProtection()
	r.explicit = r.explicitMoves()
	for _, t := range r.templates {
		result.Files = append(result.Files, r.file(t))
	}
	result.Files = append(result.Files, r.bookkeeping(result))
	slices.SortFunc(result.Files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })

	for _, b := range r.blocks() {
		if len(b.expands) > 0 && b.isGuarded() && b.root != nil {
			result.Expanded = append(result.Expanded, b.root.addresses()...)
		}
	}
	slices.Sort(result.Expanded)
}

// place names a range for a message about another one.
func place(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line)
}

// isSequence reports whether values of a type have elements without keys.
func isSequence(ty cty.Type) bool {
	return ty.IsListType() || ty.IsTupleType() || ty.IsSetType()
}

// isMapping reports whether values of a type have elements with string keys.
func isMapping(ty cty.Type) bool {
	return ty.IsMapType() || ty.IsObjectType()
}
