package unit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"furrow/hooks"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render/patch"
)

// contents returns the files that a render puts in the root module, and its patches of child modules.
func contents(rendered *hooks.Rendered) (files []workdir.File, patches []patch.Patch) {
	if rendered == nil {
		return nil, nil
	}
	for _, file := range rendered.Written {
		files = append(files, workdir.File(file))
	}
	return files, rendered.Patches
}

func (f Folder) summary(rendered *hooks.Rendered) string {
	if rendered == nil {
		return "No *" + module.TemplateSuffix + " templates in " + f.hook.Dir
	}
	var names []string
	for _, file := range rendered.Written {
		names = append(names, file.Name)
	}
	for _, p := range rendered.Patches {
		names = append(names, fmt.Sprintf("a patch of %s.%s.%s", module.CallAddress(p.Key), p.Type, p.Name))
	}
	if !rendered.Changed {
		return "Up to date in " + f.hook.Dir + ": " + strings.Join(names, ", ")
	}
	return "Rendered in " + f.hook.Dir + ": " + strings.Join(names, ", ")
}

// Print writes the rendered files and programs' outputs to w, and then each patch as a diff.
func (f Folder) Print(ctx context.Context, w io.Writer) error {
	rendered, err := f.draft(ctx)
	if err != nil {
		return err
	}
	if rendered == nil {
		f.hook.Log.Info(f.summary(nil))
		return nil
	}
	files, patches := contents(rendered)
	text := describeFiles(files)
	if len(patches) > 0 {
		diffs, err := f.describePatches(ctx, files, patches)
		if err != nil {
			return err
		}
		text = append(text, diffs...)
	}
	_, err = w.Write(text)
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

func (f Folder) describePatches(ctx context.Context, files []workdir.File, patches []patch.Patch) ([]byte, error) {
	finder, err := f.newModuleFinder(files)
	if err != nil {
		return nil, err
	}
	defer finder.close()
	var text []byte
	byKey := patch.ByKey(patches)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		dir, err := finder.find(ctx, byKey[key][0])
		if err != nil {
			return nil, err
		}
		original, err := patch.ReadSources(dir, f.hook.OpenTofu)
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

// Check reports whether Write would change nothing, and otherwise writes the difference to w.
func (f Folder) Check(ctx context.Context, w io.Writer) (upToDate bool, err error) {
	rendered, err := f.draft(ctx)
	if err != nil {
		return false, err
	}
	written, err := workdir.OpenLedger(f.hook.Dir)
	if err != nil {
		return false, err
	}
	files, patches := contents(rendered)
	changes, err := written.Changes(files)
	if err != nil {
		return false, err
	}
	var text []byte
	for _, change := range changes {
		text = append(text, describeChange(change)...)
	}
	if root := f.root(); patch.Compare(root, patches) != patch.InEffect {
		if initialized(root) {
			text = append(text, "The installed modules are not patched as the templates say.\n"...)
		} else {
			f.hook.Log.Warn("Patches of child modules are not part of the rendered files. Run furrow expand before the engine.")
		}
	}
	_, err = w.Write(text)
	return len(text) == 0, err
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
