// Package config implements Terragrunt's configuration language: files in, values out.
//
// A [Loader] serves one invocation. It parses each file once and hands out one [Unit] for
// each configuration file. A unit's methods evaluate only the attributes that their answer
// needs, and remember them. [Unit.Resolve] evaluates everything, asking an [Outputs] for
// the outputs of dependencies.
package config

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Config is a unit's evaluated configuration, with its includes merged and defaults filled in.
// Outside Inputs, every value is known and carries no mark. Callers must not change it.
//
// Unless a comment says otherwise, a field of this type or of the types in it holds the attribute or blocks of the same
// name, and a path is as written.
type Config struct {
	Path string // of the configuration file; absolute
	Dir  string // of Path
	Settings

	// Inputs keeps unknown parts, each marked with the [value.Awaited] outputs, and the mark "sensitive" of secrets.
	Inputs      map[string]cty.Value
	Terraform   Terraform
	Generate    []Generate   // sorted by name
	RemoteState *RemoteState // nil without the block
	Exclude     *Exclude     // likewise
	Errors      Errors

	// Mocked lists, sorted, the directories of the dependencies for which mock_outputs stood in.
	Mocked []string
	// Unknown lists, sorted, the top-level blocks and attributes in which [Unit.ResolveKnown] or [Unit.Validate] left
	// something unset because it is not known, such as "remote_state" or "generate". The source is "terraform.source",
	// and the rest of that block is "terraform". "inputs" is listed only if not even their names are known.
	Unknown []string

	document *block
}

// Settings are the top-level attributes that apply before a unit runs. Unset ones are zero.
type Settings struct {
	TerraformBinary             string
	TerraformVersionConstraint  string
	TerragruntVersionConstraint string
	DownloadDir                 string
	Role                        Role
	PreventDestroy              bool
	Skip                        bool
}

// Role is the AWS role that a unit assumes. Its ARN is empty when there is none.
type Role struct {
	ARN              string // iam_role
	SessionName      string // iam_assume_role_session_name
	WebIdentityToken string // iam_web_identity_token
	Duration         int64  // iam_assume_role_duration, in seconds
}

// Terraform is the terraform block. Its nested blocks are in the order in which they apply.
type Terraform struct {
	Source          string // as written, with the attribute version as its ?version=; empty when unset
	IncludeInCopy   []string
	ExcludeFromCopy []string
	CopyLockFile    bool // copy_terraform_lock_file; true when unset
	ExtraArguments  []ExtraArguments
	BeforeHooks     []Hook
	AfterHooks      []Hook
	ErrorHooks      []Hook
}

// ExtraArguments is an extra_arguments block.
type ExtraArguments struct {
	Commands         []string
	Arguments        []string
	RequiredVarFiles []string
	OptionalVarFiles []string
	EnvVars          map[string]string

	// SecretArguments and SecretEnvVars say which indexes of Arguments, and which keys of EnvVars, hold a secret.
	SecretArguments map[int]bool
	SecretEnvVars   map[string]bool
}

// Hook is a before_hook, after_hook or error_hook block.
type Hook struct {
	Name           string // its label
	Commands       []string
	Execute        []string // never empty
	OnErrors       []string // only in an error_hook
	WorkingDir     string
	RunOnError     bool
	SuppressStdout bool
	If             bool // true when unset
}

// Applies reports whether the hook is switched on and lists command. OnErrors is for the caller to match.
func (h Hook) Applies(command string) bool { return h.If && slices.Contains(h.Commands, command) }

// Generate is a generate block, or the generate attribute of remote_state, which has no contents.
type Generate struct {
	Name             string // its label, or "remote_state"
	Path             string
	Contents         string
	Sketch           *Sketch // set in place of Contents that wait for outputs, if most of their text is known
	IfExists         string  // overwrite, overwrite_terragrunt, skip or error
	IfDisabled       string  // skip, remove or remove_terragrunt
	CommentPrefix    string  // "# " when unset
	Disable          bool
	DisableSignature bool
	Format           bool // pass the file through the HCL formatter: hcl_fmt, else by extension
	Secret           bool // Contents holds a secret
}

// RemoteState is the remote_state block.
type RemoteState struct {
	Backend                       string
	Config                        map[string]cty.Value
	Encryption                    map[string]cty.Value
	Generate                      *Generate // nil when unset
	DisableInit                   bool
	DisableDependencyOptimization bool
}

// Exclude is the exclude block.
type Exclude struct {
	If                  bool
	ExcludeDependencies bool
	NoRun               bool
	Actions             []string

	block *block
}

// IsSet reports whether the block sets an attribute, such as "no_run", which tells false from unset.
func (e *Exclude) IsSet(attribute string) bool {
	return e != nil && !e.block.get(attribute).IsNull()
}

// Applies reports whether the block excludes its unit from command. A nil block never does.
func (e *Exclude) Applies(command string) bool {
	if e == nil || !e.If {
		return false
	}
	for _, action := range e.Actions {
		switch action = strings.ToLower(action); {
		case action == "all", action == strings.ToLower(command):
			return true
		case action == "all_except_output" && !strings.EqualFold(command, "output"):
			return true
		}
	}
	return false
}

// Errors says which failures to retry or ignore. Without any rule of the user's, it holds
// the default retries. Every pattern is a valid regular expression after any leading "!".
type Errors struct {
	Retry  []Retry
	Ignore []Ignore
}

// Retry is a retry block.
type Retry struct {
	Name         string   // its label, or "default"
	Patterns     []string // retryable_errors
	MaxAttempts  int      // counts the first try
	SleepSeconds int      // sleep_interval_sec
	// Raw says that Patterns are for the engine's output exactly as it was printed, as with Terragrunt 0.67's
	// top-level attributes. Those of a block are for that output after it is normalised.
	Raw bool
}

// Ignore is an ignore block.
type Ignore struct {
	Name     string // its label
	Message  string
	Patterns []string // ignorable_errors
	Signals  map[string]cty.Value
}

// Catalog is the catalog block.
type Catalog struct {
	URLs            []string
	DefaultTemplate string
	NoShell         bool
	NoHooks         bool
}
