package stack

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"
)

// Repository is the user's units as one command sees them, with the services that load and run them. It remembers
// configurations and outputs, so the next command needs a new one.
type Repository struct {
	Settings Settings
	Loader   *config.Loader
	Runner   *unit.Runner
	Fetcher  *source.Fetcher

	console  *console.Console
	first    *console.Console // of the repository that was opened, to which its forks' downloads and backends log
	args     engine.Args
	finder   *config.Loader // for discovery: Loader, unless discovery must go without credentials
	backends *backend.Client
	broker   *cloud.Broker
	vault    *files.Vault

	selections []*discover.Selection // they may hold worktrees
}

// Open returns the repository for a command. That costs nothing, since each service opens what it needs when it is used.
// The caller must close it.
func Open(settings Settings, out *console.Console, args engine.Args) *Repository {
	r := &Repository{
		Settings: settings, console: out, first: out, args: args,
		Fetcher:  source.NewFetcher(settings.CacheDir, out.Log),
		backends: backend.NewClient(out.Log),
		broker:   cloud.NewBroker(settings.Config.AuthCommand, cloud.Role(settings.Config.Role), out.Stderr),
		vault:    &files.Vault{Parent: settings.Env["TMPDIR"]},
	}
	r.wire()
	return r
}

// Fork returns a repository that prints to another console and has read no configuration or output yet. It shares
// r's downloads, engines, connections and credentials, so only r is closed.
func (r *Repository) Fork(out *console.Console) *Repository {
	fork := *r
	fork.console, fork.selections = out, nil
	fork.wire()
	fork.Runner.ShareTools(r.Runner)
	return &fork
}

// Close removes temporary plans, worktrees and downloads.
func (r *Repository) Close() {
	if err := r.vault.Close(); err != nil {
		r.console.Log.Warn("Temporary plans were left behind: " + err.Error())
	}
	for _, selection := range r.selections {
		if err := selection.Close(); err != nil {
			r.console.Log.Error(err.Error())
		}
	}
	if err := r.Fetcher.Close(); err != nil {
		r.console.Log.Warn("Temporary downloads were left behind: " + err.Error())
	}
}

// wire makes the services that remember configurations and outputs.
func (r *Repository) wire() {
	s, out := &r.Settings, r.console
	r.Runner = unit.NewRunner(s.Unit, unit.Services{
		Env: s.Env, Console: out, Fetcher: r.Fetcher, Backends: r.backends, Broker: r.broker, Vault: r.vault,
	})
	services := config.Services{
		Stdout: r.commandEcho(), Stderr: out.Stderr, Log: out.Log, Conceal: r.conceal,
		Outputs: r.Runner, Decrypt: cloud.DecryptSOPS, WorkDir: r.WorkDir,
		Identity: (&awsIdentity{broker: r.broker, legacy: s.Unit.Legacy, log: out.Log}).field,
	}
	services.Stdin, _ = out.Stdin.(*os.File)
	withoutAuth := services
	if s.Config.AuthCommand != "" {
		services.Environment = func(ctx context.Context, unitDir string) (map[string]string, error) {
			return r.broker.Provided(ctx, unitDir, s.Env)
		}
	}
	r.Loader = config.NewLoader(r.configInvocation(), services)
	if r.finder = r.Loader; s.Config.AuthCommand != "" && s.Config.NoDiscoveryAuth {
		r.finder = config.NewLoader(r.configInvocation(), withoutAuth)
	}
}

func (r *Repository) configInvocation() config.Invocation {
	s, args := &r.Settings, r.args
	if s.Select.Many { // a hook that passes get_terraform_cli_args() on needs these too
		args = unattended(args, !s.Run.NoAutoApprove)
	}
	return config.Invocation{
		Command: args.Command(), Args: args.List(), Env: s.Env, ProcessDir: s.Unit.ProcessDir, StartDir: s.Unit.StartDir,
		ConfigName: s.Config.Name, ConfigFile: s.Unit.ConfigFile,
		Source: s.Unit.Source.Overrides.Source, DownloadDir: s.Unit.Source.DownloadDir,
		Role: s.Config.Role, Features: s.Config.Features, Experiments: s.Config.Experiments,
		StrictControls: s.Config.StrictControls, Legacy: s.Unit.Legacy, Compat: s.Unit.Compat,
		NoHooks: s.Config.NoHooks, NoOutputs: s.Config.NoOutputs,
	}
}

func (r *Repository) conceal(text string, origins []string) {
	r.console.Conceal(text, origins)
	r.first.Conceal(text, origins)
}

// Mask returns text without the secrets that the configurations of r and its forks have held.
func (r *Repository) Mask(text string) string { return r.first.Mask(text) }

// commandEcho is where run_cmd shows its output: not on a stdout that a program is going to read.
func (r *Repository) commandEcho() io.Writer {
	if r.args.Is(engine.ForPeople) {
		return r.console.Stdout
	}
	return r.console.Stderr
}

// WorkDir is where the engine runs for a unit with the given terraform.source and download directory.
func (r *Repository) WorkDir(unitDir, address, downloadDir string) (string, error) {
	s := &r.Settings
	address, err := s.Unit.Source.Overrides.Apply(address, s.Select.Many || unitDir != s.unitDir())
	if err != nil {
		return "", err
	}
	if file := s.Unit.ConfigFile; file != "" && unitDir == filepath.Dir(file) {
		unitDir = s.Unit.StartDir
	}
	layout, err := workdir.Locate(workdir.Spec{
		UnitDir: unitDir, Source: address, DownloadDir: downloadDir, Legacy: s.Unit.Legacy, Env: s.Env,
	})
	return layout.WorkDir, err
}

// Local returns the executor that runs units on this machine, be it a client or a worker.
func (r *Repository) Local(saving Saving) *Local {
	return &Local{Loader: r.Loader, Runner: r.Runner, Console: r.console, Saving: saving, Single: !r.Settings.Select.Many, Drift: r.Settings.Run.Drift}
}

// StateManager creates, moves and deletes state. With force it does so even in a bucket that keeps no old versions.
func (r *Repository) StateManager(force bool) unit.StateManager {
	s := &r.Settings
	return unit.StateManager{
		Runner: r.Runner, Many: s.Select.Many,
		Policy: backend.Policy{Require: s.Unit.Init.RequireBootstrap, NoUpdate: s.Unit.Init.NoBucketUpdate, Force: force, Confirm: r.console.Confirm},
	}
}

// awsIdentity answers the get_aws_ functions. They often name the state's bucket, so the answer
// must be the one that Terragrunt gives: 1.0 ignores the role when the environment has keys.
type awsIdentity struct {
	broker *cloud.Broker
	legacy bool
	log    *slog.Logger
	warned sync.Once
}

func (a *awsIdentity) field(ctx context.Context, env map[string]string, role config.Role, field string) (string, error) {
	if a.legacy || role.ARN == "" || env["AWS_ACCESS_KEY_ID"] == "" || env["AWS_SECRET_ACCESS_KEY"] == "" {
		return a.broker.Identity(ctx, env, cloud.Role(role), field)
	}
	answer, err := a.broker.Identity(ctx, env, cloud.Role{}, field)
	if err == nil && field == "account" && !strings.Contains(role.ARN, ":"+answer+":") {
		a.warned.Do(func() {
			a.log.Warn(fmt.Sprintf("get_aws_account_id() is %s, the account of the keys in the environment and not of the role %s, "+
				"as in Terragrunt 1.0. For the role's account, as in 0.67, pass --compat 0.67.", answer, role.ARN))
		})
	}
	return answer, err
}
