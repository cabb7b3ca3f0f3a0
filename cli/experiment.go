package cli

// experiment is one of Terragrunt's opt-in features.
type experiment struct {
	name    string
	enables string
	inert   string // why it has no effect
}

const alwaysOn = "in furrow that feature is always on"

var experiments = []experiment{
	{name: "auto-provider-cache-dir", inert: alwaysOn},
	{name: "azure-backend", inert: "furrow always reads azurerm state, and never creates its storage"},
	{name: "cas", inert: "furrow keeps fetched sources in a store of its own"},
	{name: "catalog-redesign", inert: "furrow has one catalog"},
	{name: "cli-redesign", inert: alwaysOn},
	{name: "dag-queue-display", inert: "furrow has one way to show the queue"},
	{name: "deep-merge", enables: "the function deep_merge"},
	{name: "dependency-fetch-output-from-state", inert: alwaysOn},
	{name: "filter-flag", inert: alwaysOn},
	{name: "iac-engine", inert: "furrow runs tofu or terraform itself, and loads no engine plugins"},
	{name: "mark-many-as-read", inert: alwaysOn},
	{name: "opt-out-auth", inert: alwaysOn},
	{name: "report", inert: alwaysOn},
	{name: "runner-pool", inert: alwaysOn},
	{name: "slow-task-reporting", inert: "on a terminal furrow always shows what is running"},
	{name: "stack-dependencies", inert: alwaysOn},
	{name: "stacks", inert: alwaysOn},
	{name: "symlinks", enables: "finding units in linked directories"},
}

func experimentNames() []string {
	names := make([]string, len(experiments))
	for i, e := range experiments {
		names[i] = e.name
	}
	return names
}

// activeExperiments lists those that are on.
func (f *globalFlags) activeExperiments() []string {
	if f.experimentMode {
		return experimentNames()
	}
	return f.experiments
}
