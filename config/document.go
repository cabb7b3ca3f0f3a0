package config

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// A selection is the part of a document that a question needs. The zero selection is all of it.
type selection struct {
	names []string // of top-level attributes and blocks
	label *string  // only the blocks with this label
	attrs []string // only these attributes of the blocks, and no nested block
	// extraFor adds to attrs the extra_arguments for these commands.
	extraFor []string
}

func selecting(names ...string) selection { return selection{names: names} }

func sourceSelection() selection {
	return selection{names: []string{"terraform"}, attrs: []string{"source"}}
}

func (s selection) all() bool { return s.names == nil }

func (s selection) has(name string) bool { return s.all() || slices.Contains(s.names, name) }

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
		if err == nil && want.extraFor != nil {
			err = p.addExtraArguments(s, nested, b, want.extraFor)
		}
		if err == nil && b.leadsNowhere() || err != nil && p.fatal == nil && s.isOverlaid(nested) {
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
	return document, checkLabels(document)
}

// isOverlaid reports whether d is a dependency that the unit's autoinclude file replaces. Its own config_path may then name
// a value that the stack does not give.
func (s *scope) isOverlaid(d *declaration) bool {
	auto := s.tree.autoinclude
	return auto != nil && auto != s && d.schema.name == "dependency" && slices.ContainsFunc(auto.file.root.all("dependency"), d.isNamesake)
}

// leadsNowhere reports whether b is a dependency with a null config_path, which counts as not written.
func (b *block) leadsNowhere() bool {
	path, evaluated := b.fields["config_path"]
	return evaluated && path.value.IsNull()
}

// block evaluates a block. If only is not nil, it evaluates just those attributes, and
// minds no mistake but their absence.
func (p *pass) block(s *scope, d *declaration, only []string) (*block, error) {
	if d.expansion() != nil {
		return p.expandedBlock(s, d, only)
	}
	lacksWanted := func(a attrSchema) bool { return a.required && slices.Contains(only, a.name) && d.attr(a.name) == nil }
	if d.mistakes.HasErrors() && (only == nil || slices.ContainsFunc(d.schema.attrs, lacksWanted)) {
		return nil, syntax.Err(d.mistakes)
	}
	b := &block{schema: d.schema, label: d.name(), at: d.at}
	var errs error
	for _, attr := range d.attrs {
		if only == nil || slices.Contains(only, attr.name) {
			v, err := p.value(s, attr)
			if err == nil && attr.again != nil {
				v, err = p.secondDefault(s, attr.again, v)
			}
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
	if err != nil && attr.name == "inputs" {
		v, err = p.withoutOverridden(s, attr, err)
	}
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

// addLabelled adds a block for each entry of a map, as generate = { ... } declares them.
func addLabelled(document *block, schema *blockSchema, f field) error {
	entries := value.Entries(f.value)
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
	entries := value.Entries(f.value)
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
