package cli

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
)

// open returns the repository for a command of furrow's own, such as find. It is closed when the invocation ends.
func (inv *invocation) open(command string) *stack.Repository {
	return inv.openFor(engine.ParseArgs([]string{command}))
}

func (inv *invocation) openFor(args engine.Args) *stack.Repository {
	r := stack.Open(inv.settings(), inv.console, args)
	inv.opened = append(inv.opened, r)
	return r
}

// settings are what the flags ask for, with absolute paths.
func (inv *invocation) settings() stack.Settings {
	q, f := &inv.queue, &inv.filters
	s := stack.Settings{
		Env: inv.env, CacheDir: inv.cacheDir(), Unit: inv.unitSettings(),
		Config: stack.ConfigSettings{
			Path: inv.configPath(), Features: inv.config.features, NoHooks: inv.run.noHooks, NoOutputs: inv.run.noOutputs,
			Experiments: inv.global.activeExperiments(), StrictControls: inv.global.activeControls(),
			Role: inv.credentials.role(), AuthCommand: inv.credentials.command, NoDiscoveryAuth: inv.credentials.skipInDiscovery,
		},
		Select: stack.SelectSettings{
			Many: inv.many(), Graph: q.graph, GraphRoot: inv.path(q.graphRoot), Filters: f.queries,
			Aliases: discover.Aliases{
				IncludeDirs: f.includeDirs, ExcludeDirs: f.excludeDirs, Reading: f.reading,
				IncludeExternal: f.includeExternal, StrictInclude: f.strictInclude, Affected: f.affected, Boundary: inv.path(f.boundary),
				FiltersFile: f.filtersFile, NoFiltersFile: f.noFiltersFile, ExcludesFile: f.excludesFile, Legacy: inv.legacy,
			},
			AllowDestroy: f.allowDestroy, NoExternal: f.excludeExternal, NoGenerate: q.noStackGenerate, NoValidate: f.noStackValidate,
		},
		Run: stack.RunSettings{
			Policy:      stack.Policy{FailFast: q.failFast, IgnoreErrors: q.ignoreErrors, IgnoreOrder: q.ignoreOrder},
			Parallelism: q.parallelism, NoAutoApprove: inv.run.noAutoApprove,
			Review: q.review, PlanDir: inv.path(q.outDir), JSONDir: inv.path(q.jsonOutDir),
			FromState: q.upstream == "state", FailOnDeferred: q.failOnDeferred,
			ConfirmDependents: inv.run.checkDependents || inv.legacy && !inv.many() && !inv.run.noCheckDependents,
		},
		Report: stack.ReportSettings{
			Files:       report.Files{Report: inv.path(q.reportFile), Format: q.reportFormat, Schema: inv.path(q.reportSchemaFile)},
			PlanSummary: inv.path(q.planSummary), NoSummary: q.summaryDisable, SummaryPerUnit: q.summaryPerUnit,
		},
	}
	if path := s.Config.Path; !files.IsDir(path) {
		if s.Config.Name = filepath.Base(path); !s.Select.Many {
			s.Unit.ConfigFile = path
		}
	}
	return s
}

func (inv *invocation) unitSettings() unit.Settings {
	implicitBootstrap := inv.legacy && !slices.Contains(inv.global.activeControls(), "require-explicit-bootstrap")
	downloadDir := inv.path(inv.source.downloadDir)
	if inv.legacy { // local state lives in there, so each interface keeps its own base
		downloadDir = resolve(inv.processDir, inv.source.downloadDir)
	}
	return unit.Settings{
		Engine: inv.enginePath(), VersionFiles: inv.run.versionFiles,
		Compat: inv.compat(), Legacy: inv.legacy, ProcessDir: inv.processDir, StartDir: inv.dir,
		Source: unit.SourceSettings{Overrides: inv.source.overrides(), DownloadDir: downloadDir, Update: inv.source.update},
		Init: unit.InitSettings{
			Disable:          inv.run.noAutoInit,
			Bootstrap:        inv.backend.bootstrap || implicitBootstrap,
			RequireBootstrap: inv.backend.requireBootstrap, NoBucketUpdate: inv.backend.noUpdate,
			// Terragrunt's own directory, so that neither tool downloads what the other has.
			ProviderCacheDir: cmp.Or(inv.path(inv.providers.cacheDir), filepath.Join(inv.userCacheDir(), "terragrunt", "providers")),
			ProviderCache:    inv.providers.share, NoAutoProviderCache: inv.providers.noAuto,
		},
		Allow: inv.queue.allow, NoAutoRetry: inv.run.noAutoRetry, InputsDebug: inv.run.inputsDebug, NoStateReads: inv.run.outputsFromEngine,
		HookContext: slices.Contains(inv.global.activeExperiments(), "hook-context-env"), ProfileDir: inv.path(inv.global.profile.dir),
		RelayDir: inv.relayDir(),
	}
}

// path makes a flag's path absolute, from the start directory. An empty one stays empty.
func (inv *invocation) path(path string) string { return resolve(inv.dir, path) }

// resolve is files.From, except that an empty path stays empty.
func resolve(base, path string) string {
	if path == "" {
		return ""
	}
	return files.From(base, path)
}

// configPath is the configuration file of a single run, or the directory that holds it.
func (inv *invocation) configPath() string {
	if inv.config.file == "" {
		return inv.dir
	}
	if path := resolve(inv.processDir, inv.config.file); inv.legacy && files.Exists(path) {
		return path
	}
	return inv.path(inv.config.file)
}

// enginePath is --tf-path: a name to look up on PATH, an absolute path, or "".
func (inv *invocation) enginePath() string {
	if name := inv.run.tfPath; filepath.Base(name) == name {
		return name
	}
	return inv.path(inv.run.tfPath)
}

// cacheDir is where furrow keeps what all repositories on the machine share.
func (inv *invocation) cacheDir() string {
	return cmp.Or(resolve(inv.processDir, inv.env["FURROW_CACHE_DIR"]), filepath.Join(inv.userCacheDir(), programName))
}

// relayDir is where the provider relay keeps its caches, or "" if it is off.
func (inv *invocation) relayDir() string {
	if inv.providers.noRelay {
		return ""
	}
	return filepath.Join(inv.cacheDir(), "relay")
}

// userCacheDir is os.UserCacheDir for the invocation's environment. A user without a home still gets one.
func (inv *invocation) userCacheDir() string {
	home := inv.env["HOME"]
	switch {
	case runtime.GOOS == "windows" && inv.env["LOCALAPPDATA"] != "":
		return inv.env["LOCALAPPDATA"]
	case runtime.GOOS == "darwin" && files.IsDir(home):
		return filepath.Join(home, "Library", "Caches")
	case filepath.IsAbs(inv.env["XDG_CACHE_HOME"]):
		return inv.env["XDG_CACHE_HOME"]
	case files.IsDir(home):
		return filepath.Join(home, ".cache")
	}
	return filepath.Join(inv.dir, ".terragrunt-cache", ".furrow-cache")
}

// shortPath is an absolute path as seen from the start directory, with forward slashes.
func (inv *invocation) shortPath(path string) string { return files.Relative(inv.dir, path) }
