package hooks

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"furrow/internal/hclfile"
	"furrow/internal/ledger"
	"furrow/internal/patch"
	"furrow/internal/tfmodule"
)

// sortPatches makes the patches of the root module, and keeps those of child modules for after init.
func (r *Rendered) sortPatches(overlay map[string][]byte) error {
	var own []patch.Patch
	for _, p := range r.Patches {
		if p.Key == "" {
			own = append(own, p)
		} else {
			r.patches = append(r.patches, p)
		}
	}
	if len(own) == 0 {
		return nil
	}
	sources, err := r.handwritten(overlay)
	if err != nil {
		return err
	}
	edited, err := patch.Edit(sources, own)
	if err != nil {
		return err
	}
	if r.hook.InPlace {
		return hclfile.Err(hclfile.Errorf(own[0].Range, "Patch would edit your own files",
			"%s.%s is declared in this folder, which is not a working copy. Move the resource into a template, "+
				"where any argument may be computed.", own[0].Type, own[0].Name))
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		if !bytes.Equal(edited[name], sources[name]) {
			r.files = append(r.files, ledger.File{Name: name, Content: edited[name], Original: sources[name]})
		}
	}
	return nil
}

// handwritten returns the root module's Terraform files as they came, without those that furrow makes.
func (r *Rendered) handwritten(overlay map[string][]byte) (patch.Sources, error) {
	sources, err := patch.ReadSources(r.hook.Dir, r.hook.Engine.OpenTofu)
	if err != nil {
		return nil, err
	}
	maps.Copy(sources, overlay)
	for _, file := range r.files {
		delete(sources, file.Name)
	}
	maps.DeleteFunc(sources, func(_ string, content []byte) bool { return content == nil })
	return sources, nil
}

// Patch makes the patches of child modules, which init must have installed. It does nothing if they are in effect.
func (r *Rendered) Patch(context.Context) error {
	if r == nil {
		return nil
	}
	if err := r.hook.CheckModules(); err != nil {
		return err
	}
	if root := r.hook.root(); !r.frozen && patch.Compare(root, r.patches) != patch.InEffect {
		return patch.Install(root, r.patches)
	}
	return nil
}

// CheckModules fails if an installed child module has a template, which nothing would render. Rendered.Patch includes
// this check; for a root module without templates it belongs after init.
func (p PreRender) CheckModules() error {
	root := p.root()
	manifest, err := root.Manifest()
	if err != nil {
		return err
	}
	clean := map[string]bool{".": true}
	for _, record := range manifest.Modules {
		dir := patch.OriginalDir(root, record)
		if clean[dir] {
			continue
		}
		templates, _ := tfmodule.TemplateNames(root.Path(dir)) // the engine reports a missing module
		if clean[dir] = len(templates) == 0; clean[dir] {
			continue
		}
		if used, _ := manifest.InUse(record.Key); used {
			return fmt.Errorf("%s: %s has a template, but templates are rendered only in the root module: "+
				"move it there, or make this module a unit's source", filepath.Join(dir, templates[0]), tfmodule.Address(record.Key))
		}
	}
	return nil
}

// Written returns the files that this render puts in the root module, and its patches of child modules.
func (r *Rendered) Written() ([]ledger.File, []patch.Patch) {
	if r == nil {
		return nil, nil
	}
	return r.files, r.patches
}
