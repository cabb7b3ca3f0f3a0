package config

import (
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
)

const (
	defaultAttempts      = 3
	defaultSleepSeconds  = 5
	defaultCommentPrefix = "# "
)

func ifExistsChoices() []string {
	return []string{"error", "overwrite", "overwrite_terragrunt", "skip"}
}
func ifDisabledChoices() []string { return []string{"skip", "remove", "remove_terragrunt"} }

func roleAttributes() []string {
	return []string{"iam_role", "iam_assume_role_duration", "iam_assume_role_session_name", "iam_web_identity_token"}
}

func (d *decoder) config(document *block) *Config {
	inputs := document.get("inputs")
	if !inputs.IsKnown() {
		d.unknown(document, "inputs")
	}
	config := &Config{
		Settings:    d.settings(document),
		Inputs:      value.MergeInputs(inputs),
		Terraform:   d.terraform(document),
		Generate:    d.generate(document),
		RemoteState: d.remoteState(document),
		Exclude:     d.exclude(document),
		Errors:      d.errors(document),
		document:    document,
	}
	if d.pass.loader.invocation.NoOutputs {
		maps.DeleteFunc(config.Inputs, func(_ string, input cty.Value) bool { return !input.IsWhollyKnown() })
	}
	d.catalog(document) // no run needs it, but its mistakes count
	for _, dependency := range document.dependencies() {
		if setting := unknownSetting(dependency); setting != "" {
			d.unknown(dependency, setting)
		}
	}
	config.Unknown = sortedSet(d.unknowns)
	return config
}

func (d *decoder) settings(document *block) Settings {
	return Settings{
		TerraformBinary:             d.text(document, "terraform_binary"),
		TerraformVersionConstraint:  d.text(document, "terraform_version_constraint"),
		TerragruntVersionConstraint: d.text(document, "terragrunt_version_constraint"),
		DownloadDir:                 d.text(document, "download_dir"),
		Role:                        d.role(document),
		PreventDestroy:              d.flag(document, "prevent_destroy", false),
		Skip:                        d.flag(document, "skip", false),
	}
}

func (d *decoder) role(document *block) Role {
	return Role{
		ARN:              d.text(document, "iam_role"),
		SessionName:      d.text(document, "iam_assume_role_session_name"),
		WebIdentityToken: d.text(document, "iam_web_identity_token"),
		Duration:         int64(d.number(document, "iam_assume_role_duration", 0, 0)),
	}
}

func (d *decoder) source(document *block) string { return d.text(document.one("terraform"), "source") }

func (d *decoder) terraform(document *block) Terraform {
	b := document.one("terraform")
	terraform := Terraform{
		Source:          d.versionedSource(b),
		IncludeInCopy:   d.texts(b, "include_in_copy"),
		ExcludeFromCopy: d.texts(b, "exclude_from_copy"),
		CopyLockFile:    d.flag(b, "copy_terraform_lock_file", true),
	}
	if !d.pass.loader.invocation.NoHooks {
		terraform.BeforeHooks, terraform.AfterHooks = d.hooks(b.all("before_hook")), d.hooks(b.all("after_hook"))
		terraform.ErrorHooks = d.hooks(b.all("error_hook"))
	}
	for _, extra := range b.all("extra_arguments") {
		terraform.ExtraArguments = append(terraform.ExtraArguments, ExtraArguments{
			Commands:         d.texts(extra, "commands"),
			Arguments:        d.texts(extra, "arguments"),
			RequiredVarFiles: d.texts(extra, "required_var_files"),
			OptionalVarFiles: d.texts(extra, "optional_var_files"),
			EnvVars:          d.textMap(extra, "env_vars"),
			SecretArguments:  secretIndexes(extra.get("arguments")),
			SecretEnvVars:    secretKeys(extra.get("env_vars")),
		})
	}
	return terraform
}

