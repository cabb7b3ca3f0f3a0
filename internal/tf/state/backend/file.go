package backend

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// File returns the Terraform file that `remote_state.generate` writes, without its signature line.
// Values must be known and unmarked.
func File(name string, config, encryption map[string]cty.Value) ([]byte, error) {
	file := hclwrite.NewEmptyFile()
	terraform := file.Body().AppendNewBlock("terraform", nil).Body()
	if err := setAttributes(terraform.AppendNewBlock("backend", []string{name}).Body(), engineConfig(name, config)); err != nil {
		return nil, fmt.Errorf("remote_state.config: %w", err)
	}
	if len(encryption) > 0 {
		if err := writeEncryption(terraform.AppendNewBlock("encryption", nil).Body(), encryption); err != nil {
			return nil, fmt.Errorf("remote_state.encryption: %w", err)
		}
	}
	return hclwrite.Format(file.Bytes()), nil
}

func writeEncryption(body *hclwrite.Body, encryption map[string]cty.Value) error {
	provider := settings(encryption).text("key_provider")
	if !value.IsName(provider) {
		return errors.New(`key_provider must name one of OpenTofu's key providers, such as "pbkdf2"`)
	}
	attributes := maps.Clone(encryption)
	maps.DeleteFunc(attributes, func(key string, value cty.Value) bool {
		return key == "key_provider" || value.IsNull() || value.RawEquals(cty.StringVal(""))
	})
	if err := setAttributes(body.AppendNewBlock("key_provider", []string{provider, "default"}).Body(), attributes); err != nil {
		return err
	}
	method := body.AppendNewBlock("method", []string{"aes_gcm", "default"}).Body()
	method.SetAttributeTraversal("keys", defaultOf("key_provider", provider))
	for _, target := range []string{"state", "plan"} {
		body.AppendNewBlock(target, nil).Body().SetAttributeTraversal("method", defaultOf("method", "aes_gcm"))
	}
	return nil
}

func defaultOf(block, kind string) hcl.Traversal {
	return hcl.Traversal{hcl.TraverseRoot{Name: block}, hcl.TraverseAttr{Name: kind}, hcl.TraverseAttr{Name: "default"}}
}

func setAttributes(body *hclwrite.Body, attributes map[string]cty.Value) error {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if !value.IsName(key) {
			return fmt.Errorf("%q cannot be the name of a setting", key)
		}
		if err := value.SetAttribute(body, key, attributes[key]); err != nil {
			return err
		}
	}
	return nil
}
