package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/engine"
	"furrow/internal/source"
)

// services are the long-lived parts of one invocation. Making them costs nothing: each opens what it needs when used.
type services struct {
	loader  *config.Loader
	fetcher *source.Fetcher
	states  *backend.Client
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
	}
	inv.onExit(func() {
		if err := s.fetcher.Close(); err != nil {
			inv.log.Warn("Temporary downloads were left behind: " + err.Error())
		}
	})
	s.loader = config.NewLoader(inv.configInvocation(args), config.Services{
		Stdout: inv.commandEcho(args), Stderr: inv.console.Stderr, Log: inv.log, WorkDir: inv.workDir,
	})
	return s
}

func (inv *invocation) configInvocation(args engine.Args) config.Invocation {
	return config.Invocation{
		Command: args.Command(), Args: args.List(), Env: inv.env, ProcessDir: inv.processDir,
		ConfigName: inv.configName(), Source: inv.source.override, DownloadDir: inv.downloadDir(),
		Role: inv.role(), Features: inv.config.features, Experiments: inv.experiments(),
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

func (inv *invocation) role() config.Role {
	f := &inv.credentials
	return config.Role{ARN: f.role, SessionName: f.sessionName, WebIdentityToken: f.webIdentityToken, Duration: int64(f.duration)}
}

func (inv *invocation) overrides() source.Overrides {
	return source.Overrides{Source: inv.source.override, Map: inv.source.replace}
}

// workDir is where the engine runs for a unit with the given terraform.source and download directory.
func (inv *invocation) workDir(unitDir, address, downloadDir string) (string, error) {
	address, err := inv.overrides().Apply(address, inv.many() || unitDir != inv.unitDir())
	if err != nil {
		return "", err
	}
	layout, err := source.Locate(source.Spec{
		UnitDir: unitDir, Source: address, DownloadDir: downloadDir, Legacy: inv.legacy, Env: inv.env,
	})
	return layout.WorkDir, err
}

// downloadDir is --download-dir, absolute, or "". Local state lives in there, so each interface keeps its own base.
func (inv *invocation) downloadDir() string {
	if inv.legacy {
		return resolve(inv.processDir, inv.source.downloadDir)
	}
	return inv.path(inv.source.downloadDir)
}

// configName is the file name that --config gives to units, or "" for the usual ones.
func (inv *invocation) configName() string {
	if path := inv.configPath(); !isDir(path) {
		return filepath.Base(path)
	}
	return ""
}

// configPath is the configuration file of a single run, or the directory that holds it.
func (inv *invocation) configPath() string {
	if inv.config.file == "" {
		return inv.dir
	}
	if path := resolve(inv.processDir, inv.config.file); inv.legacy && exists(path) {
		return path
	}
	return inv.path(inv.config.file)
}

// unitDir is the directory of the unit of a single run.
func (inv *invocation) unitDir() string {
	if path := inv.configPath(); !isDir(path) {
		return filepath.Dir(path)
	}
	return inv.configPath()
}

// unit is the unit of a single run.
func (inv *invocation) unit(s *services) (*config.Unit, error) {
	return s.loader.Unit(inv.configPath())
}

// units is the unit of a single run, or all that are selected if the flags ask for many, dependencies first.
func (inv *invocation) units(ctx context.Context, s *services) ([]*config.Unit, error) {
	if inv.many() {
		return inv.selectedUnits(ctx, s)
	}
	unit, err := inv.unit(s)
	return []*config.Unit{unit}, err
}

// cacheDir is where furrow keeps what all repositories on the machine share.
func (inv *invocation) cacheDir() string {
	home := inv.env["HOME"]
	switch {
	case inv.env["FURROW_CACHE_DIR"] != "":
		return resolve(inv.processDir, inv.env["FURROW_CACHE_DIR"])
	case filepath.IsAbs(inv.env["XDG_CACHE_HOME"]):
		return filepath.Join(inv.env["XDG_CACHE_HOME"], programName)
	case runtime.GOOS == "windows" && inv.env["LOCALAPPDATA"] != "":
		return filepath.Join(inv.env["LOCALAPPDATA"], programName)
	case !isDir(home):
		return filepath.Join(inv.dir, ".terragrunt-cache", ".furrow")
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Caches", programName)
	}
	return filepath.Join(home, ".cache", programName)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
