package cli

import (
	"slices"

	"furrow/config"
)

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
			"no-dependency-fetch-output-from-state", "no-dependency-outputs", "no-hooks"),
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

// globalFlags are those that every command takes.
type globalFlags struct {
	workingDir     string
	nonInteractive bool
	noColor        bool
	compat         config.Compat
	profile        profileFlags

	experiments, controls      []string
	experimentMode, strictMode bool

	logLevel, logFormat, logCustomFormat string
	logDisable, logAbsPaths              bool
}

func (f *globalFlags) options() []option {
	const noTips = "furrow shows no tips"
	oldLog := []string{"legacy-logs"}
	return under(globalGroup, append([]option{
		{name: "working-dir", old: "working-dir", value: text(&f.workingDir, "DIR"),
			usage: "Start in this directory instead of the current one"},
		{name: "non-interactive", old: "non-interactive", value: boolean(&f.nonInteractive),
			usage: "Ask nothing: answer yes to furrow's own questions, and leave out external dependencies that 0.67 would ask about"},
		{name: "no-color", old: "no-color", value: boolean(&f.noColor),
			usage: "Turn off colours, the engine's too. NO_COLOR does the same"},
		{name: "compat", value: compatVersion(&f.compat),
			usage: "Behave as, and report, this Terragrunt version: 0.67, 1.0, 1.1, 1.2 or one of their releases. The default goes by terragrunt_version_constraint"},
		{name: "log-level", old: "log-level", value: text(&f.logLevel, "LEVEL"),
			usage: "How much to log: stderr, stdout, error, warn, info (default), debug or trace"},
		// Variables take effect in this order, so TG_LOG_FORMAT wins, as in Terragrunt. Of two flags the later one does.
		{name: "log-custom-format", old: "log-custom-format", value: replacing(&f.logFormat, text(&f.logCustomFormat, "FORMAT")),
			usage: "A layout of your own, such as '%time %level %msg'"},
		{name: "log-format", old: "log-format", value: choice(&f.logFormat, "pretty", "bare", "key-value", "json"),
			usage: "The layout of log lines"},
		{name: "log-disable", old: "log-disable", value: boolean(&f.logDisable),
			usage: "Log nothing, and leave the engine's output as it is"},
		{name: "log-show-abs-paths", old: "log-show-abs-paths", value: boolean(&f.logAbsPaths),
			usage: "Log absolute paths"},
		{name: "experiment", oldEnv: []string{"TERRAGRUNT_EXPERIMENT"}, value: oneOf(&f.experiments, experimentNames()),
			usage: "Turn on one of Terragrunt's experiments"},
		{name: "experiment-mode", oldEnv: []string{"TERRAGRUNT_EXPERIMENT_MODE"}, value: boolean(&f.experimentMode),
			usage: "Turn on all experiments"},
		{name: "strict-control", oldEnv: []string{"TERRAGRUNT_STRICT_CONTROL"}, value: oneOf(&f.controls, controlNames()),
			usage: "Refuse one kind of outdated usage; see info strict list"},
		{name: "strict-mode", oldEnv: []string{"TERRAGRUNT_STRICT_MODE"}, value: boolean(&f.strictMode),
			usage: "Refuse all outdated usage"},
		{name: "help", aliases: []string{"h"}, env: noEnv, usage: "Show help"},
		{name: "version", aliases: []string{"v"}, env: noEnv, usage: "Show the version"},

		{name: "no-tips", hidden: true, inert: noTips},
		{name: "no-tip", value: discarded("NAME"), hidden: true, inert: noTips},
		{name: "disable-log-formatting", old: "disable-log-formatting", oldOnly: true, hidden: true, controls: oldLog,
			value: shorthand(&f.logFormat, "key-value"), usage: "The same as --log-format key-value"},
		{name: "json-log", old: "json-log", oldOnly: true, hidden: true, controls: oldLog,
			value: shorthand(&f.logFormat, "json"), usage: "The same as --log-format json"},
		{name: "tf-logs-to-json", old: "tf-logs-to-json", oldEnv: []string{"TERRAGRUNT_TF_JSON_LOG"}, oldOnly: true,
			hidden: true, controls: oldLog, value: shorthand(&f.logFormat, "json"), usage: "The same as --log-format json"},
	}, f.profile.options()...)...)
}
