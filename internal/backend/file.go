package backend

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/values"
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
	if !values.IsName(provider) {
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
		if !values.IsName(key) {
			return fmt.Errorf("%q cannot be the name of a setting", key)
		}
		literal, err := values.Literal(attributes[key])
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		body.SetAttributeRaw(key, hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: literal}}) // File formats the text.
	}
	return nil
}

// InitArgs returns the arguments that configure the backend when no file is generated, sorted by key.
// A null is left out, so that the engine uses its default.
func InitArgs(name string, config map[string]cty.Value) []string {
	config = engineConfig(name, config)
	var args []string
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch value := config[key]; {
		case value.IsNull():
		case value.Type() == cty.String:
			args = append(args, "-backend-config="+key+"="+value.AsString())
		default:
			args = append(args, "-backend-config="+key+"="+oneLine(value))
		}
	}
	return args
}

// oneLine writes a value as HCL with no white space.
func oneLine(value cty.Value) string {
	if value.IsNull() || value.Type().IsPrimitiveType() {
		return string(hclwrite.TokensForValue(value).Bytes())
	}
	keyed := value.Type().IsObjectType() || value.Type().IsMapType()
	var items []string
	for key, element := range value.Elements() {
		switch {
		case !keyed:
			items = append(items, oneLine(element))
		case values.IsName(key.AsString()) && key.AsString() != "for":
			items = append(items, key.AsString()+"="+oneLine(element))
		default:
			items = append(items, oneLine(key)+"="+oneLine(element))
		}
	}
	if keyed {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

// engineConfig is config as the engine gets it: without the settings that only bootstrap reads.
func engineConfig(name string, config map[string]cty.Value) settings {
	result := make(settings, len(config))
	for key, value := range config {
		if !bootstrapOnly(name, key) {
			result[key] = value
		}
	}
	if name == "s3" {
		normalizeS3(result)
	}
	return result
}

func bootstrapOnly(backend, key string) bool {
	switch key {
	case "skip_bucket_versioning":
		return backend == "s3" || backend == "gcs"
	case "project", "location", "gcs_bucket_labels", "skip_bucket_creation", "enable_bucket_policy_only":
		return backend == "gcs"
	case "s3_bucket_tags", "dynamodb_table_tags", "accesslogging_bucket_tags",
		"skip_bucket_ssencryption", "skip_bucket_root_access", "skip_bucket_enforced_tls",
		"skip_bucket_public_access_blocking", "disable_bucket_update", "bucket_sse_algorithm", "bucket_sse_kms_key_id",
		"skip_bucket_accesslogging", "accesslogging_bucket_name", "accesslogging_target_prefix",
		"accesslogging_target_object_partition_date_source", "skip_accesslogging_bucket_acl",
		"skip_accesslogging_bucket_enforced_tls", "skip_accesslogging_bucket_public_access_blocking",
		"skip_accesslogging_bucket_ssencryption", "enable_lock_table_ssencryption", "disable_aws_client_checksums":
		return backend == "s3"
	}
	return false
}

func normalizeS3(config settings) {
	if table, ok := config["lock_table"]; ok {
		if !config.has("dynamodb_table") {
			config["dynamodb_table"] = table
		}
		delete(config, "lock_table")
	}
	for _, key := range []string{"encrypt", "force_path_style", "use_lockfile", "skip_credentials_validation"} {
		if flag, err := strconv.ParseBool(config.text(key)); err == nil {
			config[key] = cty.BoolVal(flag)
		}
	}
	// The engine validates every attribute of a role that is present, and rejects empty ones.
	for _, key := range []string{"assume_role", "assume_role_with_web_identity"} {
		if !config.has(key) {
			delete(config, key)
		} else if role := config.object(key); role != nil {
			maps.DeleteFunc(role, func(attribute string, _ cty.Value) bool { return !role.has(attribute) })
			config[key] = cty.ObjectVal(role)
		}
	}
}
