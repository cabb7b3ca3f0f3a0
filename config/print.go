package config

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
)

// JSONOptions selects the form of [Config.JSON].
type JSONOptions struct {
	Metadata   bool     // say in which file each value was found
	Legacy     bool     // add the keys of Terragrunt 0.67's render-json
	Dependents []string // with Legacy: the value of dependent_modules, left out when nil
}

// JSON returns the configuration as `render --json` prints it, without a final newline.
// Like Terragrunt's, it shows secrets.
func (c *Config) JSON(options JSONOptions) ([]byte, error) {
	object := printable(documentValue(c.document, nil)).AsValueMap()
	if blocks := c.document.all("dependency"); slices.ContainsFunc(blocks, func(b *block) bool { return b.expanded != nil }) {
		dependencies := object["dependency"].AsValueMap()
		for _, b := range blocks {
			if b.expanded != nil {
				dependencies[b.label] = asWrittenJSON(b.expanded)
			}
		}
		object["dependency"] = cty.ObjectVal(dependencies)
	}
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

// printable gives v the form that Terragrunt prints: no marks, "" for what is unknown, and the types of JSON.
func printable(v cty.Value) cty.Value { return value.Loose(value.Blank(value.Plain(v))) }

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
			entries := value.Entries(v)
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
			if hasKey(source.value, key) {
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

func hasKey(v cty.Value, key string) bool {
	if v.Type().IsObjectType() {
		return v.Type().HasAttribute(key)
	}
	_, ok := value.Entries(v)[key]
	return ok
}

// describeItems pairs each item of a merged list with the file in which it was found.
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
				err = also(err, value.SetAttribute(body, attr.name, printable(v)))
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
			if nested.expanded != nil {
				err = also(err, writeExpanded(body, nested))
				continue
			}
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
	entries := value.Entries(object)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := value.SetAttribute(body, name, printable(entries[name])); err != nil {
			return err
		}
	}
	return nil
}

// writeExpanded writes an expanded block as it was written. Its instances follow as a comment, since they share a label.
func writeExpanded(body *hclwrite.Body, b *block) error {
	writeAsWritten(body.AppendNewBlock(b.schema.name, []string{b.label}).Body(), b.expanded)
	comment := "\n# Expands to:\n"
	for _, instance := range b.blocks {
		out := hclwrite.NewEmptyFile()
		if err := writeBlock(out.Body().AppendNewBlock(b.schema.name, []string{b.label}).Body(), instance); err != nil {
			return err
		}
		comment += "#\n"
		for line := range strings.Lines(string(hclwrite.Format(out.Bytes()))) {
			comment += "# " + line
		}
	}
	body.AppendUnstructuredTokens(verbatim(comment + "\n"))
	return nil
}

func verbatim(text string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(text)}}
}

func writeAsWritten(body *hclwrite.Body, d *declaration) {
	for _, nested := range d.blocks {
		writeAsWritten(body.AppendNewBlock(nested.schema.name, nil).Body(), nested)
		body.AppendNewline()
	}
	for _, attr := range d.attrs {
		body.SetAttributeRaw(attr.name, verbatim(nativeText(attr.syntax, d.source)))
	}
}

// nativeText returns the text of an expression in HCL's native syntax.
func nativeText(expr hcl.Expression, source []byte) string {
	text := expr.Range().SliceBytes(source)
	if _, native := expr.(hclsyntax.Expression); native {
		return string(text)
	}
	var parts []string
	if items, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		for _, item := range items {
			parts = append(parts, nativeText(item.Key, source)+" = "+nativeText(item.Value, source))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		for _, item := range items {
			parts = append(parts, nativeText(item, source))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	if v, _ := expr.Value(nil); v.Type() == cty.String {
		return quotedTemplate(v.AsString())
	}
	return string(text)
}

// quotedTemplate puts a template in quotes. Only the text outside its interpolations and directives is escaped.
func quotedTemplate(template string) string {
	tokens, _ := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos) // it has been evaluated, so it is well-formed
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	var out strings.Builder
	next := 0
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenStringLit {
			out.WriteString(template[next:token.Range.Start.Byte] + escape.Replace(string(token.Bytes)))
			next = token.Range.End.Byte
		}
	}
	return `"` + out.String() + template[next:] + `"`
}

// asWrittenJSON shows a block as HCL's JSON syntax would have it, with each expression that is no literal as a template.
func asWrittenJSON(d *declaration) cty.Value {
	object := map[string]cty.Value{}
	for _, nested := range d.blocks {
		object[nested.schema.name] = asWrittenJSON(nested)
	}
	for _, attr := range d.attrs {
		text := attr.at().SliceBytes(d.source)
		v, diags := attr.syntax.Value(nil) // in JSON syntax this leaves templates as they are
		_, isTemplate := attr.syntax.(*hclsyntax.TemplateExpr)
		switch {
		case attr.json != nil || !diags.HasErrors() && !bytes.Contains(text, []byte("${")):
			object[attr.name] = printable(v)
		case isTemplate && text[0] == '"' && !bytes.ContainsRune(text, '\\'):
			object[attr.name] = cty.StringVal(string(text[1 : len(text)-1]))
		case bytes.HasPrefix(text, []byte("<<")):
			object[attr.name] = cty.StringVal("${" + string(text) + "\n}")
		default:
			object[attr.name] = cty.StringVal("${" + string(text) + "}")
		}
	}
	return cty.ObjectVal(object)
}
