package config

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// Stack is an evaluated stack file.
type Stack struct {
	Path   string       // absolute
	Dir    string       // of Path
	Units  []StackEntry // its enabled unit blocks, and those of the files that it includes
	Stacks []StackEntry // likewise, its stack blocks
	Reads  []string     // as [Unit.Reads], with the files that it includes
}

// StackEntry is a unit or stack block.
type StackEntry struct {
	Name string // its label, or as in vpc[web] for an instance of an expanded block
	// Address is the label, followed by the key of an instance.
	Address []string
	Source  string // as written; a local one is relative to Stack.Dir
	Dir     string // where the entry is generated; absolute

	NoDotTerragruntStack bool // Dir is not within StackDir
	NoValidation         bool // the source need not hold a unit or stack file

	// Files has an item for each file that a block of its kind can add to its source.
	Files []StackEntryFile
}

// StackEntryFile is a file that carries the values or the autoinclude block of a [StackEntry].
type StackEntryFile struct {
	Name    string // within StackEntry.Dir
	Content []byte // nil if the entry has nothing for it, so that one from an earlier generation is stale
	Secret  bool   // Content holds a secret, so only the file's owner may read it
}

// Stack evaluates a stack file, or the one in a directory. Stack files and their values are
// themselves generated, so each call reads them anew.
func (l *Loader) Stack(ctx context.Context, path string) (*Stack, error) {
	path, err := l.absolute(path)
	if err == nil {
		path, err = findConfig(path, StackFile)
	}
	if err != nil {
		return nil, err
	}
	t := newTree(path, stackSchema())
	l.forget(path, stackSchema())
	l.forget(filepath.Join(t.dir, stackAutoincludeFileName), stackSchema())
	l.forget(filepath.Join(t.dir, ValuesFile), valuesSchema())
	q := question{fresh: true, validating: l.invocation.Command == "hcl"}
	if !q.validating {
		q.outputs = l.services.Outputs
	}
	return l.newPass(ctx, nil, t, q).stack(t)
}

func (p *pass) stack(t *tree) (*Stack, error) {
	written, err := p.declaredEntries(t)
	if err != nil {
		return nil, err
	}
	if _, err := p.locals(t.own, everyName()); err != nil {
		return nil, err
	}
	if len(written) == 0 {
		return nil, errorAt(t.own.file.root.at, "Empty stack", "A stack file needs at least one unit or stack block.")
	}
	entries, err := p.entries(t)
	if err != nil {
		return nil, err
	}
	stack := &Stack{Path: t.path, Dir: t.dir}
	byDir := map[string]*declaration{}
	for _, declared := range entries {
		entry, err := p.entry(t.own, declared)
		if err != nil {
			return nil, err
		}
		key := declared.schema.name + " " + entry.Dir
		if earlier, ok := byDir[key]; ok {
			return nil, errorAt(declared.at, "Two blocks have the same path", "%s is generated in %s too. Change the path of one.",
				title(earlier.schema, earlier.name()), entry.Dir)
		}
		if byDir[key] = declared; declared.schema.name == "unit" {
			stack.Units = append(stack.Units, entry)
		} else {
			stack.Stacks = append(stack.Stacks, entry)
		}
	}
	stack.Reads = slices.Sorted(maps.Keys(t.reads))
	return stack, nil
}

func (p *pass) entry(s *scope, declared *declaration) (StackEntry, error) {
	b, err := p.block(s, declared, nil)
	if err != nil {
		return StackEntry{}, err
	}
	d := &decoder{pass: p}
	entry := StackEntry{
		Name: b.label, Address: declared.address(), Source: d.text(b, "source"),
		NoDotTerragruntStack: d.flag(b, "no_dot_terragrunt_stack", false), NoValidation: d.flag(b, "no_validation", false),
	}
	if declared.label == "" || (entry.Source == "" && b.get("source").IsKnown()) {
		d.fail(errorAt(b.at, "Incomplete "+b.schema.name+" block", "Neither its name nor its source may be empty."))
	}
	given := d.valuesFile(b)
	entry.Dir, err = p.entryDir(s, declared)
	if d.fail(err); d.err != nil {
		return StackEntry{}, d.err
	}
	injected, err := p.autoincludeFile(s, declared, entry.Dir)
	entry.Files = []StackEntryFile{given, injected}
	return entry, err
}

