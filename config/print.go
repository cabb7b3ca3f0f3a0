package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/funcs"
	"furrow/internal/marks"
	"furrow/internal/values"
)

// JSON returns the configuration as `render --json` prints it, without a final newline.
// Like Terragrunt's, it shows secrets.
func (c *Config) JSON(options JSONOptions) ([]byte, error) {
	object := printable(documentValue(c.document, nil)).AsValueMap()
	if options.Legacy {
		addLegacyKeys(object, options.Dependents)
	}
	if options.Metadata {
		object = c.withMetadata(object)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(object)}.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("%s cannot be written as JSON: %w", c.Path, err)
	}
	return encoded, nil
}

func printable(v cty.Value) cty.Value { return values.Loose(values.Blank(marks.Plain(v))) }

func addLegacyKeys(object map[string]cty.Value, dependents []string) {
	for name, unset := range legacyDefaults() {
		if _, ok := object[name]; !ok {
			object[name] = unset
		}
	}
	for _, name := range []string{"dependency", "feature"} {
		if object[name].LengthInt() == 0 {
			delete(object, name)
		}
	}
	if dependents != nil {
		object["dependent_modules"] = funcs.Strings(dependents)
	}
}

// withMetadata pairs each value with the file in which it was found. It leaves out the keys that Terragrunt does.
func (c *Config) withMetadata(object map[string]cty.Value) map[string]cty.Value {
	document, described := c.document, map[string]cty.Value{}
	for name, v := range object {
		switch name {
		case "feature", "exclude", "errors", "engine", "iam_web_identity_token":
		case "dependent_modules":
			described[name] = foundIn(c.Path, v)
		case "terraform", "remote_state":
			if b := document.one(name); b != nil {
				described[name] = foundIn(b.at.Filename, v)
			}
		case "dependencies":
			if b := document.one(name); b != nil && !b.get("paths").IsNull() {
				described[name] = describeItems(b.fields["paths"])
			}
		case "inputs", "locals", "dependency", "generate":
			entries := values.Entries(v)
			for key, entry := range entries {
				entries[key] = foundIn(c.origin(name, key), entry)
			}
			if len(entries) > 0 {
				described[name] = cty.ObjectVal(entries)
			}
		default:
			described[name] = foundIn(document.fields[name].at.Filename, v)
		}
	}
	return described
}

// origin returns the file that an input, a local or a labelled block came from.
func (c *Config) origin(kind, key string) string {
	if inputs, ok := c.document.fields[kind]; ok {
		for _, source := range inputs.sources() {
			if t := source.value.Type(); t.IsObjectType() && t.HasAttribute(key) {
				return source.at.Filename
			} else if _, ok := values.Entries(source.value)[key]; t.IsMapType() && ok {
				return source.at.Filename
			}
		}
	}
	for _, b := range slices.Backward(c.document.all(kind)) {
		if b.label == key {
			return b.at.Filename
		}
	}
	return c.Path
}

func describeItems(list field) cty.Value {
	var items []cty.Value
	for _, item := range itemsOf(list.value) {
		for _, source := range list.sources() {
			if slices.ContainsFunc(itemsOf(source.value), item.RawEquals) {
				items = append(items, foundIn(source.at.Filename, item))
				break
			}
		}
	}
	return cty.TupleVal(items)
}

func itemsOf(list cty.Value) []cty.Value {
	if list = printable(list); list.IsNull() || !list.CanIterateElements() {
		return nil
	}
	return list.AsValueSlice()
}

func foundIn(path string, v cty.Value) cty.Value {
	metadata := cty.NullVal(anyKind)
	if path != "" {
		metadata = cty.ObjectVal(map[string]cty.Value{"found_in_file": cty.StringVal(path)})
	}
	return cty.ObjectVal(map[string]cty.Value{"metadata": metadata, "value": v})
}

// HCL returns the configuration as one formatted file of literals that means the same.
// Like Terragrunt's, it shows secrets.
func (c *Config) HCL() ([]byte, error) {
	out := hclwrite.NewEmptyFile()
	if !c.document.locals.IsNull() {
		if err := writeEntries(out.Body().AppendNewBlock("locals", nil).Body(), c.document.locals); err != nil {
			return nil, fmt.Errorf("%s: locals: %w", c.Path, err)
		}
	}
	if err := writeBlock(out.Body(), c.document); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Path, err)
	}
	return hclwrite.Format(out.Bytes()), nil
}

// writeBlock puts attributes before nested blocks, except at the top level, where inputs come last.
func writeBlock(body *hclwrite.Body, b *block) error {
	writeAttributes := func() (err error) {
		for _, attr := range b.schema.attrs {
			if v := b.get(attr.name); !v.IsNull() || attr.required {
				err = also(err, writeAttribute(body, attr.name, v))
			}
		}
		return err
	}
	var err error
	if b.schema.name != "" {
		err = writeAttributes()
	}
	for _, schema := range b.schema.blocks {
		for _, nested := range b.all(schema.name) {
			var labels []string
			if schema.labelled {
				labels = []string{nested.label}
			}
			err = also(err, writeBlock(body.AppendNewBlock(schema.name, labels).Body(), nested))
		}
	}
	if b.schema.name == "" {
		err = also(err, writeAttributes())
	}
	return err
}

func writeEntries(body *hclwrite.Body, object cty.Value) error {
	entries := values.Entries(object)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := writeAttribute(body, name, entries[name]); err != nil {
			return err
		}
	}
	return nil
}

func writeAttribute(body *hclwrite.Body, name string, v cty.Value) error {
	text, err := values.Literal(printable(v))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	body.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: text}})
	return nil
}
