package unit

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/tf/module"
)

// secretVariables names the variables that a unit sets to a secret other than by its inputs, where no mark can follow.
func secretVariables(cfg *config.Config) []string {
	var names []string
	for _, extra := range cfg.Terraform.ExtraArguments {
		for i, argument := range extra.Arguments {
			if extra.SecretArguments[i] {
				names = append(names, assignedIn(argument)...)
			}
		}
		for key, value := range extra.EnvVars {
			if name, isVariable := strings.CutPrefix(key, "TF_VAR_"); isVariable && extra.SecretEnvVars[key] {
				names = append(names, name)
			} else if strings.HasPrefix(key, "TF_CLI_ARGS") && extra.SecretEnvVars[key] {
				names = append(names, assignedIn(value)...)
			}
		}
	}
	for _, file := range cfg.Generate {
		if !file.Disable && file.Secret {
			assigned, _ := module.ParseVarFile(filepath.Base(file.Path), []byte(file.Contents)) // most are no variable files
			names = slices.AppendSeq(names, maps.Keys(assigned))
		}
	}
	return names
}

// assignedIn returns each word before an equals sign, which covers every way to write -var.
func assignedIn(arguments string) []string {
	var names []string
	parts := strings.Split(arguments, "=")
	for _, part := range parts[:len(parts)-1] {
		names = append(names, part[strings.LastIndexAny(part, " '\"")+1:])
	}
	return names
}
