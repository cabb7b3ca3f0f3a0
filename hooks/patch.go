package hooks

import (
	"maps"

	"furrow/internal/lang/syntax"
	"furrow/internal/unit/workdir"
	"furrow/render"
	"furrow/render/patch"
)

// patchRoot makes the patches of the root module, and keeps those of child modules for after init.
func (d *draft) patchRoot() error {
	var own, ofChildren []patch.Patch
	for _, p := range d.Patches {
		if p.Key == "" {
			own = append(own, p)
		} else {
			ofChildren = append(ofChildren, p)
		}
	}
	d.Patches = ofChildren
	if len(own) == 0 {
		return nil
	}
	sources, err := d.handwritten()
	if err != nil {
		return err
	}
	edited, err := patch.Edit(sources, own)
	if err != nil {
		return err
	}
	if d.hook.InPlace {
		return syntax.Err(syntax.Errorf(own[0].Range, "Patch would edit your own files",
			"%s.%s is declared in this folder, which is not a working copy. Move the resource into a template, "+
				"where any argument may be computed.", own[0].Type, own[0].Name))
	}
	for _, name := range d.PatchedFiles {
		d.Written = append(d.Written, workdir.File{Name: name, Content: render.MarkPatched(name, edited[name]), Original: sources[name]})
	}
	return nil
}

// handwritten returns the root module's Terraform files as they came, without those that furrow makes.
func (d *draft) handwritten() (patch.Sources, error) {
	sources, err := patch.ReadSources(d.hook.Dir, d.hook.OpenTofu)
	if err != nil {
		return nil, err
	}
	maps.Copy(sources, d.pristine)
	for _, file := range d.Written {
		delete(sources, file.Name)
	}
	maps.DeleteFunc(sources, func(_ string, content []byte) bool { return content == nil })
	return sources, nil
}

// Patch makes the patches of child modules, which init must have installed, unless they are in effect. It takes what
// Run returned, even nil.
func (p PreRender) Patch(rendered *Rendered) (err error) {
	if rendered != nil && !rendered.Kept && patch.Compare(p.Root, rendered.Renders(), rendered.Patches) != patch.InEffect {
		_, err = patch.Install(p.Root, rendered.Renders(), rendered.Patches)
	}
	return err
}
