package boilerplate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const maxDepth = 20 // of templates that depend on templates

// A Person answers a template's questions. One who is not interactive agrees to everything and is asked for no value.
type Person interface {
	Interactive() bool
	Ask(ctx context.Context, prompt string) (string, error)
	Confirm(ctx context.Context, question string) (bool, error)
}

// A Renderer renders templates, and the templates that they depend on.
type Renderer struct {
	// Fetch returns the folder of a dependency. A relative source starts at baseDir.
	Fetch  func(ctx context.Context, source, baseDir string, env proc.Env) (string, error)
	Person Person
	Env    proc.Env
	Output io.Writer // of hooks
	// Write stores the files of one template.
	Write func([]File) error

	NoShell, NoHooks, NoDependencyPrompt bool
}

// A File is a result of rendering.
type File struct {
	Path    string // absolute
	Content []byte
	Mode    os.FileMode
}

// Render renders the template folder from into the folder to.
func (r Renderer) Render(ctx context.Context, from, to string, values Values) error {
	return (&run{Renderer: r, ctx: ctx, from: from, to: to, values: maps.Clone(values), top: to}).render()
}

// A run is the rendering of one template. It holds the context for the sake of template functions.
type run struct {
	Renderer
	ctx      context.Context
	from, to string
	top      string // the first template's output folder, which no file may leave
	depth    int
	values   Values
	base     *template.Template // the functions and partials
}

func (r *run) render() error {
	c, err := readConfig(filepath.Join(r.from, configName))
	if err != nil {
		return err
	}
	r.base = template.New("").Option("missingkey=error").Funcs(r.functions())
	if err := r.settle(c.Variables); err != nil {
		return err
	}
	if err := r.loadPartials(c.Partials); err != nil {
		return err
	}
	if err := r.runHooks(c.Hooks.Before); err != nil {
		return err
	}
	for _, d := range c.Dependencies {
		if err := r.renderDependency(d); err != nil {
			return err
		}
	}
	files, err := r.renderFiles(c.SkipFiles)
	if err != nil {
		return err
	}
	if err := r.Write(files); err != nil {
		return err
	}
	return r.runHooks(c.Hooks.After)
}

func (r *run) loadPartials(globs []string) error {
	for _, glob := range globs {
		glob, err := r.expand("partials", glob)
		if err != nil {
			return err
		}
		if _, err := r.base.ParseGlob(files.From(r.from, glob)); err != nil {
			return explain(err)
		}
	}
	return nil
}

func (r *run) renderDependency(d dependency) error {
	if r.depth == maxDepth {
		return fmt.Errorf("templates depend on each other more than %d deep; does %s depend on itself?", maxDepth, d.Name)
	}
	skip, skipErr := r.holds(d.Name+"'s skip", d.Skip)
	if skip || skipErr != nil {
		return skipErr
	}
	source, sourceErr := r.expand(d.Name+"'s template-url", d.TemplateURL)
	folder, folderErr := r.expand(d.Name+"'s output-folder", d.OutputFolder)
	if err := cmp.Or(sourceErr, folderErr); err != nil {
		return err
	}
	if !r.NoDependencyPrompt {
		if ok, err := r.Person.Confirm(r.ctx, fmt.Sprintf("Also render the template's dependency %q?", d.Name)); !ok {
			return err
		}
	}
	child := &run{Renderer: r.Renderer, ctx: r.ctx, to: files.From(r.to, folder), top: r.top, depth: r.depth + 1}
	var err error
	if child.values, err = r.valuesFor(d); err != nil {
		return err
	}
	if child.from, err = r.Fetch(r.ctx, source, r.from, r.Env); err != nil {
		return fmt.Errorf("the template's dependency %s: %w", d.Name, err)
	}
	return child.render()
}

// valuesFor returns what a dependency inherits, then its own defaults, then what the user gave as DEPENDENCY.NAME.
func (r *run) valuesFor(d dependency) (Values, error) {
	values := Values{}
	if !d.Isolated {
		maps.Copy(values, r.values)
	}
	for _, v := range d.Variables {
		value, err := r.expandValue("the default of "+d.Name+"."+v.Name, v.Default)
		if err != nil {
			return nil, err
		}
		if v.Reference != "" {
			value = r.values[v.Reference]
		}
		if value != nil {
			values[v.Name] = value
		}
	}
	for name, value := range r.values {
		if name, ok := strings.CutPrefix(name, d.Name+"."); ok {
			values[name] = value
		}
	}
	return values, nil
}

// expand renders text. Errors quote what, and the line.
func (r *run) expand(what, text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	set, err := r.base.Clone()
	if err != nil {
		return "", err
	}
	parsed, err := set.New(what).Option("missingkey=error").Parse(text)
	if err != nil {
		return "", explain(err)
	}
	var out strings.Builder
	err = parsed.Execute(&out, r.values)
	return out.String(), err
}

func (r *run) holds(what, condition string) (bool, error) {
	text, err := r.expand(what, condition)
	return strings.TrimSpace(text) == "true", err
}

var undefinedFunction = regexp.MustCompile(`function "\w+" not defined`)

func explain(err error) error {
	if undefinedFunction.MatchString(err.Error()) {
		return fmt.Errorf("%w: furrow supports only part of the functions of Boilerplate and Sprig", err)
	}
	return err
}
