package unit

import (
	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/cloud"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

// Settings are the choices of one invocation that hold for every unit.
type Settings struct {
	Engine       string   // --tf-path; absolute if it has a directory
	VersionFiles []string // --version-manager-file-name
	// Compat is what terragrunt_version_constraint is checked against.
	Compat     config.Compat
	Legacy     bool   // the 0.67 interface was used
	ProcessDir string // where furrow was started
	// ConfigFile is the --config of a single run. Wherever it lies, that unit's files and cache are those of StartDir.
	ConfigFile, StartDir string

	Source SourceSettings
	Init   InitSettings
	// RelayDir is where the provider relay keeps its caches. Without it the engine starts its providers itself.
	RelayDir string

	// OnWorker says that the units run away from the user's machine, where a local state is not the user's.
	OnWorker bool

	// CreatesNoState keeps the engine away from a dependency that has no state, where it would write an empty one.
	CreatesNoState bool

	// Allow names the rules that this run may break.
	Allow []string

	NoAutoRetry  bool
	InputsDebug  bool   // write the inputs to terragrunt-debug.tfvars.json
	NoStateReads bool   // ask the engine for all outputs
	HookContext  bool   // the experiment hook-context-env
	ProfileDir   string // where OpenTofu writes its CPU profiles
}

// SourceSettings say where modules come from and go to.
type SourceSettings struct {
	Overrides   source.Overrides
	DownloadDir string // absolute
	Update      bool   // fetch each source again
}

// InitSettings say how units are initialized.
type InitSettings struct {
	Disable bool // --no-auto-init

	// Bootstrap creates the bucket and table of a remote_state. The other two are as in backend.Policy.
	Bootstrap, RequireBootstrap, NoBucketUpdate bool

	// ProviderCacheDir is used by OpenTofu 1.10 and later unless NoAutoProviderCache, and by any engine with ProviderCache.
	ProviderCacheDir                   string
	ProviderCache, NoAutoProviderCache bool
}

// Services are the outside things that units share.
type Services struct {
	Env      proc.Env
	Console  *console.Console
	Fetcher  *source.Fetcher
	Backends *backend.Client
	// Vault holds the plans that furrow makes for itself.
	Vault  *files.Vault
	Broker *cloud.Broker
}
