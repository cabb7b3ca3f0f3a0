// Package scaffold writes a new unit for a module, and lists the modules of a catalog to choose from.
package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/lang/syntax"
	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// A Request names a module and says what to make of it.
type Request struct {
	Dir       string // where relative sources and VarFiles start
	OutputDir string
	Module    string
	// The template is the first of Template, the module's .boilerplate folder, DefaultTemplate and the built-in one.
	Template, DefaultTemplate string

	RootFileName  string // empty: root.hcl if there is one above OutputDir, or else terragrunt.hcl
	NoIncludeRoot bool
	// The template's variables. Each file beats the one before it and the two fields above, and Vars beat all.
	VarFiles []string
	Vars     map[string]string

	Log *slog.Logger
}

// Run writes the unit and returns the paths of its files. It replaces no file that was there before, and a failure
// leaves none of its own. It sets the renderer's Fetch and Write.
func Run(ctx context.Context, fetcher *source.Fetcher, renderer boilerplate.Renderer, r Request) ([]string, error) {
	values, err := r.values()
	if err != nil {
		return nil, err
	}
	m, err := r.fetchModule(ctx, fetcher, renderer.Env, values)
	if err != nil {
		return nil, err
	}
	out := output{}
	if !m.isModule && m.kind != TemplateKind {
		copied, err := copyOf(m, r.OutputDir)
		if err != nil {
			return nil, err
		}
		return out.finish(out.store(copied))
	}
	template := cmp.Or(r.Template, m.ownTemplate(), r.DefaultTemplate)
	if template == "" {
		return out.finish(r.writeBuiltIn(out, m, values))
	}
	templateDir, err := fetcher.Fetch(ctx, template, r.Dir, renderer.Env)
	if err != nil {
		return nil, err
	}
	values["sourceUrl"], values["requiredVariables"], values["optionalVariables"] = m.source, m.required, m.optional
	renderer.Fetch, renderer.Write = fetcher.Fetch, out.write
	return out.finish(renderer.Render(ctx, templateDir, r.OutputDir, values))
}

func (r Request) values() (boilerplate.Values, error) {
	rootFile := "terragrunt.hcl"
	if existsAbove(r.OutputDir, "root.hcl") {
		rootFile = "root.hcl"
	}
	values := boilerplate.Values{"EnableRootInclude": !r.NoIncludeRoot, "RootFileName": cmp.Or(r.RootFileName, rootFile)}
	for _, file := range r.VarFiles {
		read, err := boilerplate.ReadValues(files.From(r.Dir, file))
		if err != nil {
			return nil, err
		}
		maps.Copy(values, read)
	}
	for name, text := range r.Vars {
		values[name] = boilerplate.ParseValue(text)
	}
	return values, nil
}

// existsAbove reports whether find_in_parent_folders(name) would succeed in dir.
func existsAbove(dir, name string) bool {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if files.Exists(filepath.Join(filepath.Dir(dir), name)) {
			return true
		}
	}
	return false
}

// fetchedModule is what a unit is made for.
type fetchedModule struct {
	source             string // with its version, as the new unit writes it
	dir, root          string // where its files are now, and the download that they are part of
	kind               Kind
	isModule           bool // Terraform files make it one, whatever else it holds.
	required, optional []input
}

func (r Request) fetchModule(ctx context.Context, fetcher *source.Fetcher, env proc.Env, values boilerplate.Values) (m fetchedModule, _ error) {
	pin, err := pinFor(values)
	if err != nil {
		return m, err
	}
	if m.source, err = fetcher.Pin(ctx, r.Module, r.Dir, env, pin); err != nil {
		return m, err
	}
	download, subdir, err := fetcher.FetchWhole(ctx, m.source, r.Dir, env)
	if err != nil {
		return m, err
	}
	m.root, m.dir = download.Dir, filepath.Join(download.Dir, subdir)
	m.kind = kindOf(m.dir)
	if m.isModule = m.kind == "" || hasTerraformFiles(m.dir); m.isModule {
		if m.required, m.optional, err = readInputs(m.dir); err != nil {
			return m, fmt.Errorf("cannot read the module: %w", err)
		}
	}
	if !filepath.IsAbs(m.source) {
		m.source = source.Rebase(m.source, r.Dir, r.OutputDir)
	}
	return m, nil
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

func (m fetchedModule) ownTemplate() string {
	if dir := filepath.Join(m.dir, templateFolder); files.Exists(dir) {
		return dir
	}
	if !m.isModule {
		return m.dir
	}
	return ""
}

// output holds the files written so far, and whether each is new. A template may replace those of its dependencies.
type output map[string]bool

// finish lists the files or, after a failure, deletes the new ones.
func (o output) finish(err error) ([]string, error) {
	if err == nil {
		return slices.Sorted(maps.Keys(o)), nil
	}
	for path, isNew := range o {
		if isNew {
			err = errors.Join(err, files.Remove(path))
		}
	}
	return nil, err
}

// write formats and stores the files, or none of them if one is not valid HCL or would replace a user's file.
func (o output) write(fileSet []boilerplate.File) error {
	for i, file := range fileSet {
		if strings.HasSuffix(file.Path, ".hcl") {
			if _, diags := syntax.Parse(file.Path, file.Content); diags.HasErrors() {
				return fmt.Errorf("the template does not render to valid HCL: %w", syntax.Err(diags))
			}
			fileSet[i].Content = hclwrite.Format(file.Content)
		}
	}
	return o.store(fileSet)
}

// store writes the files as they are, or none of them if one would replace a user's file.
func (o output) store(fileSet []boilerplate.File) error {
	for _, file := range fileSet {
		if _, err := os.Lstat(file.Path); err != nil || o[file.Path] {
			continue
		}
		if old, _ := os.ReadFile(file.Path); !bytes.Equal(old, file.Content) {
			return fmt.Errorf("%s exists already; move it away, or scaffold into another folder", file.Path)
		}
	}
	for _, file := range fileSet {
		if _, err := os.Lstat(file.Path); err == nil && !o[file.Path] {
			o[file.Path] = false // the user's own, with the same content
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
			return err
		}
		if err := files.Write(file.Path, file.Content, file.Mode); err != nil {
			return err
		}
		o[file.Path] = true
	}
	return nil
}