// versionedSource returns terraform.source, with terraform.version as the ?version= of a registry's address.
func (d *decoder) versionedSource(b *block) string {
	source, constraint := d.text(b, "source"), d.text(b, "version")
	if constraint == "" || !b.get("source").IsKnown() {
		return source
	}
	_, rawQuery, hasQuery := strings.Cut(source, "?")
	query, _ := url.ParseQuery(rawQuery) // a malformed address is reported when it is fetched
	_, malformed := version.NewConstraint(constraint)
	switch at := b.fields["version"].at; {
	case !strings.HasPrefix(source, "tfr://"):
		d.fail(errorAt(at, "Version without a registry", "version applies only to a tfr:// source. Pin a git source with ?ref=."))
	case query.Has("version"):
		d.fail(errorAt(at, "Two versions", "The source has a ?version= too. Keep one of them."))
	case malformed != nil:
		d.fail(errorAt(at, "Invalid version", `It must be a version, or a constraint such as "~> 3.3".`))
	case hasQuery:
		return source + "&version=" + url.QueryEscape(constraint)
	}
	return source + "?version=" + url.QueryEscape(constraint)
}

// secretIndexes returns the set of the indexes at which a list holds a secret, or nil.
func secretIndexes(list cty.Value) map[int]bool {
	if !value.IsSecret(list) || list.IsNull() || !list.IsKnown() {
		return nil
	}
	items, marks := list.Unmark()
	secret := map[int]bool{}
	for i, item := range items.AsValueSlice() {
		if value.IsSecret(item.WithMarks(marks)) {
			secret[i] = true
		}
	}
	return secret
}

// secretKeys returns the set of the keys at which a map holds a secret, or nil.
func secretKeys(object cty.Value) map[string]bool {
	if !value.IsSecret(object) {
		return nil
	}
	secret := map[string]bool{}
	for key, entry := range value.Entries(object) {
		if value.IsSecret(entry) {
			secret[key] = true
		}
	}
	return secret
}

func (d *decoder) hooks(blocks []*block) []Hook {
	var hooks []Hook
	for _, b := range blocks {
		hooks = append(hooks, Hook{
			Name:           b.label,
			Commands:       d.texts(b, "commands"),
			Execute:        d.texts(b, "execute"),
			OnErrors:       d.texts(b, "on_errors"),
			WorkingDir:     d.text(b, "working_dir"),
			RunOnError:     d.flag(b, "run_on_error", false),
			SuppressStdout: d.flag(b, "suppress_stdout", false),
			If:             d.flag(b, "if", true),
		})
	}
	return hooks
}

func (d *decoder) generate(document *block) []Generate {
	d.known(document, "generate") // the attribute is still there only if it is unknown
	var files []Generate
	for _, b := range document.all("generate") {
		path := d.text(b, "path")
		contents, sketch := d.contents(b)
		files = append(files, Generate{
			Name:             b.label,
			Path:             path,
			Contents:         contents,
			Sketch:           sketch,
			IfExists:         d.choice(b, "if_exists", ifExistsChoices()...),
			IfDisabled:       d.choice(b, "if_disabled", ifDisabledChoices()...),
			CommentPrefix:    d.textOr(b, "comment_prefix", defaultCommentPrefix),
			Disable:          d.flag(b, "disable", false),
			DisableSignature: d.flag(b, "disable_signature", false),
			Format:           d.flag(b, "hcl_fmt", isHCL(path)),
			Secret:           value.IsSecret(b.get("contents")),
		})
	}
	slices.SortFunc(files, func(a, b Generate) int { return strings.Compare(a.Name, b.Name) })
	return files
}

func isHCL(path string) bool {
	return slices.Contains([]string{".tf", ".tofu", ".hcl"}, filepath.Ext(path))
}

