package cli

import (
	"fmt"
	"slices"
	"strings"
)

// control is one of Terragrunt's strict controls. furrow accepts outdated usage without a warning, and a control makes
// it an error.
type control struct {
	name    string
	refuses string
	inert   string // why it has no effect
	// completed controls forbid what Terragrunt 1.0 has dropped. They are listed only on request.
	completed bool
	// byName controls are no part of --strict-mode: they would change or refuse what Terragrunt 1.0 allows in that mode.
	byName bool
}

var controls = []control{
	{name: "bare-include", refuses: "an include block without a label"},
	{name: "cas-source-inside-stack", refuses: "update_source_with_cas on a source inside the folder of its stack file", byName: true},
	{name: "cli-redesign", refuses: "the commands of 0.67, and engine commands without run"},
	{name: "default-commands", refuses: "engine commands, other than the shortcuts, without run"},
	{name: "dependency-config-path-file", refuses: "a config_path that names a file", byName: true},
	{name: "dependency-fetch-output-from-state", refuses: "--dependency-fetch-output-from-state"},
	{name: "deprecated-commands", refuses: "the commands of 0.67"},
	{name: "deprecated-configs", refuses: "skip, retryable_errors and the other attributes that only 0.67 has"},
	{name: "deprecated-env-vars", refuses: "variables that have a newer name"},
	{name: "deprecated-flags", refuses: "--terragrunt-* flags, and the flags that 1.0 has retired"},
	{name: "deprecated-hidden-flag", refuses: "--hidden"},
	{name: "disable-command-validation", refuses: "--disable-command-validation"},
	{name: "disable-dependent-modules", refuses: "--disable-dependent-modules"},
	{name: "duplicate-dependency-labels", refuses: "two dependency blocks with one label in a file or, since 1.1.5, with one config_path"},
	{name: "exclude-dependency-outputs", refuses: "an exclude block that refers to a dependency", byName: true},
	{name: "fast-copy", inert: "furrow has one way to match include_in_copy and exclude_from_copy"},
	{name: "legacy-base64gzip", refuses: "the bytes that base64gzip gave before Terragrunt 1.2, and gives the new ones", byName: true},
	{name: "legacy-gcs-public-prefix", inert: "furrow always fetches www.googleapis.com/storage sources with credentials"},
	{name: "legacy-internal-tflint", inert: "furrow has no tflint of its own, and always runs the one on PATH"},
	{name: "legacy-logs", refuses: "the log flags of 0.67 that --log-format replaced"},
	{name: "no-destroy-dependencies-check", refuses: "--no-destroy-dependencies-check"},
	{name: "optional-hooks", inert: "--no-hooks always works"},
	{name: "queue-exclude-external", refuses: "--queue-exclude-external"},
	{name: "queue-strict-include", refuses: "--queue-strict-include"},
	{name: "root-terragrunt-hcl", refuses: "find_in_parent_folders that looks for terragrunt.hcl"},
	{name: "skip-accesslogging-bucket-acl", inert: "furrow accepts that setting"},
	{name: "skip-bucket-root-access", inert: "furrow accepts that setting"},
	{name: "terragrunt-prefix-env-vars", refuses: "TERRAGRUNT_* variables"},
	{name: "units-that-include", refuses: "--units-that-include"},
	{name: "use-partial-parse-config-cache", refuses: "--use-partial-parse-config-cache", byName: true},

	{name: "apply-all", refuses: "the command apply-all", completed: true},
	{name: "destroy-all", refuses: "the command destroy-all", completed: true},
	{name: "double-star", inert: "** always crosses directories", completed: true},
	{name: "legacy-all", refuses: "plan-all and the other commands that end in -all", completed: true},
	{name: "output-all", refuses: "the command output-all", completed: true},
	{name: "plan-all", refuses: "the command plan-all", completed: true},
	{name: "require-explicit-bootstrap", refuses: "the 0.67 interface's creating state buckets unasked", completed: true},
	{name: "skip-dependencies-inputs", inert: "dependency.NAME.inputs works in the 0.67 interface only, and is read only where it is used", completed: true},
	{name: "spin-up", refuses: "the command spin-up", completed: true},
	{name: "tear-down", refuses: "the command tear-down", completed: true},
	{name: "terragrunt-prefix-flags", refuses: "--terragrunt-* flags", completed: true},
	{name: "validate-all", refuses: "the command validate-all", completed: true},
}

func controlNames() []string {
	names := make([]string, len(controls))
	for i, c := range controls {
		names[i] = c.name
	}
	return names
}

// activeControls lists the controls that are on.
func (f *globalFlags) activeControls() []string {
	var active []string
	for _, c := range controls {
		if f.strictMode && !c.byName || slices.Contains(f.controls, c.name) {
			active = append(active, c.name)
		}
	}
	return active
}

// refuse returns an error if one of the named controls is on.
func (f *globalFlags) refuse(what, advice string, names ...string) error {
	for _, name := range names {
		if slices.Contains(f.activeControls(), name) {
			return fmt.Errorf("the strict control %s refuses %s: %s", name, what, advice)
		}
	}
	return nil
}

// enforceControls refuses the outdated commands, flags and variables of a line.
func (f *globalFlags) enforceControls(line *commandLine) error {
	for _, c := range line.path {
		if err := f.refuse("the command "+c.name, lowerFirst(c.usage), c.controls...); err != nil {
			return err
		}
	}
	for _, u := range line.uses() {
		if err := f.refuse(u.spelling, "leave it out", u.option.controls...); err != nil {
			return err
		}
		current, names := u.outdated()
		advice := "use " + current
		if u.option.oldOnly {
			advice = "leave it out"
		}
		if err := f.refuse(u.spelling, advice, names...); err != nil {
			return err
		}
	}
	return nil
}

// outdated returns what has replaced an old spelling, and the controls that refuse it: none for a current one.
func (u use) outdated() (current string, controls []string) {
	switch {
	case u.oldFlag():
		return "--" + u.option.name, []string{"terragrunt-prefix-flags", "deprecated-flags"}
	case strings.HasPrefix(u.spelling, "TERRAGRUNT_"):
		return u.option.variable(), []string{"terragrunt-prefix-env-vars", "deprecated-env-vars"}
	case slices.Contains(u.option.oldEnv, u.spelling):
		return u.option.variable(), []string{"deprecated-env-vars"}
	}
	return "", nil
}

func lowerFirst(text string) string { return strings.ToLower(text[:1]) + text[1:] }

func (c control) explanation() string {
	if c.inert != "" {
		return "No effect: " + c.inert
	}
	if c.byName {
		return "Refuses " + c.refuses + ". Not part of --strict-mode"
	}
	return "Refuses " + c.refuses
}
