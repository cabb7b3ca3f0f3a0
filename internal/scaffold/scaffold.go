// Package scaffold writes the configuration of a new unit for a module.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/source"
)

// A Request names a module and says what to make of it.
type Request struct {
	Dir       string // where relative sources start
	OutputDir string
	Module    string
	// The template is the first of Template, the module's .boilerplate folder, DefaultTemplate and the built-in one.
	Template, DefaultTemplate string

	RootFileName  string
	NoIncludeRoot bool
	Values        boilerplate.Values // the user's, which win over the two above
}

// Run writes the unit and returns the paths of its files. It replaces no file that was there before.
// It sets the renderer's Fetch and Write.
func Run(ctx context.Context, fetcher *source.Fetcher, renderer boilerplate.Renderer, r Request) ([]string, error) {
	values := boilerplate.Values{"EnableRootInclude": !r.NoIncludeRoot, "RootFileName": r.RootFileName}
	maps.Copy(values, r.Values)
	pin, err := pinFor(values)
	if err != nil {
		return nil, err
	}
	module, err := fetcher.Pin(ctx, r.Module, r.Dir, renderer.Env, pin)
	if err != nil {
		return nil, err
	}
	moduleDir, err := fetcher.Fetch(ctx, module, r.Dir, renderer.Env)
	if err != nil {
		return nil, err
	}
	required, optional, err := readInputs(moduleDir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the module: %w", err)
	}
	if !filepath.IsAbs(module) {
		module = source.Rebase(module, r.Dir, r.OutputDir)
	}

	out := output{}
	template := cmp.Or(r.Template, ownTemplate(moduleDir), r.DefaultTemplate)
	if template == "" {
		config, err := builtIn(module, values, required, optional)
		if err != nil {
			return nil, err
		}
		err = out.write([]boilerplate.File{{Path: filepath.Join(r.OutputDir, "terragrunt.hcl"), Content: config, Mode: 0o644}})
		return out.paths(), err
	}
	templateDir, err := fetcher.Fetch(ctx, template, r.Dir, renderer.Env)
	if err != nil {
		return nil, err
	}
	values["sourceUrl"], values["requiredVariables"], values["optionalVariables"] = module, required, optional
	renderer.Fetch, renderer.Write = fetcher.Fetch, out.write
	err = renderer.Render(ctx, templateDir, r.OutputDir, values)
	return out.paths(), err
}

func pinFor(values boilerplate.Values) (source.Pin, error) {
	text := func(name string) string {
		if values[name] == nil {
			return ""
		}
		return fmt.Sprint(values[name])
	}
	pin := source.Pin{Ref: text("Ref")}
	switch kind := text("SourceUrlType"); kind {
	case "git-ssh":
		pin.SSHUser = cmp.Or(text("SourceGitSshUser"), "git")
	case "", "git-https":
	default:
		return pin, fmt.Errorf("the variable SourceUrlType is %q; use git-https or git-ssh", kind)
	}
	return pin, nil
}

func ownTemplate(moduleDir string) string {
	dir := filepath.Join(moduleDir, ".boilerplate")
	if _, err := os.Stat(dir); err != nil {
		return ""
	}
	return dir
}
