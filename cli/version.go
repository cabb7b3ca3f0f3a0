package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
)

const programName = "furrow"

// The Terragrunt releases that furrow stands for.
const (
	currentTerragrunt = "1.0.6"
	legacyTerragrunt  = "0.67.16"
)

// version is stamped into a release by the linker: -X furrow/cli.version=v1.2.3.
var version string

// ownVersion is the stamped version, or else what Go recorded about the build.
func ownVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}

// compatVersion is the value of --compat. It keeps a full version number.
func compatVersion(into *string) value {
	series := map[string]string{"0.67": legacyTerragrunt, "1.0": currentTerragrunt, "1.1": "1.1.4"}
	return value{arg: "VERSION", choices: []string{"0.67", "1.0", "1.1"}, set: func(text string) error {
		text = strings.TrimPrefix(text, "v")
		if !regexp.MustCompile(`^(0\.67|1\.[01])(\.\d{1,4})?$`).MatchString(text) {
			return errors.New("use 0.67, 1.0 or 1.1, or one of their releases such as 0.67.4")
		}
		*into = cmp.Or(series[text], text)
		return nil
	}}
}

func isLegacyVersion(terragrunt string) bool { return strings.HasPrefix(terragrunt, "0.") }

// terragruntVersion is the version of Terragrunt that this invocation stands for.
func (inv *invocation) terragruntVersion() string {
	if inv.legacy {
		return cmp.Or(inv.global.compat, legacyTerragrunt)
	}
	return cmp.Or(inv.global.compat, currentTerragrunt)
}

// printVersion prints Terragrunt's own line when furrow is called by that name, since version managers, editors and
// CI actions parse it.
func (inv *invocation) printVersion() {
	if strings.HasPrefix(strings.ToLower(filepath.Base(inv.argv[0])), "terragrunt") {
		fmt.Fprintf(inv.console.Stdout, "terragrunt version v%s\n", inv.terragruntVersion())
		return
	}
	fmt.Fprintf(inv.console.Stdout, "%s version %s (stands for Terragrunt v%s)\n",
		programName, ownVersion(), inv.terragruntVersion())
}

func versionCommand(inv *invocation) *command {
	return &command{
		name: "version", args: "[ENGINE FLAGS]", forwards: true, shared: inv.runOptions,
		usage: "Show furrow's version. With engine flags, or in the 0.67 interface, show the engine's",
		action: func(ctx context.Context, args []string) error {
			if inv.legacy || len(args) > 0 {
				return inv.runEngine(ctx, append([]string{"version"}, args...))
			}
			inv.printVersion()
			return nil
		},
	}
}
