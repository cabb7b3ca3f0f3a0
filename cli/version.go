package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"

	"furrow/config"
	"furrow/internal/stack/discover"
)

const programName = "furrow"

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

// compatVersion is the value of --compat.
func compatVersion(into *config.Compat) value {
	return value{arg: "VERSION", choices: config.CompatSeries(), set: func(text string) (err error) {
		*into, err = config.ParseCompat(text)
		return err
	}}
}

// compat says which releases of Terragrunt this invocation may stand for.
func (inv *invocation) compat() config.Compat {
	if inv.legacy {
		return inv.global.compat.Preferring(config.LegacyRelease)
	}
	return inv.global.compat
}

// followConstraints changes between the interface of Terragrunt 0.67 and the later one, if the units allow only the other.
func (inv *invocation) followConstraints(ctx context.Context) {
	s := inv.settings()
	invocation := config.Invocation{
		Env: inv.env, ProcessDir: inv.processDir, StartDir: inv.dir, ConfigName: s.Config.Name,
		Features: s.Config.Features, Experiments: s.Config.Experiments, Compat: inv.compat(),
	}
	inv.legacy = inv.legacy != discover.NeedsOtherInterface(ctx, invocation, s.Config.Path)
}

// printVersion prints Terragrunt's own line when furrow is called by that name, since version managers, editors and
// CI actions parse it.
func (inv *invocation) printVersion() {
	if strings.HasPrefix(strings.ToLower(filepath.Base(inv.argv[0])), "terragrunt") {
		fmt.Fprintf(inv.console.Stdout, "terragrunt version v%s\n", inv.compat().Preferred())
		return
	}
	fmt.Fprintf(inv.console.Stdout, "%s version %s (stands for Terragrunt v%s)\n",
		programName, ownVersion(), inv.compat().Preferred())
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
