package hooks

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

const tflintConfigName = ".tflint.hcl"

// runTflint runs the two commands that a hook's call of tflint stands for: one installs tflint's plugins, the other
// lints the call's directory. Both run in the unit's directory.
func (u User) runTflint(ctx context.Context, call proc.Command, hook config.Hook) error {
	cfg := u.Config
	configFile, own := splitTflintArgs(call.Args)
	if configFile == "" {
		var err error
		if configFile, err = findTflintConfig(call.Dir, cfg.Dir); err != nil {
			return err
		}
	}
	chdir := call.Dir
	if relative, ok := files.Below(cfg.Dir, call.Dir); ok {
		chdir = relative
	}
	common := []string{"--config", configFile, "--chdir", chdir}
	call.Dir, call.Args = cfg.Dir, slices.Concat([]string{"--init"}, common)
	if err := proc.Run(ctx, call); err != nil {
		return err
	}
	call.Args = slices.Concat(common, u.tflintVariables(hook), own)
	return proc.Run(ctx, call)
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
func (u User) tflintVariables(hook config.Hook) (args []string) {
	cfg := u.Config
	for _, name := range slices.Sorted(maps.Keys(cfg.Inputs)) {
		setsSecret := func(extra config.ExtraArguments) bool { return extra.SecretEnvVars["TF_VAR_"+name] }
		secret := value.IsSecret(cfg.Inputs[name]) || slices.ContainsFunc(cfg.Terraform.ExtraArguments, setsSecret)
		if text, exported := u.Env["TF_VAR_"+name]; exported && !secret {
			args = append(args, "--var="+name+"="+text)
		}
	}
	for _, command := range hook.Commands {
		for _, flag := range u.Extra[command].Flags(engine.VariableFlags()...) {
			arg := "-" + flag.Name + "=" + flag.Value
			args = append(slices.DeleteFunc(args, func(earlier string) bool { return earlier == arg }), arg)
		}
	}
	return args
}
