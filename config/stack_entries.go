package config

import (
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
)

// entries lists the unit and stack blocks of a stack file, of the files that it includes,
// and of its autoinclude file, whose blocks replace their namesakes. All are evaluated in
// the scope of the stack file.
func (p *pass) entries(t *tree) ([]*declaration, error) {
	own, err := p.own(t)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(own.file, nil)
	for _, include := range own.file.root.all("include") {
		if err == nil {
			entries, err = p.includeEntries(own, include, entries)
		}
	}
	path := filepath.Join(t.dir, stackAutoincludeFileName)
	if err != nil || !p.exists(path) {
		return entries, err
	}
	injected, err := p.stackPart(path, nil)
	for _, entry := range injected {
		if i := slices.IndexFunc(entries, entry.isNamesake); i >= 0 {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func (d *declaration) isNamesake(other *declaration) bool {
	return d.schema == other.schema && d.label == other.label
}

// entriesOf appends the unit and stack blocks of a file to entries.
func entriesOf(f *file, entries []*declaration) ([]*declaration, error) {
	if err := syntax.Err(f.root.mistakes); err != nil {
		return nil, err
	}
	seen := map[string]*declaration{}
	entries = slices.Concat(entries, f.root.all("unit"), f.root.all("stack"))
	for _, entry := range entries {
		name := title(entry.schema, entry.label)
		if earlier, ok := seen[name]; ok {
			return nil, errorAt(entry.at, "Two blocks have the same name", "%s is also declared at %s:%d. Rename one of them.",
				name, earlier.at.Filename, earlier.at.Start.Line)
		}
		seen[name] = entry
	}
	return entries, nil
}

func (p *pass) includeEntries(own *scope, include *declaration, entries []*declaration) ([]*declaration, error) {
	b, err := p.block(own, include, nil)
	if err != nil {
		return nil, err
	}
	d := &decoder{pass: p, strict: true}
	path := files.From(own.tree.dir, d.text(b, "path"))
	if d.err != nil {
		return nil, d.err
	}
	if err := checkIncluded(include, path, own.tree.dir); err != nil {
		return nil, err
	}
	own.tree.markRead(path)
	return p.stackPart(path, entries)
}

// stackPart appends the blocks of a file that only adds to a stack.
func (p *pass) stackPart(path string, entries []*declaration) ([]*declaration, error) {
	f, err := p.loader.parse(path, stackSchema())
	if err != nil {
		return nil, err
	}
	if other := slices.Concat(f.root.all("locals"), f.root.all("include")); len(other) > 0 {
		return nil, errorAt(other[0].at, "Unsupported "+other[0].schema.name+" block", "A file that a stack includes may hold only unit and stack blocks.")
	}
	return entriesOf(f, entries)
}

// entryDir evaluates where an entry is generated.
func (p *pass) entryDir(s *scope, declared *declaration) (string, error) {
	b, err := p.block(s, declared, []string{"path", "no_dot_terragrunt_stack"})
	if err != nil {
		return "", err
	}
	d := &decoder{pass: p, strict: true}
	path, base := d.text(b, "path"), filepath.Join(s.tree.dir, StackDir)
	if d.flag(b, "no_dot_terragrunt_stack", false) {
		base = s.tree.dir
	}
	if d.err == nil && !filepath.IsLocal(path) {
		d.fail(errorAt(b.fields["path"].at, "Invalid path", "The path of %s must be a relative path that stays within %s.", title(b.schema, b.label), base))
	}
	return filepath.Join(base, path), d.err
}

// entryPaths builds the used part of the variable unit or stack.
func (p *pass) entryPaths(s *scope, kind string, used *usage) (cty.Value, error) {
	entries, err := p.entries(s.tree)
	if err != nil {
		return cty.NilVal, err
	}
	object := map[string]cty.Value{}
	for _, declared := range entries {
		if declared.schema.name != kind || used.of(declared.label) == nil {
			continue
		}
		dir, err := p.entryDir(s, declared)
		if err != nil {
			return cty.NilVal, err
		}
		object[declared.label] = cty.ObjectVal(map[string]cty.Value{
			"name": cty.StringVal(declared.label), "path": cty.StringVal(filepath.ToSlash(dir)),
		})
	}
	return cty.ObjectVal(object), nil
}
