package cli

import (
	"strings"

	"furrow/config"
	"furrow/internal/source"
)

// configFlags choose a configuration and what it evaluates to.
type configFlags struct {
	file     string
	features map[string]string
}

func (f *configFlags) options() []option {
	return under("Configuration", []option{
		{name: "config", old: "config", value: text(&f.file, "FILE"),
			usage: "The unit's configuration file, in place of terragrunt.hcl"},
		{name: "feature", oldEnv: []string{"TERRAGRUNT_FEATURE"}, value: pairs(&f.features, "NAME=VALUE", strings.Cut),
			usage: "Set a feature flag"},
		{name: "use-partial-parse-config-cache", old: "use-partial-parse-config-cache", hidden: true, controls: []string{"use-partial-parse-config-cache"},
			inert: "furrow always parses each file once"},
	}...)
}

// sourceFlags say where modules come from and go to.
type sourceFlags struct {
	override    string
	replace     map[string]string
	update      bool
	downloadDir string
}

func (f *sourceFlags) options() []option {
	const ownStore = "furrow keeps fetched sources in a store of its own"
	return under("Source", []option{
		{name: "source", old: "source", value: text(&f.override, "SOURCE"),
			usage: "Use this in place of terraform.source; for dependencies and with --all, in place of its part before //"},
		{name: "source-map", old: "source-map", value: pairs(&f.replace, "OLD=NEW", cutSourceMap),
			usage: "Replace every source that has this root"},
		{name: "source-update", old: "source-update", value: boolean(&f.update),
			usage: "Fetch sources again. Local state is kept"},
		{name: "download-dir", old: "download-dir", oldEnv: []string{"TERRAGRUNT_DOWNLOAD"}, value: text(&f.downloadDir, "DIR"),
			usage: "Keep working copies here, in place of each unit's .terragrunt-cache"},
		{name: "no-cas", hidden: true, inert: ownStore},
		{name: "cas-clone-depth", value: discarded("N"), hidden: true, inert: ownStore},
	}...)
}

func (f *sourceFlags) overrides() source.Overrides {
	return source.Overrides{Source: f.override, Map: f.replace}
}

// cutSourceMap splits OLD=NEW at the first separator that is not part of OLD's query, as in repo.git?ref=v1=../repo.
func cutSourceMap(text, sep string) (old, replacement string, ok bool) {
	inQuery := false
	for i, r := range text {
		switch {
		case r == '?' || r == '&':
			inQuery = true
		case strings.HasPrefix(text[i:], sep) && inQuery:
			inQuery = false
		case strings.HasPrefix(text[i:], sep):
			return text[:i], text[i+len(sep):], true
		}
	}
	return text, "", false
}

// runFlags say how the engine is run in one unit.
type runFlags struct {
	tfPath       string
	versionFiles []string
	inputsDebug  bool

	noAutoInit, noAutoRetry, noAutoApprove bool
	forwardStdout                          bool
	checkDependents, noCheckDependents     bool
	outputsFromEngine                      bool
	noHooks, noOutputs                     bool
	anyCommand                             bool
}

func (f *runFlags) options() []option {
	const noPlugins = "furrow runs tofu or terraform itself, and loads no engine plugins"
	return under("Engine", []option{
		{name: "tf-path", old: "tfpath", value: text(&f.tfPath, "PROGRAM"),
			usage: "The engine. The default is terraform_binary, else tofu, else terraform"},
		{name: "no-auto-init", old: "no-auto-init", oldEnv: []string{"TERRAGRUNT_AUTO_INIT"}, value: boolean(&f.noAutoInit),
			usage: "Never run init unasked"},
		{name: "no-auto-retry", old: "no-auto-retry", oldEnv: []string{"TERRAGRUNT_AUTO_RETRY"}, value: boolean(&f.noAutoRetry),
			usage: "Do not retry after errors that usually pass"},
		{name: "no-auto-approve", old: "no-auto-approve", oldEnv: []string{"TERRAGRUNT_AUTO_APPROVE"}, value: boolean(&f.noAutoApprove),
			usage: "With many units, run one unit at a time and let the engine ask for approval"},
		{name: "tf-forward-stdout", old: "forward-tf-stdout", value: boolean(&f.forwardStdout),
			usage: "Leave the engine's output as it is, without the log's prefix"},
		{name: "inputs-debug", old: "debug", value: boolean(&f.inputsDebug),
			usage: "Write the inputs to terragrunt-debug.tfvars.json"},
		{name: "destroy-dependencies-check", value: boolean(&f.checkDependents),
			usage: "Before a destroy, list the units outside the run that depend on what it destroys, and ask"},
		{name: "version-manager-file-name", value: list(&f.versionFiles, "NAME"),
			usage: "Another file through which a version manager picks the engine"},
		{name: "no-dependency-fetch-output-from-state", value: boolean(&f.outputsFromEngine),
			usage: "Ask the engine for the outputs of dependencies, instead of reading their state"},
		{name: "no-dependency-outputs", value: boolean(&f.noOutputs),
			usage: "Read no outputs of dependencies. Allowed mocks stand in, and other inputs that need outputs are left unset"},
		{name: "no-hooks", value: boolean(&f.noHooks),
			usage: "Run no before_hook, after_hook or error_hook"},

		{name: "dependency-fetch-output-from-state", old: "fetch-dependency-output-from-state", hidden: true,
			controls: []string{"dependency-fetch-output-from-state"}, inert: "furrow reads outputs from state by default"},
		{name: "no-destroy-dependencies-check", old: "no-destroy-dependencies-check", value: boolean(&f.noCheckDependents),
			hidden: true, controls: []string{"no-destroy-dependencies-check", "deprecated-flags"},
			usage: "Do not look for dependents before a destroy, as the 0.67 interface otherwise does"},
		{name: "disable-command-validation", old: "disable-command-validation", value: boolean(&f.anyCommand),
			hidden: true, controls: []string{"disable-command-validation", "deprecated-flags"},
			usage: "Let run-all and graph pass any word to the engine as its command"},
		{name: "include-module-prefix", old: "include-module-prefix", oldOnly: true, hidden: true,
			inert: "the engine's output always has its unit's prefix, unless --tf-forward-stdout is given"},
		{name: "experimental-engine", hidden: true, missed: true, inert: noPlugins},
		{name: "no-engine", hidden: true, inert: noPlugins},
		{name: "engine-cache-path", value: discarded("DIR"), hidden: true, inert: noPlugins},
		{name: "engine-skip-check", hidden: true, inert: noPlugins},
		{name: "engine-log-level", value: discarded("LEVEL"), hidden: true, inert: noPlugins},
	}...)
}

