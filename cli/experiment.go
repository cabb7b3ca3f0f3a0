package cli

import "slices"

// experiment is one of Terragrunt's opt-in features.
type experiment struct {
	name    string
	enables string // empty if naming it changes nothing in furrow
	lacking string // what a user who names it does not get, although nothing is refused
}

var experiments = []experiment{
	{name: "deep-merge", enables: "the function deep_merge"},
	{name: "hook-context-env", enables: "TG_CTX_HOOK_TYPE, TG_CTX_SOURCE and TG_CTX_TERRAGRUNT_DIR in hooks"},
	{name: "iac-engine", lacking: "furrow runs tofu or terraform itself, and loads no engine plugins"},
	{name: "otel-logs", lacking: "furrow exports traces, and no logs"},
	{name: "symlinks", enables: "finding units in linked directories"},
}

// builtInExperiments are always on in furrow, or concern machinery that it does not need.
var builtInExperiments = []string{
	"auto-provider-cache-dir", "azure-backend", "base64gzip-compat", "block-iteration", "bounded-discovery", "cas", "catalog-format",
	"catalog-redesign", "cli-redesign", "dag-queue-display", "dependency-fetch-output-from-state", "filter-flag", "git-discovery-boundary",
	"mark-many-as-read", "mutable-generate", "oci", "opt-out-auth", "optional-dependency-outputs", "optional-hooks", "profiling", "report",
	"runner-pool", "slow-task-reporting", "stack-dependencies", "stacks", "version-attribute",
}

// unbuiltExperiments add syntax, commands or flags that furrow lacks. Naming one is harmless, and using what it adds is
// an error that names it.
var unbuiltExperiments = []string{
	"browse-tui", "commands-variable", "mcp-command", "no-dot-terragrunt-cache", "offline-cas", "outputs-block",
	"overwrite-terragrunt-or-skip", "path-variable", "values-block", "variables-block",
}

// draftExperiments have been proposed for Terragrunt, and may be in a release that is newer than furrow. Naming one gives a warning.
var draftExperiments = []string{
	"auth-provider-cache", "bounded-filter", "canonical-worktree-paths", "dependency-stack-generation", "empty-dependency-outputs",
	"log-format-options", "ls-tui", "no-cache", "patch-source-out-of-cache", "pprof", "retry-parse-errors", "stack-output-implicit",
	"stacks-generate-block", "terragruntrc", "tg-login",
}

// experimentOf names the experiment that a command or flag, which furrow lacks, belongs to.
func experimentOf(word string) string {
	return map[string]string{"browse": "browse-tui", "mcp": "mcp-command", "cas-offline": "offline-cas", "cas-refresh": "offline-cas", "cas-probe-ttl": "offline-cas"}[word]
}

func experimentNames() []string {
	names := slices.Concat(builtInExperiments, unbuiltExperiments, draftExperiments)
	for _, e := range experiments {
		names = append(names, e.name)
	}
	slices.Sort(names)
	return names
}

// activeExperiments lists those that are on.
func (f *globalFlags) activeExperiments() []string {
	if f.experimentMode {
		return experimentNames()
	}
	return f.experiments
}
