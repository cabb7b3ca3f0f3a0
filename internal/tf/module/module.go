// Package module reads a Terraform module as the engine does, as far as furrow needs to: its files, variables and their
// values, references, module calls, providers, lock file and backend. Judging the rest is left to the engine.
package module

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
)

// Module is one directory of Terraform files and templates. Callers share it and must not change it.
type Module struct {
	Dir              string
	OpenTofu         bool    // it was read by the rules of OpenTofu, not of Terraform
	Files, Templates []*File // sorted by name

	// Variables and Locals include the templates' own, with override files applied.
	Variables map[string]*Variable
	Locals    map[string]*hcl.Attribute

	// Blocks are the top-level blocks of Files, except for those of override files, which are in Overrides.
	Blocks, Overrides []*hcl.Block

	// Outputs is set by WithOutputs.
	Outputs map[string]Output

	byName map[string]*File
	cache  *Cache
}

// Load reads what the user wrote in dir: Terraform files and templates, but not the files that furrow rendered.
func Load(dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	return Root{Dir: dir, OpenTofu: openTofu}.Load(".")
}

// LoadRendered reads what the engine reads in dir: rendered files are among Files, and there are no templates.
func LoadRendered(dir string, openTofu bool) (*Module, hcl.Diagnostics) {
	return Root{Dir: dir, OpenTofu: openTofu}.LoadRendered(".")
}

// Load is the function of that name for a directory that is given as for Root.Path.
func (r Root) Load(dir string) (*Module, hcl.Diagnostics) { return r.LoadOver(dir, nil) }

// LoadOver is Load, with the files of overlay in place of those on disk. A nil content stands for no file.
func (r Root) LoadOver(dir string, overlay map[string][]byte) (*Module, hcl.Diagnostics) {
	dir = r.Path(dir)
	return r.load(dir, overlay, func(name string) bool {
		return IsTemplate(name) || IsConfig(name, r.OpenTofu) && !IsRenderedFile(filepath.Join(dir, name))
	})
}

// LoadRendered is the function of that name for a directory that is given as for Root.Path.
func (r Root) LoadRendered(dir string) (*Module, hcl.Diagnostics) {
	return r.load(r.Path(dir), nil, func(name string) bool { return IsConfig(name, r.OpenTofu) })
}

// Parse is LoadRendered for files that are given by their names, such as those inside a saved plan.
func (r Root) Parse(sources map[string][]byte) (*Module, hcl.Diagnostics) {
	return (&Module{Dir: r.Dir, OpenTofu: r.OpenTofu, cache: r.Cache}).With(sources)
}

func (r Root) load(dir string, overlay map[string][]byte, wanted func(string) bool) (*Module, hcl.Diagnostics) {
	names, err := listFiles(dir, wanted)
	if err != nil {
		return nil, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot read the module", Detail: err.Error() + "."}}
	}
	var diags hcl.Diagnostics
	sources := make(map[string][]byte, len(names))
	for _, name := range unshadowed(names) {
		source, more := Read(filepath.Join(dir, name))
		diags = append(diags, more...)
		sources[name] = source
	}
	if diags.HasErrors() {
		return nil, diags
	}
	maps.Copy(sources, overlay)
	return (&Module{Dir: dir, OpenTofu: r.OpenTofu, cache: r.Cache}).With(sources)
}

// With returns the module as it would be with these files in its directory. A nil content stands for no file.
// Only the given files are parsed. A rendered file does not belong beside its template: both would declare its locals.
func (m *Module) With(sources map[string][]byte) (*Module, hcl.Diagnostics) {
	next := &Module{Dir: m.Dir, OpenTofu: m.OpenTofu, Outputs: m.Outputs, cache: m.cache, byName: map[string]*File{}}
	maps.Copy(next.byName, m.byName)
	var diags hcl.Diagnostics
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if sources[name] == nil || !IsConfig(name, m.OpenTofu) && !IsTemplate(name) {
			delete(next.byName, name)
			continue
		}
		parsed, more := m.cache.parse(name, sources[name])
		if diags = append(diags, more...); !more.HasErrors() {
			next.byName[name] = &File{Name: name, Source: parsed.Bytes, Body: parsed.Body}
		}
	}
	if diags.HasErrors() {
		return nil, diags
	}
	if diags = append(diags, next.index()...); diags.HasErrors() {
		return nil, diags
	}
	return next, diags
}

// File returns the file or template that a range of this module points into, or nil.
func (m *Module) File(name string) *File {
	return m.byName[name]
}

// Text returns the source of a range of this module.
func (m *Module) Text(rng hcl.Range) []byte {
	if file := m.File(rng.Filename); file != nil {
		return rng.SliceBytes(file.Source)
	}
	return nil
}

// index sorts the files into the exported fields.
func (m *Module) index() (diags hcl.Diagnostics) {
	var fromTemplates []*hcl.Block
	for _, name := range slices.Sorted(maps.Keys(m.byName)) {
		if m.byName[shadow(name)] != nil {
			continue
		}
		file := m.byName[name]
		blocks, more := topLevel(file.Body)
		diags = append(diags, more...)
		switch {
		case IsTemplate(name):
			m.Templates = append(m.Templates, file)
			fromTemplates = append(fromTemplates, blocks...)
		case IsOverride(name):
			m.Files = append(m.Files, file)
			m.Overrides = append(m.Overrides, blocks...)
		default:
			m.Files = append(m.Files, file)
			m.Blocks = append(m.Blocks, blocks...)
		}
	}
	declared := slices.Concat(m.Blocks, fromTemplates)
	return slices.Concat(diags, m.indexVariables(declared), m.indexLocals(declared))
}

func (m *Module) indexLocals(declared []*hcl.Block) (diags hcl.Diagnostics) {
	m.Locals = map[string]*hcl.Attribute{}
	for i, block := range slices.Concat(declared, m.Overrides) {
		if block.Type != "locals" {
			continue
		}
		attrs, more := block.Body.JustAttributes()
		diags = append(diags, more...)
		for _, name := range slices.Sorted(maps.Keys(attrs)) {
			if first := m.Locals[name]; first != nil && i < len(declared) {
				diags = append(diags, duplicate("local value", name, first.NameRange, attrs[name].NameRange)...)
			}
			m.Locals[name] = attrs[name]
		}
	}
	return diags
}

func duplicate(kind, name string, first, second hcl.Range) hcl.Diagnostics {
	return syntax.Errorf(second, "Duplicate "+kind,
		"%q is also declared at %s:%d. Rename or remove one of them.", name, first.Filename, first.Start.Line)
}

// allBlocks lists the blocks of Files, those of override files last.
func (m *Module) allBlocks() []*hcl.Block { return slices.Concat(m.Blocks, m.Overrides) }

// TemplateBlocks lists the top-level blocks of the templates.
func (m *Module) TemplateBlocks() (blocks []*hcl.Block) {
	for _, template := range m.Templates {
		own, _ := topLevel(template.Body) // a template is in native syntax, which has no faults here
		blocks = append(blocks, own...)
	}
	return blocks
}