// credentialFlags say who furrow and the engine act as.
type credentialFlags struct {
	command         string
	skipInDiscovery bool

	roleARN, sessionName, webIdentityToken string
	duration                               int
}

func (f *credentialFlags) options() []option {
	return under("Credentials", []option{
		{name: "auth-provider-cmd", old: "auth-provider-cmd", value: text(&f.command, "COMMAND"),
			usage: "A command that prints each unit's credentials as JSON"},
		{name: "no-discovery-auth-provider-cmd", value: boolean(&f.skipInDiscovery),
			usage: "Do not run that command just to find units"},
		{name: "iam-assume-role", old: "iam-role", value: text(&f.roleARN, "ARN"),
			usage: "The AWS role to assume, in place of iam_role"},
		{name: "iam-assume-role-duration", old: "iam-assume-role-duration", value: positive(&f.duration, "SECONDS"),
			usage: "How long the role's session lasts"},
		{name: "iam-assume-role-session-name", old: "iam-assume-role-session-name", value: text(&f.sessionName, "NAME"),
			usage: "The name of the role's session"},
		{name: "iam-assume-role-web-identity-token", old: "iam-web-identity-token",
			oldEnv: []string{"TERRAGRUNT_IAM_ASSUME_ROLE_WEB_IDENTITY_TOKEN"}, value: text(&f.webIdentityToken, "TOKEN"),
			usage: "An OIDC token to assume the role with, or a file that holds one"},
	}...)
}

func (f *credentialFlags) role() config.Role {
	return config.Role{ARN: f.roleARN, SessionName: f.sessionName, WebIdentityToken: f.webIdentityToken, Duration: int64(f.duration)}
}

// providerFlags say where providers are kept.
type providerFlags struct {
	cacheDir      string
	share, noAuto bool
	noRelay       bool
}

func (f *providerFlags) options() []option {
	const noServer = "furrow shares providers through a directory, and starts no cache server"
	options := []option{
		{name: "provider-cache-dir", old: "provider-cache-dir", value: text(&f.cacheDir, "DIR"),
			usage: "Where the providers that all units share are kept"},
		{name: "no-auto-provider-cache-dir", value: boolean(&f.noAuto),
			usage: "Let each unit install its own providers"},
		{name: "provider-cache", old: "provider-cache", value: boolean(&f.share),
			usage: "Share providers with any engine, and even with --no-auto-provider-cache-dir. Without it only OpenTofu 1.10 and later do"},
		{name: "no-provider-relay", value: boolean(&f.noRelay),
			usage: "Let the engine start its providers itself, and fetch their whole schemas in every call"},
	}
	for _, setting := range []string{"hostname", "port", "token", "registry-names"} {
		name := "provider-cache-" + setting
		options = append(options, option{name: name, old: name, value: discarded("VALUE"), hidden: true, inert: noServer})
	}
	return under("Providers", options...)
}

// backendFlags say what may be done to the place where state is kept.
type backendFlags struct {
	bootstrap, requireBootstrap, noUpdate bool
}

func (f *backendFlags) options() []option {
	return under("Backend", []option{
		{name: "backend-bootstrap", value: boolean(&f.bootstrap),
			usage: "Create the state bucket and lock table if they are missing"},
		{name: "backend-require-bootstrap", old: "fail-on-state-bucket-creation", value: boolean(&f.requireBootstrap),
			usage: "Fail on a missing state bucket, where --backend-bootstrap or the 0.67 interface would create it"},
		{name: "disable-bucket-update", old: "disable-bucket-update", value: boolean(&f.noUpdate),
			usage: "Never change the settings of an existing state bucket"},
	}...)
}
