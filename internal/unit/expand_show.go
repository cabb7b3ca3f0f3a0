package unit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"

	"github.com/rogpeppe/go-internal/diff"

	"furrow/hooks"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
	"furrow/render/patch"
)

// contents returns the files that a render puts in the root module, and its patches of child modules.
func contents(rendered *hooks.Rendered) (files []workdir.File, patches []patch.Patch) {
	if rendered == nil {
		return nil, nil
	}
	return rendered.Written, rendered.Patches
}

func (p *Prepared) summary(rendered *hooks.Rendered) string {
	if rendered == nil {
		return "No *" + module.TemplateSuffix + " templates in " + p.call.Dir
	}
	var names []string
	for _, file := range rendered.Written {
		names = append(names, file.Name)
	}
	for _, child := range rendered.Children {
		names = append(names, module.CallAddress(child.Key))
	}
	for _, made := range rendered.Patches {
		names = append(names, fmt.Sprintf("a patch of %s.%s.%s", module.CallAddress(made.Key), made.Type, made.Name))
	}
	if !rendered.Changed {
		return "Up to date in " + p.call.Dir + ": " + strings.Join(names, ", ")
	}
	return "Rendered in " + p.call.Dir + ": " + strings.Join(names, ", ")
}

// printRender writes the rendered files and programs' outputs to w, and then each patch as a diff.
func (p *Prepared) printRender(ctx context.Context, rendered *hooks.Rendered, w io.Writer) error {
	if rendered == nil {
		p.log().Info(p.summary(nil))
		return nil
	}
	files, patches := contents(rendered)
	text := describeFiles(slices.DeleteFunc(slices.Clone(files), func(file workdir.File) bool { return file.Name == render.ItemsFileName }))
	for _, child := range rendered.Children {
		for _, name := range slices.Sorted(maps.Keys(child.Files)) {
			if name != render.ItemsFileName {
				text = append(text, describeFiles([]workdir.File{{Name: path.Join(module.CallAddress(child.Key), name), Content: child.Files[name]}})...)
			}
		}
	}
	if len(patches) > 0 {
		diffs, err := p.describePatches(ctx, files, rendered.Renders(), patches)
		if err != nil {
			return err
		}
		text = append(text, diffs...)
	}
	_, err := w.Write(text)
	return err
}

// PrintWritten writes the files that an earlier render left in dir to w.
func PrintWritten(dir string, w io.Writer) error {
	written, err := workdir.OpenLedger(dir)
	if err == nil {
		_, err = w.Write(describeFiles(written.Files()))
	}
	return err
}

func describeFiles(files []workdir.File) []byte {
	var text, diffs []byte
	for _, file := range slices.SortedFunc(slices.Values(files), func(a, b workdir.File) int { return cmp.Compare(a.Name, b.Name) }) {
		switch {
		case file.Original != nil:
			diffs = append(diffs, diff.Diff(file.Name, file.Original, file.Name+" (patched)", file.Content)...)
		case file.Secret:
			text = fmt.Appendf(text, "# %s is not shown, because its program is sensitive.\n\n", file.Name)
		default:
			text = fmt.Appendf(text, "# %s\n%s\n\n", file.Name, bytes.TrimRight(file.Content, "\n"))
		}
	}
	return append(text, diffs...)
}

func (p *Prepared) describePatches(ctx context.Context, written []workdir.File, renders []patch.Render, patches []patch.Patch) ([]byte, error) {
	calls, err := p.draftCalls(written)
	if err != nil {
		return nil, err
	}
	var text []byte
	byKey := patch.ByKey(patches)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		original, err := p.unpatched(ctx, calls, renders, byKey[key][0])
		if err != nil {
			return nil, err
		}
		edited, err := patch.Edit(original, byKey[key])
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(edited)) {
			shown := path.Join(module.CallAddress(key), name)
			text = append(text, diff.Diff(shown, original[name], shown+" (patched)", edited[name])...)
		}
	}
	return text, nil
}

// unpatched returns the files of the module that a patch is for. calls are those of the root module.
func (p *Prepared) unpatched(ctx context.Context, calls []module.Call, renders []patch.Render, wanted patch.Patch) (patch.Sources, error) {
	var caller *module.Child
	for _, made := range renders { // each comes after its caller, so the nearest is the last
		if !strings.HasPrefix(wanted.Key+".", made.Key+".") {
			continue
		}
		_, sources, err := made.Sources(p.root())
		if err != nil || made.Key == wanted.Key {
			return sources, err
		}
		mod, diags := (&module.Module{OpenTofu: p.call.Engine.OpenTofu}).With(sources)
		if diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		caller, calls = &module.Child{Key: made.Key, Dir: made.Dir}, mod.Calls()
	}
	dir, err := p.findModule(ctx, caller, calls, wanted)
	if err != nil {
		return nil, err
	}
	return patch.ReadSources(dir, p.call.Engine.OpenTofu)
}

