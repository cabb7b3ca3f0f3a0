package hooks

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// fromSavedPlan takes the generated files out of a saved plan. The engine applies the plan's copies in any case, but on
// a fresh checkout init must see them too, or it would not install the providers and modules that they need.
// The folder stays as it is if the plan cannot be read, as an encrypted one cannot.
func (p PreRender) fromSavedPlan(path string, written *workdir.Ledger) *Rendered {
	r := &Rendered{Kept: true}
	planned, err := plannedFiles(p.Path(path))
	if err != nil {
		p.log().Debug("Keeping the last render, since the saved plan cannot be read: " + err.Error())
		return r
	}
	for _, file := range written.Files() {
		if !module.IsRendered(file.Name, file.Content) {
			r.Written = append(r.Written, file)
		}
	}
	preprocesses := p.mayPreprocess()
	for _, file := range planned {
		if module.IsRendered(file.Name, file.Content) {
			r.Files = append(r.Files, file)
			r.Written = append(r.Written, workdir.File{Name: file.Name, Content: file.Content})
		} else if _, err := os.Lstat(filepath.Join(p.Dir, file.Name)); err != nil && preprocesses { // an output, perhaps a sensitive one
			r.Written = append(r.Written, workdir.File{Name: file.Name, Content: file.Content, Secret: true})
		}
	}
	r.Expanded = p.expandedIn(r.Files)
	return r
}

// traceOrigins gives a plan's files the origins that errors are explained with, where the templates still render to
// the same text. It runs no program for that.
func (p PreRender) traceOrigins(ctx context.Context, planned []render.File, written *workdir.Ledger) {
	if len(planned) == 0 || p.mayPreprocess() {
		return
	}
	p.Log = nil
	fresh, err := p.draft(ctx, written)
	if err != nil {
		return
	}
	for i, file := range planned {
		for _, same := range fresh.Files {
			if same.Name == file.Name && bytes.Equal(same.Content, file.Content) {
				planned[i] = same
			}
		}
	}
}

// expandedIn lists the resources and module calls in rendered files that no template declares under their own names.
func (p PreRender) expandedIn(files []render.File) (addresses []string) {
	mod, diags := p.Load(".")
	if diags.HasErrors() {
		return nil
	}
	declared := map[string]bool{}
	for _, template := range mod.Templates {
		for _, address := range managedAddresses(template.Body) {
			declared[address] = true
		}
	}
	for _, file := range files {
		if parsed, diags := module.Parse(file.Name, file.Content); !diags.HasErrors() {
			addresses = append(addresses, managedAddresses(parsed.Body)...)
		}
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return declared[address] })
}

func managedAddresses(body hcl.Body) (addresses []string) {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "resource", LabelNames: []string{"type", "name"}}, {Type: "module", LabelNames: []string{"name"}},
	}})
	for _, block := range content.Blocks {
		addresses = append(addresses, module.BlockAddress(block))
	}
	return addresses
}

// mayPreprocess reports whether a template may have a preprocess block. It needs neither variables nor templates that parse.
func (p PreRender) mayPreprocess() bool {
	templates, _ := module.TemplateNames(p.Dir)
	return slices.ContainsFunc(templates, func(name string) bool {
		source, _ := module.Read(filepath.Join(p.Dir, name))
		return bytes.Contains(source, []byte("preprocess"))
	})
}

// plannedFiles reads the Terraform files of a saved plan's root module.
func plannedFiles(path string) (files []render.File, _ error) {
	snapshot, err := plan.ReadSnapshot(path)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(snapshot.Modules[""])) {
		if module.IsConfig(name, true) {
			files = append(files, render.File{Name: name, Content: snapshot.Modules[""][name]})
		}
	}
	return files, nil
}
