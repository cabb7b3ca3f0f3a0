package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// HCL returns the configuration as one formatted file of literals that means the same.
// Like Terragrunt's, it shows secrets.
func (c *Config) HCL() ([]byte, error) {
	if c.document == nil {
		return nil, errNotEvaluated
	}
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