// draftCalls returns the module calls of a render that is not on disk.
func (p *Prepared) draftCalls(rendered []workdir.File) ([]module.Call, error) {
	written, err := workdir.OpenLedger(p.call.Dir)
	if err != nil {
		return nil, err
	}
	templates, err := module.TemplateNames(p.call.Dir)
	if err != nil {
		return nil, err
	}
	overlay := written.Pristine()
	for _, name := range templates { // what they declare is in the rendered files too
		overlay[name] = nil
	}
	for _, file := range rendered {
		overlay[file.Name] = file.Content
	}
	root, diags := p.root().LoadOver(".", overlay)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	return root.Calls(), nil
}

// findModule returns the directory of the module that a patch is for. The render may never have been initialized, so it
// downloads what is missing to the vault. caller makes the calls, and is nil for the root module.
func (p *Prepared) findModule(ctx context.Context, caller *module.Child, calls []module.Call, wanted patch.Patch) (string, error) {
	root, key := p.root(), wanted.Key
	for fetched := ""; ; {
		top, _, _ := strings.Cut(key, ".")
		if caller != nil {
			top, _, _ = strings.Cut(strings.TrimPrefix(key, caller.Key+"."), ".")
		}
		call, called := module.FindCall(calls, top)
		if !called {
			return "", patch.NotCalled(wanted)
		}
		var missing *module.Child
		for _, child := range root.Walker().Below(caller, call) {
			switch current := child.Module != nil && (child.Key == fetched || root.IsCurrent(child)); {
			case missing != nil || !strings.HasPrefix(key+".", child.Key+"."):
			case !current:
				missing = child
			case child.Key == key:
				return child.Module.Dir, nil
			}
		}
		switch {
		case missing == nil || module.IsLocal(missing.Source) || missing.Key == fetched:
			return "", patch.NotCalled(wanted)
		case missing.Computed:
			return "", fmt.Errorf("%s has a source that the engine computes: run init first", module.CallAddress(missing.Key))
		}
		var err error
		if root, err = p.runner.downloadModule(ctx, p.call, missing.Call); err != nil {
			return "", fmt.Errorf("fetching %s: %w", module.CallAddress(missing.Key), err)
		}
		caller, calls, key, fetched = nil, []module.Call{missing.Call}, missing.Name+strings.TrimPrefix(key, missing.Key), missing.Name
	}
}

// checkRender writes to w how the folder differs from a render, and returns ErrOutdated if it does.
func (p *Prepared) checkRender(rendered *hooks.Rendered, w io.Writer) error {
	written, err := workdir.OpenLedger(p.call.Dir)
	if err != nil {
		return err
	}
	made, patches := contents(rendered)
	changes, err := written.Changes(made)
	if err != nil {
		return err
	}
	var text []byte
	for _, change := range changes {
		if change.Name != render.ItemsFileName || len(change.Old) == 0 || change.New == nil { // its content depends on the state
			text = append(text, describeChange(change)...)
		}
	}
	if root := p.root(); patch.Compare(root, p.withInstalledItems(rendered), patches) != patch.InEffect {
		if files.Exists(root.DataPath(".")) {
			text = append(text, "The installed modules are not rendered and patched as the templates say.\n"...)
		} else {
			p.log().Warn("Renders and patches of called modules are not part of the rendered files. Run furrow expand before the engine.")
		}
	}
	if _, err = w.Write(text); err != nil || len(text) == 0 {
		return err
	}
	return forbidden{ErrOutdated} // no errors block may take a difference for a failure to retry
}

// withInstalledItems returns the renders of called modules, each with the items file of its installed copy. A check has
// not read the state on which that file depends.
func (p *Prepared) withInstalledItems(rendered *hooks.Rendered) (renders []patch.Render) {
	if rendered != nil {
		renders = rendered.Renders()
	}
	for i, made := range renders {
		if items, err := os.ReadFile(filepath.Join(p.root().Path(patch.CopyDir(p.root(), made.Key)), render.ItemsFileName)); err == nil {
			renders[i].Files = maps.Clone(made.Files)
			renders[i].Files[render.ItemsFileName] = items
		}
	}
	return renders
}

func describeChange(change workdir.Change) []byte {
	switch {
	case change.Secret:
		return fmt.Appendf(nil, "%s differs. It is not shown, because its program is sensitive.\n", change.Name)
	case len(change.Old)+len(change.New) == 0:
		return fmt.Appendf(nil, "%s is empty on one side and absent on the other.\n", change.Name)
	}
	return diff.Diff(change.Name, change.Old, change.Name+" (rendered)", change.New)
}
