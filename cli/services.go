package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/stack"
	"furrow/internal/sys/cloud"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/scratch"
	"furrow/internal/unit/workdir"
)

// services are the long-lived parts of one invocation. Making them costs nothing: each opens what it needs when used.
type services struct {
	loader  *config.Loader
	finder  *config.Loader // for discovery: the loader, unless that must go without credentials
	fetcher *source.Fetcher
	states  *backend.Client
	broker  *cloud.Broker
	runner  *unit.Runner
}

// servicesFor wires up a command of furrow's own, such as find.
func (inv *invocation) servicesFor(command string) *services {
	return inv.services(engine.ParseArgs([]string{command}))
}

// services wires up a run of the engine with args. All is released when the invocation ends.
func (inv *invocation) services(args engine.Args) *services {
	s := &services{
		fetcher: source.NewFetcher(inv.cacheDir(), inv.log),
		states:  backend.NewClient(inv.log),
		broker:  cloud.NewBroker(inv.credentials.command, cloud.Role(inv.credentials.role()), inv.console.Stderr),
	}
	inv.onExit(func() {
		if err := s.fetcher.Close(); err != nil {
			inv.log.Warn("Temporary downloads were left behind: " + err.Error())
		}
	})
	return inv.wire(s, args)
}

// wire adds the parts that remember configurations and outputs.
func (inv *invocation) wire(s *services, args engine.Args) *services {
	s.runner = unit.NewRunner(inv.unitSettings(), unit.Services{
		Env: inv.env, Console: inv.console, Fetcher: s.fetcher, Backends: s.states, Broker: s.broker,
	})
	outside := inv.configServices(s, args)
	s.loader = config.NewLoader(inv.configInvocation(args), outside)
	s.finder = s.loader
	if outside.Environment != nil && inv.credentials.skipInDiscovery {
		outside.Environment = nil
		s.finder = config.NewLoader(inv.configInvocation(args), outside)
	}
	return s
}

func (inv *invocation) configServices(s *services, args engine.Args) config.Services {
	services := config.Services{
		Stdout: inv.commandEcho(args), Stderr: inv.console.Stderr, Log: inv.log,
		Outputs: s.runner, Decrypt: cloud.DecryptSOPS, WorkDir: inv.workDir,
		Identity: (&awsIdentity{broker: s.broker, legacy: inv.legacy, log: inv.log}).field,
	}
	services.Stdin, _ = inv.console.Stdin.(*os.File)
	if inv.credentials.command != "" {
		services.Environment = func(ctx context.Context, unitDir string) (map[string]string, error) {
			return s.broker.Provided(ctx, unitDir, inv.env)
		}
	}
	return services
}

func (inv *invocation) unitSettings() unit.Settings {
	implicitBootstrap := inv.legacy && !slices.Contains(inv.global.activeControls(), "require-explicit-bootstrap")
	return unit.Settings{
		Engine: inv.enginePath(), VersionFiles: inv.run.versionFiles,
		TerragruntVersion: inv.terragruntVersion(), Legacy: inv.legacy, ProcessDir: inv.processDir,
		ConfigFile: inv.singleConfigFile(), StartDir: inv.dir,
		Source: unit.SourceSettings{Overrides: inv.source.overrides(), DownloadDir: inv.downloadDir(), Update: inv.source.update},
		Init: unit.InitSettings{
			Disable:          inv.run.noAutoInit,
			Bootstrap:        inv.backend.bootstrap || implicitBootstrap,
			RequireBootstrap: inv.backend.requireBootstrap, NoBucketUpdate: inv.backend.noUpdate,
			// Terragrunt's own directory, so that neither tool downloads what the other has.
			ProviderCacheDir: cmp.Or(inv.path(inv.providers.cacheDir), filepath.Join(inv.userCacheDir(), "terragrunt", "providers")),
			ProviderCache:    inv.providers.share, NoAutoProviderCache: inv.providers.noAuto,
		},
		NoAutoRetry: inv.run.noAutoRetry, InputsDebug: inv.run.inputsDebug, NoStateReads: inv.run.outputsFromEngine,
	}
}

func (inv *invocation) configInvocation(args engine.Args) config.Invocation {
	if inv.many() { // a hook that passes get_terraform_cli_args() on needs these too
		args = stack.Unattended(args, !inv.run.noAutoApprove)
	}
	return config.Invocation{
		Command: args.Command(), Args: args.List(), Env: inv.env, ProcessDir: inv.processDir, StartDir: inv.dir,
		ConfigName: inv.configName(), ConfigFile: inv.singleConfigFile(),
		Source: inv.source.override, DownloadDir: inv.downloadDir(),
		Role: inv.credentials.role(), Features: inv.config.features, Experiments: inv.global.activeExperiments(),
		StrictControls: inv.global.activeControls(), Legacy: inv.legacy,
	}
}

// commandEcho is where run_cmd shows its output: not on a stdout that a program is going to read.
func (inv *invocation) commandEcho(args engine.Args) io.Writer {
	forPeople := []string{"init", "validate", "plan", "apply", "destroy", "import", "refresh", "test"}
	if slices.Contains(forPeople, args.Command()) && !args.Has("-json") {
		return inv.console.Stdout
	}
	return inv.console.Stderr
}

// workDir is where the engine runs for a unit with the given terraform.source and download directory.
func (inv *invocation) workDir(unitDir, address, downloadDir string) (string, error) {
	address, err := inv.source.overrides().Apply(address, inv.many() || unitDir != inv.unitDir())
	if err != nil {
		return "", err
	}
	if file := inv.singleConfigFile(); file != "" && unitDir == filepath.Dir(file) {
		unitDir = inv.dir
	}
	layout, err := workdir.Locate(workdir.Spec{
		UnitDir: unitDir, Source: address, DownloadDir: downloadDir, Legacy: inv.legacy, Env: inv.env,
	})
	return layout.WorkDir, err
}

// unit is the unit of a single run.
func (inv *invocation) unit(s *services) (*config.Unit, error) {
	u, err := s.loader.Unit(inv.configPath())
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: start in a unit's folder, or use run --all for the units below this one", err)
	}
	return u, err
}

// localExecutor runs units on this machine, be it a client or a worker.
func (inv *invocation) localExecutor(s *services, saving stack.Saving, vault *scratch.Vault) *stack.Local {
	return &stack.Local{
		Loader: s.loader, Console: inv.console, Saving: saving,
		Planner: &preview.Planner{Runner: s.runner, Vault: vault, Dir: inv.dir},
	}
}

// newVault is a place for temporary plans, which lasts until the invocation ends.
func (inv *invocation) newVault() *scratch.Vault {
	vault := &scratch.Vault{Parent: inv.env["TMPDIR"]}
	inv.onExit(func() {
		if err := vault.Close(); err != nil {
			inv.log.Warn("Temporary plans were left behind: " + err.Error())
		}
	})
	return vault
}
