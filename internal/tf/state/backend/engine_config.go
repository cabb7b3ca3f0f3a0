package backend

import (
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// InitArgs returns the arguments that configure the backend when no file is generated, sorted by key.
// A null is left out, so that the engine uses its default.
func InitArgs(name string, config map[string]cty.Value) []string {
	config = engineConfig(name, config)
	var args []string
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch val := config[key]; {
		case val.IsNull():
		case val.Type() == cty.String:
			args = append(args, "-backend-config="+key+"="+val.AsString())
		default:
			args = append(args, "-backend-config="+key+"="+value.Packed(val))
		}
	}
	return args
}

// EngineSettings is the config of a remote_state as the engine gets it, and so as init records it.
func EngineSettings(name string, config map[string]cty.Value) map[string]cty.Value {
	return engineConfig(name, config)
}

// engineConfig is config as the engine gets it: without the settings that only bootstrap reads.
func engineConfig(name string, config map[string]cty.Value) settings {
	result, withheld := make(settings, len(config)), bootstrapSchema(name)
	for key, value := range config {
		if !withheld.has(key) {
			result[key] = value
		}
	}
	if name == "s3" {
		normalizeS3(result)
	}
	return result
}

// bootstrapSchema lists the settings of a backend that only bootstrap reads.
func bootstrapSchema(backend string) schema {
	switch backend {
	case "s3":
		return s3BootstrapSchema()
	case "gcs":
		return gcsBootstrapSchema()
	case "azurerm":
		return azureBootstrapSchema()
	}
	return nil
}

// normalizeS3 rewrites the spellings that Terragrunt takes and the engines do not.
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
