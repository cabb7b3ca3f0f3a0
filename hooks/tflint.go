package hooks

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/engine"
	"furrow/internal/marks"
	"furrow/internal/proc"
)

const tflintConfigName = ".tflint.hcl"

// tflintCommands turns a hook that executes "tflint" into the two commands that it stands for: one
// installs tflint's plugins, the other lints workDir. Both run in the unit's directory, with env.
func tflintCommands(hook config.Hook, unit *config.Config, workDir string, env proc.Env) ([][]string, error) {
	configFile, own := splitTflintArgs(hook.Execute[1:])
	if configFile == "" {
		var err error
		if configFile, err = findTflintConfig(workDir, unit.Dir); err != nil {
			return nil, err
		}
	}
	chdir := workDir
	if relative, err := filepath.Rel(unit.Dir, workDir); err == nil && filepath.IsLocal(relative) {
		chdir = relative
	}
	common := []string{"--config", configFile, "--chdir", chdir}
	return [][]string{
		slices.Concat([]string{"tflint", "--init"}, common),
		slices.Concat([]string{"tflint"}, common, tflintVariables(hook, unit, env), own),
	}, nil
}

func splitTflintArgs(args []string) (configFile string, rest []string) {
	for i := 0; i < len(args); i++ {
		switch name, value, joined := strings.Cut(args[i], "="); {
		case name == "--terragrunt-external-tflint":
		case (name == "--config" || name == "-c") && joined:
			configFile = value
		case (name == "--config" || name == "-c") && i+1 < len(args):
			i++
			configFile = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	return configFile, rest
}

// findTflintConfig looks above the unit too, as its cache may be somewhere else altogether.
func findTflintConfig(workDir, unitDir string) (string, error) {
	for _, dir := range []string{workDir, unitDir} {
		for previous := ""; dir != previous; previous, dir = dir, filepath.Dir(dir) {
			if info, err := os.Stat(filepath.Join(dir, tflintConfigName)); err == nil && !info.IsDir() {
				return filepath.Join(dir, tflintConfigName), nil
			}
		}
	}
	return "", fmt.Errorf("there is no %s in %s or above it; add one, or give the hook --config", tflintConfigName, unitDir)
}

// tflintVariables gives tflint the values that the engine will get. Secret inputs stay off the
// command line; tflint finds them in its environment.
func tflintVariables(hook config.Hook, unit *config.Config, env proc.Env) []string {
	var args []string
	for _, name := range slices.Sorted(maps.Keys(unit.Inputs)) {
		if text, exported := env["TF_VAR_"+name]; exported && !marks.IsSecret(unit.Inputs[name]) && !unit.IsSecret(text) {
			args = append(args, "--var="+name+"="+text)
		}
	}
	for _, extra := range unit.Terraform.ExtraArguments {
		if !slices.ContainsFunc(extra.Commands, func(command string) bool { return slices.Contains(hook.Commands, command) }) {
			continue
		}
		given := engine.ParseArgs(append([]string{"plan"}, extra.Arguments...))
		for _, assignment := range given.Values("-var") {
			args = append(args, "--var="+assignment)
		}
		present := slices.DeleteFunc(slices.Clone(extra.OptionalVarFiles), func(file string) bool {
			_, err := os.Stat(file)
			return err != nil
		})
		for _, file := range slices.Concat(given.Values("-var-file"), extra.RequiredVarFiles, present) {
			args = append(args, "--var-file="+file)
		}
	}
	return args
}
