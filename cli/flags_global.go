package cli

// globalFlags are those that every command takes.
type globalFlags struct {
	workingDir     string
	nonInteractive bool
	noColor        bool
	compat         string

	experiments, controls      []string
	experimentMode, strictMode bool

	logLevel, logFormat, logCustomFormat string
	logDisable, logAbsPaths              bool
}

func (f *globalFlags) options() []option {
	const noTips = "furrow shows no tips"
	oldLog := []string{"legacy-logs"}
	return under(globalGroup, []option{
		{name: "working-dir", old: "working-dir", value: text(&f.workingDir, "DIR"),
			usage: "Start in this directory instead of the current one"},
		{name: "non-interactive", old: "non-interactive", value: boolean(&f.nonInteractive),
			usage: "Ask nothing: answer yes to furrow's own questions, and leave out external dependencies that 0.67 would ask about"},
		{name: "no-color", old: "no-color", value: boolean(&f.noColor),
			usage: "Turn off colours, the engine's too. NO_COLOR does the same"},
		{name: "compat", value: compatVersion(&f.compat),
			usage: "Behave as, and report, this Terragrunt version: 0.67, 1.0, 1.1 or one of their releases"},
		{name: "log-level", old: "log-level", value: text(&f.logLevel, "LEVEL"),
			usage: "How much to log: stderr, stdout, error, warn, info (default), debug or trace"},
		{name: "log-format", old: "log-format", value: choice(&f.logFormat, "pretty", "bare", "key-value", "json"),
			usage: "The layout of log lines"},
		{name: "log-custom-format", old: "log-custom-format", value: text(&f.logCustomFormat, "FORMAT"),
			usage: "A layout of your own, such as '%time %level %msg'"},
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
	}...)
}