func (d *decoder) valuesFile(entry *block) StackEntryFile {
	file := StackEntryFile{Name: ValuesFile}
	if _, ok := d.known(entry, "values"); ok {
		var err error
		file.Content, err = valuesText(entry.fields["values"])
		file.Secret = value.IsSecret(entry.get("values"))
		d.fail(err)
	}
	return file
}

func valuesText(f field) ([]byte, error) {
	if err := checkMap("values", f); err != nil {
		return nil, err
	}
	out, entries := hclwrite.NewEmptyFile(), value.MergeInputs(f.value)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if !value.IsName(name) {
			return nil, errorAt(f.at, "Invalid name in values", "%q cannot be the name of an attribute. Rename it, or nest it in a map.", name)
		}
		if err := value.SetAttribute(out.Body(), name, entries[name]); err != nil {
			return nil, errorAt(f.at, "Unsuitable value", "%s.", err)
		}
	}
	return generatedText(out.Bytes()), nil
}

// generatedText formats a file that a stack adds to an entry, and says at its top where it came from.
func generatedText(body []byte) []byte {
	const header = "# Generated from " + StackFile + ". Edits are lost at the next generation.\n"
	return append([]byte(header), hclwrite.Format(body)...)
}

// entries lists what a stack file generates: its enabled blocks, and the enabled instances of those that are expanded.
func (p *pass) entries(t *tree) ([]*declaration, error) {
	written, err := p.declaredEntries(t)
	if err != nil {
		return nil, err
	}
	var entries []*declaration
	for _, declared := range written {
		instances, err := p.instancesOrSelf(t.own, declared)
		if err != nil {
			return nil, err
		}
		for _, instance := range instances {
			b, err := p.block(t.own, instance, []string{"enabled"})
			d := &decoder{pass: p, strict: true}
			if d.flag(b, "enabled", true) {
				entries = append(entries, instance)
			}
			if err := also(err, d.err); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

func (p *pass) instancesOrSelf(s *scope, d *declaration) ([]*declaration, error) {
	if d.expansion() == nil {
		return []*declaration{d}, nil
	}
	return p.instances(s, d)
}

// declaredEntries lists the unit and stack blocks of a stack file, of the files that it includes,
// and of its autoinclude file, whose blocks replace their namesakes. All are evaluated in
// the scope of the stack file.
func (p *pass) declaredEntries(t *tree) ([]*declaration, error) {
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
		if err := entry.allMistakes(); err != nil {
			return nil, err // a misspelt enabled must not pass, even where only paths are wanted
		}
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
	entries, err := p.declaredEntries(s.tree)
	if err != nil {
		return cty.NilVal, err
	}
	object := map[string]cty.Value{}
	for _, declared := range entries {
		if declared.schema.name != kind || used.of(declared.label) == nil {
			continue
		}
		// Every instance of another block may refer to this one, so the pass builds its value once.
		key := instancesKey{s, declared}
		r, ok := p.entryValues[key]
		if !ok {
			r = p.measure(func() (cty.Value, error) { return p.entryValue(s, declared) })
			if p.entryValues == nil {
				p.entryValues = map[instancesKey]result{}
			}
			p.entryValues[key] = r
		}
		if p.reach |= r.reach; r.err != nil {
			return cty.NilVal, r.err
		}
		object[declared.label] = r.value
	}
	return cty.ObjectVal(object), nil
}

// entryValue gives the name and path of a block, or those of each instance by key. A disabled one has them too.
func (p *pass) entryValue(s *scope, declared *declaration) (cty.Value, error) {
	if declared.expansion() == nil {
		dir, err := p.entryDir(s, declared)
		return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(declared.label), "path": cty.StringVal(filepath.ToSlash(dir))}), err
	}
	instances, err := p.instances(s, declared)
	object := make(map[string]cty.Value, len(instances))
	for _, instance := range instances {
		if object[instance.iteration.key], err = p.entryValue(s, instance); err != nil {
			break
		}
	}
	return cty.ObjectVal(object), err
}
