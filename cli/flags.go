package cli

import "slices"

// sharedFlags are the flags that several commands take, by their headings in help.
type sharedFlags struct {
	global      globalFlags
	config      configFlags
	source      sourceFlags
	run         runFlags
	credentials credentialFlags
	providers   providerFlags
	backend     backendFlags
	filters     filterFlags
	queue       queueFlags
	temporal    temporalFlags
}

// The headings by which code tells flags apart.
const (
	globalGroup   = "Global"
	manyGroup     = "Many units"
	filterGroup   = "Filters"
	machinesGroup = "Many machines"
)

// runOptions are the flags of every command that runs units.
func (f *sharedFlags) runOptions() []option {
	return slices.Concat(
		f.config.options(), f.source.options(), f.run.options(), f.queue.options(), f.filters.options(),
		f.backend.options(), f.credentials.options(), f.providers.options(), f.temporal.options(),
	)
}

// unitOptions are the flags of commands that prepare a single unit.
func (f *sharedFlags) unitOptions() []option {
	return slices.Concat(
		f.config.options(), f.source.options(),
		only(f.run.options(), "tf-path", "no-auto-init", "inputs-debug", "version-manager-file-name",
			"no-dependency-fetch-output-from-state"),
		only(f.backend.options(), "backend-require-bootstrap", "disable-bucket-update"), // auto-init may create a bucket
		f.credentials.options(), f.providers.options(),
	)
}

// readOnlyOptions are the flags of commands that only read configurations.
func (f *sharedFlags) readOnlyOptions() []option {
	return slices.Concat(
		only(f.config.options(), "config", "feature"),
		f.filters.options(),
		only(f.credentials.options(), "auth-provider-cmd", "no-discovery-auth-provider-cmd"),
		ignored("this command does not touch state", f.backend.options()...),
		ignored("this command runs nothing", only(f.queue.options(), "queue-ignore-errors", "queue-ignore-dag-order")...),
	)
}

// inspectOptions are the flags of commands that evaluate one unit or many without running them. Terragrunt takes all
// flags of run there.
func (f *sharedFlags) inspectOptions() []option {
	return slices.Concat(
		f.unitOptions(), only(f.queue.options(), "all", "graph", "graph-root", "no-stack-generate"), f.filters.options(),
		f.ignoredRunOptions(),
	)
}

func (f *sharedFlags) ignoredRunOptions() []option {
	return ignored("this command does not run units", f.runOptions()...)
}

// many reports whether the flags ask for more than the unit in the start directory.
func (f *sharedFlags) many() bool {
	return f.queue.all || f.queue.graph || len(f.filters.queries) > 0 || f.filters.affected
}
