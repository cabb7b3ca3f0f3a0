package main

import (
	"maps"
	"os"
	"regexp"

	"furrow/internal/sys/proc"
)

var setting = regexp.MustCompile(`^(TG|TERRAGRUNT|TF|TOFU|AWS|GOOGLE|ARM|AZURE|TEMPORAL|SOPS)_\w*$`)

// isSetting reports whether a variable could steer a test, or point it at the developer's real accounts.
func isSetting(name string) bool { return setting.MatchString(name) }

func withoutSettings(env proc.Env) proc.Env {
	env = env.With(nil)
	maps.DeleteFunc(env, func(name, _ string) bool { return isSetting(name) })
	return env
}

// variables returns what tests need: the toolchain's programs and providers, and no way to a real cloud.
func (t toolchain) variables() proc.Env {
	return proc.Env{
		"PATH":               t.path("bin") + string(os.PathListSeparator) + t.env["PATH"],
		"TF_CLI_CONFIG_FILE": t.path(cliConfig),
		"CHECKPOINT_DISABLE": "1",

		"AWS_ACCESS_KEY_ID":     "test",
		"AWS_SECRET_ACCESS_KEY": "test",
		"AWS_REGION":            "us-east-1",
		"AWS_ENDPOINT_URL":      "http://127.0.0.1:5000",

		// Each SDK would ask its cloud's metadata service for credentials.
		"AWS_EC2_METADATA_DISABLED": "true",
		"GCE_METADATA_HOST":         "127.0.0.1:1",
		"AZURE_TOKEN_CREDENTIALS":   "EnvironmentCredential",
	}
}
