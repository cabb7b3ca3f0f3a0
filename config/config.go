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
type Config struct {
	Path string // of the configuration file; absolute
	Dir  string
	Settings

	// Inputs keeps sensitive marks and unknown parts. Each unknown part is marked with the
	// outputs that it waits for.
	Inputs      map[string]cty.Value
	Terraform   Terraform
	Generate    []Generate // sorted by name
	RemoteState *RemoteState
	Exclude     *Exclude
	Errors      Errors
	Catalog     *Catalog

	// Mocked lists the directories of the dependencies for which mock_outputs stood in.
	Mocked []string

	document *block
}

// Settings are the top-level attributes that apply before a unit runs. Unset ones are zero.
type Settings struct {
	TerraformBinary             string
	TerraformVersionConstraint  string
	TerragruntVersionConstraint string
	DownloadDir                 string // as written
	Role                        Role
	PreventDestroy              bool
	Skip                        bool
}

// Role is the AWS role that a unit assumes. Its ARN is empty when there is none.
type Role struct {
	ARN              string
	SessionName      string
	WebIdentityToken string
	Duration         int64 // seconds
}

// Terraform is the terraform block.
type Terraform struct {
	Source          string // as written; empty when unset
	IncludeInCopy   []string
	ExcludeFromCopy []string
	CopyLockFile    bool
	ExtraArguments  []ExtraArguments
	BeforeHooks     []Hook
	AfterHooks      []Hook
	ErrorHooks      []Hook
}

// ExtraArguments is an extra_arguments block.
type ExtraArguments struct {
	Name             string
	Commands         []string
	Arguments        []string
	RequiredVarFiles []string
	OptionalVarFiles []string
	EnvVars          map[string]string
}

// Hook is a before_hook, after_hook or error_hook block.
type Hook struct {
	Name           string
	Commands       []string
	Execute        []string // never empty
	OnErrors       []string
	WorkingDir     string
	RunOnError     bool
	SuppressStdout bool
	If             bool
}

// Applies reports whether the hook is switched on and lists command. OnErrors is for the caller to match.
func (h Hook) Applies(command string) bool { return h.If && slices.Contains(h.Commands, command) }

// Generate is a generate block, or the generate attribute of remote_state, which has no contents.
type Generate struct {
	Name             string
	Path             string
	Contents         string
	IfExists         string // overwrite, overwrite_terragrunt, skip or error
	IfDisabled       string // skip, remove or remove_terragrunt
	CommentPrefix    string
	Disable          bool
	DisableSignature bool
	Format           bool // pass the file through the HCL formatter: hcl_fmt, else by extension
}

// RemoteState is the remote_state block.
type RemoteState struct {
	Backend                       string
	Config                        map[string]cty.Value
	Encryption                    map[string]cty.Value
	Generate                      *Generate
	DisableInit                   bool
	DisableDependencyOptimization bool
}

// Exclude is the exclude block.
type Exclude struct {
	If                  bool
	ExcludeDependencies bool
	NoRun               bool
	Actions             []string

	// HasExcludeDependencies and HasNoRun tell false from unset, as `find --exclude` does.
	HasExcludeDependencies, HasNoRun bool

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
	Name         string
	Patterns     []string
	MaxAttempts  int // counts the first try
	SleepSeconds int
	Raw          bool // from Terragrunt 0.67's attributes, which match text that is not normalised
}

// Ignore is an ignore block.
type Ignore struct {
	Name     string
	Message  string
	Patterns []string
	Signals  map[string]cty.Value
}

// Catalog is the catalog block.
type Catalog struct {
	URLs            []string // as written
	DefaultTemplate string
	NoShell         bool
	NoHooks         bool
}
