package discover

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/tf/module"
)

// localModule returns the directory of a unit's module, or "" if its source is remote or unset.
func localModule(ctx context.Context, unit *config.Unit) (string, error) {
	address, err := unit.Source(ctx)
	if err != nil || address == "" {
		return "", err
	}
	return source.LocalDir(address, unit.Dir), nil
}

// localCalls returns the directories of the local modules that the files and templates in dir call.
func (f *footprints) localCalls(dir string) []string {
	dirs, _ := f.calls.Do(dir, func() (dirs []string, _ error) {
		mod, _ := module.Load(dir, true) // the engine reports a faulty module when its unit runs
		if mod == nil {
			return nil, nil
		}
		for _, file := range slices.Concat(mod.Files, mod.Templates) {
			for _, block := range module.Blocks(file.Body, "module", "name") {
				if call := localPrefix(module.Attribute(block.Body, "source")); call != "" {
					dirs = append(dirs, filepath.Join(dir, call))
				}
			}
		}
		return dirs, nil
	})
	return dirs
}

// localPrefix returns the local directory that a source names. For one that a template computes, such as
// "../sizes/${var.size}", that is the directory which holds every module it can come to.
func localPrefix(attribute *hcl.Attribute) string {
	if attribute == nil {
		return ""
	}
	unknowns := map[string]cty.Value{}
	for _, variable := range attribute.Expr.Variables() {
		unknowns[variable.RootName()] = cty.DynamicVal
	}
	value, _ := attribute.Expr.Value(&hcl.EvalContext{Variables: unknowns})
	if value.Type() != cty.String || value.IsNull() {
		return ""
	}
	call := value.Range().StringPrefix()
	if !value.IsKnown() {
		call, _ = path.Split(call)
	}
	if !module.IsLocal(call) {
		return ""
	}
	return call
}
