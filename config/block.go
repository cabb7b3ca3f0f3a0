package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/marks"
	"furrow/internal/values"
)

// A block is an evaluated block. A document, which is a whole file or several merged, is a
// block too. Its values have their attributes' types, and may be marked or unknown.
type block struct {
	schema *blockSchema
	label  string
	at     hcl.Range
	fields map[string]field
	blocks []*block
	locals cty.Value // of a document
}

type field struct {
	value cty.Value
	at    hcl.Range
	parts []field // what was merged into it, the winner first
}

// A selection is the part of a document that a question needs. The zero selection is all of it.
type selection struct {
	names []string // of top-level attributes and blocks
	label *string  // only the blocks with this label
	attrs []string // only these attributes of the blocks, and no nested block
}

func selecting(names ...string) selection { return selection{names: names} }

func sourceSelection() selection {
	return selection{names: []string{"terraform"}, attrs: []string{"source"}}
}

func (s selection) all() bool { return s.names == nil }

func (s selection) has(name string) bool { return s.all() || slices.Contains(s.names, name) }

// get returns an attribute's value, which is null if the attribute or the block is absent.
func (b *block) get(name string) cty.Value {
	if b != nil {
		if f, ok := b.fields[name]; ok {
			return f.value
		}
	}
	return cty.NullVal(anyKind)
}

func (b *block) set(name string, f field) {
	if b.fields == nil {
		b.fields = map[string]field{}
	}
	b.fields[name] = f
}

// all returns the nested blocks of one kind, in order.
func (b *block) all(name string) []*block {
	if b == nil {
		return nil
	}
	var found []*block
	for _, nested := range b.blocks {
		if nested.schema.name == name {
			found = append(found, nested)
		}
	}
	return found
}

