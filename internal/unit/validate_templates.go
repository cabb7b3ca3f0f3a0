package unit

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/render"
)

// localCode is as much of a unit's root module as can be read without a download or a working directory.
type localCode struct {
	unitDir string
	// root is the folder of a local source, or else the unit's.
	root  module.Root
	whole bool // the unit has no source, or a local one
	// module has the unit's own files laid over the source's. It is nil if they do not parse.
	module   *module.Module
	children []*module.Child
}

func (r *Runner) localCode(ctx context.Context, u *config.Unit, many bool) localCode {
	code := localCode{unitDir: u.Dir, root: module.Root{Dir: u.Dir, OpenTofu: true, Cache: &module.Cache{}}}
	if tf, err := u.Terraform(ctx); err == nil {
		address, err := r.settings.Source.Overrides.Apply(tf.Source, many)
		if code.whole = err == nil && address == ""; err == nil && !code.whole {
			if dir := source.LocalDir(address, u.Dir); files.IsDir(dir) {
				code.root.Dir, code.whole = dir, true
			}
		}
	}
	own, diags := module.Load(u.Dir, true)
	if diags.HasErrors() {
		return code
	}
	overlay := map[string][]byte{}
	for _, file := range slices.Concat(own.Files, own.Templates) {
		overlay[file.Name] = file.Source
	}
	if code.module, _ = code.root.LoadOver(".", overlay); code.module != nil {
		code.children = code.root.Below(code.module.WrittenCalls()...)
	}
	return code
}

// dirs lists the folders that hold the code.
func (c localCode) dirs() []string {
	dirs := []string{c.unitDir, c.root.Dir}
	for _, child := range c.children {
		if child.Local {
			dirs = append(dirs, c.root.Path(child.Dir))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// HasNothingToRender reports whether a unit is sure to have neither templates nor rendered files. That takes no output
// of a dependency and no download.
func (r *Runner) HasNothingToRender(ctx context.Context, job Job) bool {
	code := r.localCode(ctx, job.Unit, job.Many)
	return code.whole && code.module != nil &&
		!slices.ContainsFunc(code.children, func(child *module.Child) bool { return !child.Local }) &&
		!slices.ContainsFunc(code.dirs(), func(dir string) bool {
			templates, _ := module.TemplateNames(dir)
			plain, _ := module.ConfigNames(dir, true)
			return len(templates) > 0 || slices.ContainsFunc(plain, func(name string) bool { return module.IsRenderedFile(filepath.Join(dir, name)) })
		})
}

// templateMistakes finds what is wrong with the templates whatever the variables' values are. Mistakes in other
// Terraform files are left to the engine.
func (c localCode) templateMistakes() (all hcl.Diagnostics) {
	for _, dir := range c.dirs() {
		names, _ := module.TemplateNames(dir) // the engine reports a missing module
		for _, name := range names {
			_, diags := syntax.ParseFile(filepath.Join(dir, name))
			all = append(all, diags...)
		}
	}
	// Without its source, a unit's template may name groups that are not there.
	if all.HasErrors() || c.module == nil || !c.whole {
		return all
	}
	diags := render.CheckPlainFiles(c.module, c.children)
	if !diags.HasErrors() {
		_, diags = render.Render(render.Input{Module: c.module, Modules: c.root.Walker(), Validating: true})
	}
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError && diag.Subject != nil {
			at := *diag.Subject
			if at.Filename = filepath.Join(c.unitDir, diag.Subject.Filename); filepath.Dir(diag.Subject.Filename) != "." || !files.Exists(at.Filename) {
				at.Filename = c.root.Path(diag.Subject.Filename)
			}
			all = append(all, &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: diag.Detail, Subject: &at})
		}
	}
	return all
}