func (d *decoder) remoteState(document *block) *RemoteState {
	d.known(document, "remote_state") // the attribute is still there only if it is unknown
	b := document.one("remote_state")
	if b == nil {
		return nil
	}
	state := &RemoteState{
		Backend:                       d.text(b, "backend"),
		Config:                        d.entries(b, "config"),
		Encryption:                    d.entries(b, "encryption"),
		DisableInit:                   d.flag(b, "disable_init", false),
		DisableDependencyOptimization: d.flag(b, "disable_dependency_optimization", false),
	}
	if state.Backend == "" && b.get("backend").IsKnown() {
		d.fail(errorAt(b.fields["backend"].at, "Empty backend", `Name the backend, such as "s3" or "local".`))
	}
	if entries := d.entries(b, "generate"); entries != nil {
		file := &block{schema: document.schema.nested("generate")}
		for name, v := range entries {
			file.set(name, field{value: v, at: b.fields["generate"].at})
		}
		path := d.text(file, "path")
		state.Generate = &Generate{
			Name: "remote_state", Path: path, IfExists: d.text(file, "if_exists"),
			IfDisabled: "skip", CommentPrefix: defaultCommentPrefix, Format: isHCL(path),
			Secret: value.IsSecret(b.get("config")) || value.IsSecret(b.get("encryption")),
		}
		if !d.pass.rendering {
			state.Generate.IfExists = d.choice(file, "if_exists", ifExistsChoices()...)
		}
	}
	return state
}

func (d *decoder) exclude(document *block) *Exclude {
	b := document.one("exclude")
	if b == nil {
		return nil
	}
	return &Exclude{
		If:                  d.flag(b, "if", false),
		ExcludeDependencies: d.flag(b, "exclude_dependencies", false),
		NoRun:               d.flag(b, "no_run", false),
		Actions:             d.texts(b, "actions"),
		block:               b,
	}
}

func (d *decoder) catalog(document *block) *Catalog {
	b := document.one("catalog")
	if b == nil {
		return nil
	}
	return &Catalog{
		URLs:            d.texts(b, "urls"),
		DefaultTemplate: d.text(b, "default_template"),
		NoShell:         d.flag(b, "no_shell", false),
		NoHooks:         d.flag(b, "no_hooks", false),
	}
}

func (d *decoder) errors(document *block) Errors {
	var rules Errors
	for _, b := range document.one("errors").all("retry") {
		rules.Retry = append(rules.Retry, Retry{
			Name:         b.label,
			Patterns:     d.patterns(b, "retryable_errors"),
			MaxAttempts:  d.number(b, "max_attempts", defaultAttempts, 1),
			SleepSeconds: d.number(b, "sleep_interval_sec", defaultSleepSeconds, 0),
		})
	}
	for _, b := range document.one("errors").all("ignore") {
		rules.Ignore = append(rules.Ignore, Ignore{
			Name:     b.label,
			Message:  d.text(b, "message"),
			Patterns: d.patterns(b, "ignorable_errors"),
			Signals:  d.entries(b, "signals"),
		})
	}
	isSet := func(name string) bool { return !document.get(name).IsNull() }
	legacy := slices.ContainsFunc(retryAttributes(), isSet)
	if legacy || len(rules.Retry)+len(rules.Ignore) == 0 {
		retry := Retry{
			Name:         "default",
			Patterns:     funcs.RetryableErrors(),
			MaxAttempts:  d.number(document, "retry_max_attempts", defaultAttempts, 1),
			SleepSeconds: d.number(document, "retry_sleep_interval_sec", defaultSleepSeconds, 0),
			Raw:          legacy,
		}
		if isSet("retryable_errors") {
			retry.Patterns = d.patterns(document, "retryable_errors")
		}
		rules.Retry = append(rules.Retry, retry)
	}
	return rules
}

func (d *decoder) patterns(b *block, name string) []string {
	patterns := d.texts(b, name)
	for i, pattern := range patterns {
		if _, err := regexp.Compile(strings.TrimPrefix(pattern, "!")); err != nil && !d.pass.rendering {
			reason := err.Error()
			if value.IsSecret(b.get(name)) {
				reason = "it is not a regular expression"
			}
			d.fail(errorAt(b.fields[name].at, "Invalid pattern", "Item %d of %s: %s.", i+1, name, reason))
		}
	}
	// The first pattern that matches decides, but since Terragrunt 1.2 one with "!" wins wherever it stands.
	vetoesFirst := slices.Concat(
		slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !isVeto(pattern) }),
		slices.DeleteFunc(slices.Clone(patterns), isVeto),
	)
	if !slices.Equal(patterns, vetoesFirst) && !d.pass.rendering && d.pass.release().AtLeast("1.2") {
		return vetoesFirst
	}
	return patterns
}

func isVeto(pattern string) bool { return strings.HasPrefix(pattern, "!") }