// one returns the last nested block of a kind, or nil.
func (b *block) one(name string) *block {
	if found := b.all(name); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

// document evaluates a selection of one file, without its locals and include blocks.
func (p *pass) document(s *scope, want selection) (*block, error) {
	root := s.file.root
	document := &block{schema: root.schema, at: root.at}
	var errs error
	for _, nested := range root.blocks {
		name := nested.schema.name
		if name == "locals" || name == "include" || !want.has(name) || (want.label != nil && *want.label != nested.label) {
			continue
		}
		b, err := p.block(s, nested, want.attrs)
		if err == nil && b.leadsNowhere() {
			continue
		}
		document.blocks, errs = append(document.blocks, b), also(errs, err)
	}
	for _, attr := range root.attrs {
		if want.has(attr.name) {
			errs = also(errs, p.topLevel(s, attr, document))
		}
	}
	if errs != nil {
		return nil, errs
	}
	return document, checkGenerateLabels(document)
}

// leadsNowhere reports whether b is a dependency with a null config_path, which counts as not written.
func (b *block) leadsNowhere() bool {
	path, evaluated := b.fields["config_path"]
	return evaluated && path.value.IsNull()
}

// block evaluates a block. If only is not nil, it evaluates just those attributes, and
// minds no mistake but their absence.
func (p *pass) block(s *scope, d *declaration, only []string) (*block, error) {
	lacksWanted := func(a attrSchema) bool { return a.required && slices.Contains(only, a.name) && d.attr(a.name) == nil }
	if d.mistakes.HasErrors() && (only == nil || slices.ContainsFunc(d.schema.attrs, lacksWanted)) {
		return nil, hclfile.Err(d.mistakes)
	}
	b := &block{schema: d.schema, label: d.label, at: d.at}
	var errs error
	for _, attr := range d.attrs {
		if only == nil || slices.Contains(only, attr.name) {
			v, err := p.value(s, attr)
			b.set(attr.name, field{value: v, at: attr.at()})
			errs = also(errs, err)
		}
	}
	for _, nested := range d.blocks {
		if only == nil && !nested.schema.verbatim {
			evaluated, err := p.block(s, nested, nil)
			b.blocks, errs = append(b.blocks, evaluated), also(errs, err)
		}
	}
	if errs == nil && only == nil {
		errs = checkBlock(b)
	}
	return b, errs
}

// topLevel adds a top-level attribute to a document. remote_state and generate become
// blocks, unless they are unknown, in which case they stay to be reported.
func (p *pass) topLevel(s *scope, attr *expression, document *block) error {
	v, err := p.value(s, attr)
	if err != nil {
		return err
	}
	f := field{value: v, at: attr.at()}
	if attr.schema.kind == anyKind {
		if err := checkMap(attr.name, f); err != nil {
			return err
		}
	}
	switch schema := document.schema.nested(attr.name); {
	case schema == nil || !v.IsKnown():
		document.set(attr.name, f)
	case v.IsNull():
	case schema.labelled:
		return addLabelled(document, schema, f)
	default:
		b, err := blockOf(schema, "", f)
		document.blocks = slices.DeleteFunc(document.blocks, func(other *block) bool { return other != nil && other.schema == schema })
		document.blocks = append(document.blocks, b)
		return err
	}
	return nil
}

func addLabelled(document *block, schema *blockSchema, f field) error {
	entries := values.Entries(f.value)
	for _, label := range slices.Sorted(maps.Keys(entries)) {
		entry := field{value: entries[label], at: f.at}
		if !entry.value.IsKnown() {
			document.set(schema.name, entry)
			continue
		}
		b, err := blockOf(schema, label, entry)
		if err != nil {
			return err
		}
		document.blocks = append(document.blocks, b)
	}
	return nil
}

// blockOf reads a block from an object, ignoring the keys that the block does not have.
func blockOf(schema *blockSchema, label string, f field) (*block, error) {
	if err := checkMap(title(schema, label), f); err != nil {
		return nil, err
	}
	b := &block{schema: schema, label: label, at: f.at}
	entries := values.Entries(f.value)
	for _, attr := range schema.attrs {
		v, ok := entries[attr.name]
		if attr.name == "contents" && (!ok || v.IsNull()) {
			v, ok = cty.StringVal(""), true
		}
		if !ok && attr.required && attr.kind != anyKind {
			return nil, errorAt(f.at, "Missing required argument", "%s needs %q.", title(schema, label), attr.name)
		}
		if !ok {
			continue
		}
		v, err := attr.conform(v, f.at)
		if err != nil {
			return nil, err
		}
		b.set(attr.name, field{value: v, at: f.at})
	}
	return b, checkBlock(b)
}

func checkMap(what string, f field) error {
	if t := f.value.Type(); !f.value.IsNull() && !t.IsObjectType() && !t.IsMapType() && t != anyKind {
		return errorAt(f.at, "Unsuitable value", "%s must be a map, not %s.", what, t.FriendlyName())
	}
	return nil
}

// checkBlock applies the rules that hold for a block before it is merged, as far as its values are known.
func checkBlock(b *block) error {
	d := &decoder{} // without a pass it skips what is unknown
	switch b.schema.name {
	case "generate":
		d.choice(b, "if_exists", ifExistsChoices()...)
		d.choice(b, "if_disabled", ifDisabledChoices()...)
	case "remote_state":
		for _, name := range []string{"config", "encryption"} {
			if f, ok := b.fields[name]; ok {
				d.fail(checkMap(name, f))
			}
		}
	case "before_hook", "after_hook", "error_hook":
		if execute := marks.Plain(b.get("execute")); execute.IsWhollyKnown() {
			if command := d.texts(b, "execute"); len(command) == 0 || command[0] == "" {
				d.fail(errorAt(b.fields["execute"].at, "Hook without a program", "The first item of execute must name the program to run."))
			}
		}
	}
	return d.err
}

func checkGenerateLabels(document *block) error {
	blocks := document.all("generate")
	for i, b := range blocks {
		for _, earlier := range blocks[:i] {
			if earlier.label == b.label {
				return duplicateGenerate(earlier, b, "Rename one of them.")
			}
		}
	}
	return nil
}

func duplicateGenerate(first, second *block, remedy string) error {
	return errorAt(second.at, "Two generate blocks have the same name", "%q is also declared at %s:%d. %s",
		second.label, first.at.Filename, first.at.Start.Line, remedy)
}
